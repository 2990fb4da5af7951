"""Watching a model answer one input."""

from dataclasses import replace

import numpy as np

from seqloom.codecs.codec import Codec, Encoded, Source
from seqloom.codecs.vocabulary import END, FIRST_PIECE, FRAME, SEPARATOR
from seqloom.data.batches import Pairs, Sequences
from seqloom.errors import SeqloomError
from seqloom.inference.answers import answer
from seqloom.inference.decoding import Decoding
from seqloom.inference.insides import inside_of, self_attention
from seqloom.inference.predictor import Predictor
from seqloom.inference.rescoring import as_targets
from seqloom.inference.scenes import scene_of
from seqloom.inference.searcher import fill_slots, find
from seqloom.kernels.threads import Threads
from seqloom.models.parallel import ParallelNetwork
from seqloom.pictures.explanation import Explanation, Node
from seqloom.search.books import Books
from seqloom.search.loop import Distribution, Hypothesis

END_LABEL = "⟨end⟩"


class _Recorder:
    """Wraps a rule, and notes the score of every prefix that it keeps or finishes."""

    def __init__(self) -> None:
        self.scores: dict[tuple[int, ...], float] = {}

    def __call__(self, rule: Books) -> "_Recorder":
        self.rule, self.results = rule, rule.results
        return self

    def choose(self, distribution: Distribution) -> tuple[np.ndarray, np.ndarray]:
        going_on = self.rule.choose(distribution)
        self.scores.update(zip(map(tuple, self.rule.prefixes.tolist()), self.rule.scores.tolist(), strict=True))
        self.scores.update((tuple(h.written(END)), h.score) for found in self.rule.found for h in found)
        return going_on


def _labels(ids: list[int], codec: Codec, source: Encoded) -> list[str]:
    names = {END: END_LABEL, SEPARATOR: "⟨next⟩" if codec.structure.parts else "⟨column⟩"}
    if (codec.reads or codec.writes) and ids[0] == FRAME and len(set(ids[:-1])) <= 1:
        return [END_LABEL if i == END else str(place + 1) for place, i in enumerate(ids)]
    return [codec.spell([i], source)[0] if i >= FIRST_PIECE else names.get(i, "⟨unseen⟩") for i in ids]


def explain(
    predictor: Predictor, text: Source, target: str | None, decoding: Decoding, workers: Threads
) -> Explanation:
    codec, network, intake = predictor.codec, predictor.engine.network, predictor.intake
    if codec.kinds[1] == "image" or not codec.source_count:
        raise SeqloomError("This model attends to no source, so there is nothing to explain. Use predict.")
    inputs, (source,), faults = intake.sources([text], workers)
    if source is None:
        raise SeqloomError(f"Cannot explain this input: {faults.get(0, 'it is empty')}.")
    if decoding.assisted:
        raise SeqloomError("explain shows the model alone. Leave out the glossary, lexicon and paragraph options.")
    if decoding.draws > 1:
        raise SeqloomError("explain follows one search or one sample. Leave out --count, and give --mbr a --beam.")
    if target is not None and (decoding.given or isinstance(network, ParallelNetwork)):
        raise SeqloomError("--target needs a model that writes step by step, and no search options. Leave one out.")
    only, recorder = np.arange(1), _Recorder()
    jobs = predictor.jobs(inputs, intake.prefixes(decoding.prefix, [source])[0], only, decoding)
    with predictor.engine.running():
        if isinstance(network, ParallelNetwork):
            found, filled = fill_slots(network, jobs, decoding, watch=True)
            output, decoded = _output(found[0], source, codec, decoding)[0], filled.decoded
            written = Sequences.of([network.head.top(decoded, 1)[1][:, 0].tolist()])  # a row for each slot
        else:
            if target is None:
                output, written = _output(find(network, jobs, decoding, recorder)[0], source, codec, decoding)
            elif (forced := intake.targets([target], [source], workers)).encoded[0]:
                output, written = target, forced.sequences.take(only)
            else:
                raise SeqloomError(f"--target: {forced.faults.get(0, 'it is empty')}.")
            decoded = network(Pairs(jobs.sources, written).batch(network.device), watch=True)
        ids, batch = written.lists()[0], Pairs(jobs.sources, written).batch(network.device)
        tokens = _labels(jobs.sources.lists()[0], codec, source), _labels(ids, codec, source)
        inside, own = inside_of(network, batch, *tokens), [] if codec.reads else self_attention(network, batch)
    tree = [
        Node(prefix, _labels([prefix[-1]], codec, source)[0], score, list(prefix) == ids[: len(prefix)])
        for prefix, score in recorder.scores.items()
    ]
    weights = [layer.float().transpose(0, 1).numpy(force=True) for layer in decoded.weights]
    scene = scene_of(codec, text[0], written.frames if codec.writes else jobs.sources.frames)
    return Explanation(" | ".join(text), output, *tokens, weights, tree, scene, inside, own)


def _output(found: list[Hypothesis], source: Encoded, codec: Codec, decoding: Decoding) -> tuple[str, Sequences]:
    prediction = answer([found], source, codec, replace(decoding, count=None))
    if prediction.error:
        raise SeqloomError(f"Cannot explain this input: {prediction.error}.")
    return prediction.output, as_targets([next(h for h in found if h.score == prediction.score)])
