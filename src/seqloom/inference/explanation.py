"""Watching a model answer one input."""

from dataclasses import replace

import numpy as np

from seqloom.codecs.text import Encoded, Source, TextCodec
from seqloom.codecs.vocabulary import END, FIRST_PIECE, SEPARATOR
from seqloom.data.batches import Pairs, Sequences
from seqloom.errors import SeqloomError
from seqloom.inference.answers import answer
from seqloom.inference.decoding import Decoding
from seqloom.inference.predictor import Predictor
from seqloom.inference.searcher import fill_slots, find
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


def _labels(ids: list[int], codec: TextCodec, source: Encoded) -> list[str]:
    names = {END: END_LABEL, SEPARATOR: "⟨column⟩"}
    return [codec.spell([i], source)[0] if i >= FIRST_PIECE else names.get(i, "⟨unseen⟩") for i in ids]


def explain(predictor: Predictor, text: Source, target: str | None, decoding: Decoding) -> Explanation:
    codec, network, (source,) = predictor.codec, predictor.network, predictor.encode_sources([text])
    if source is None or not any(text):
        raise SeqloomError(
            f"Cannot explain this input: {predictor.limits.refusal('input') if any(text) else 'it is empty'}."
        )
    if decoding.draws > 1:
        raise SeqloomError("explain follows one search or one sample. Leave out --count, and give --mbr a --beam.")
    if target is not None and (decoding.given or isinstance(network, ParallelNetwork)):
        raise SeqloomError("--target needs a model that writes step by step, and no search options. Leave one out.")
    ids, recorder = Sequences.of([source.ids]), _Recorder()
    jobs = predictor.jobs(ids, predictor.encode_prefixes(decoding, [source]), np.arange(1), decoding)
    with predictor.running():
        if isinstance(network, ParallelNetwork):
            found, filled = fill_slots(network, jobs, decoding, watch=True)
            output, decoded = _output(found[0], source, codec, decoding)[0], filled.decoded
            written = network.head.top(decoded, 1)[1][:, 0].tolist()  # a row for each slot
        else:
            if target is None:
                output, written = _output(find(network, jobs, decoding, recorder)[0], source, codec, decoding)
            elif forced := predictor.encode_targets([target], [source])[0]:
                output, written = target, forced.ids
            else:
                raise SeqloomError(f"--target: {predictor.limits.refusal('output')}.")
            decoded = network(Pairs(ids, Sequences.of([written])).batch(network.device), watch=True)
    tree = [
        Node(prefix, _labels([prefix[-1]], codec, source)[0], score, list(prefix) == written[: len(prefix)])
        for prefix, score in recorder.scores.items()
    ]
    weights = [layer.float().transpose(0, 1).numpy(force=True) for layer in decoded.weights]
    tokens = _labels(source.ids, codec, source), _labels(written, codec, source)
    return Explanation(" | ".join(text), output, *tokens, weights, tree)


def _output(found: list[Hypothesis], source: Encoded, codec: TextCodec, decoding: Decoding) -> tuple[str, list[int]]:
    prediction = answer([found], source, codec, replace(decoding, count=None))
    if prediction.error:
        raise SeqloomError(f"Cannot explain this input: {prediction.error}.")
    return prediction.output, next(h for h in found if h.score == prediction.score).written(END)
