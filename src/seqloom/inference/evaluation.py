"""Scoring a model on examples."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from seqloom.codecs.codec import Codec
from seqloom.data.corpus import Example, merge_references
from seqloom.errors import SeqloomError
from seqloom.inference.assistance import assisted
from seqloom.inference.decoding import Decoding
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Prediction, Score
from seqloom.kernels.threads import Threads
from seqloom.metrics.labels import FOR_LABELS, label_report
from seqloom.metrics.text import FOR_CAPTIONS, USUAL, check_names, report

PERPLEXITY, NLL, BITS = LIKELIHOODS = "perplexity", "nll", "bits_per_value"


def metrics_for(codec: Codec, asked: Sequence[str]) -> list[str]:
    """The metrics that were asked for, checked; or with none, the usual ones for such a model."""
    names = check_names(asked, (*LIKELIHOODS, *FOR_LABELS)) if asked else []
    if codec.structure.labelled:
        return names or list(FOR_LABELS)
    if wrong := [name for name in names if name in FOR_LABELS]:
        raise SeqloomError(f"{wrong[0]} is for classifiers and taggers. For this model, use exact_match or wer.")
    if codec.kinds == ("nothing", "text"):
        if set(names).difference(LIKELIHOODS):
            raise SeqloomError(f"A language model has no one right output. Use {', '.join(LIKELIHOODS)}.")
        return names or list(LIKELIHOODS)
    if not codec.writes:
        return names or [*(FOR_CAPTIONS if codec.kinds[0] == "image" else ()), *USUAL, PERPLEXITY]
    if wrong := [name for name in names if name not in (NLL, BITS)]:
        raise SeqloomError(f"{wrong[0]} is for text, and this model writes {codec.kinds[1]}. Use {NLL} or {BITS}.")
    return names or [NLL, BITS]


def evaluate(
    predictor: Predictor, examples: Sequence[Example], metrics: Sequence[str], decoding: Decoding, workers: Threads
) -> tuple[dict[str, Any], list[tuple[Example, Prediction | Score]]]:
    """The metrics by name, and each source with its references and its prediction (or with none, its score).

    References are compared as they were written, never through the tokenizer. Perplexity is per token of each
    row's own target, the end symbol included. nll is in nats for a whole target.
    """
    codec, medium = predictor.codec, predictor.codec.writes
    merged = list(examples) if codec.structure.labelled else merge_references(examples)
    on_outputs = [name for name in metrics if name not in LIKELIHOODS]
    predict = partial(assisted, predictor) if decoding.assisted else partial(predictor.predict, keep=True)
    predictions = predict([e.source for e in merged], decoding, workers) if on_outputs else []
    outputs, on_texts = [p.output for p in predictions], [name for name in on_outputs if name not in FOR_LABELS]
    results = report(outputs, [e.targets for e in merged], on_texts) | {"count": len(merged)}
    if len(on_texts) < len(on_outputs):
        results |= label_report([*map(codec.labels, outputs)], [codec.labels(e.targets[0]) for e in merged])
    answers: list[tuple[Example, Prediction | Score]] = list(zip(merged, predictions, strict=False))
    if len(on_outputs) < len(metrics):
        scores = predictor.score([e.source for e in examples], [e.targets[0] for e in examples], workers)
        tokens, loss = [s.tokens for s in scores if s.tokens], -sum(s.score or 0 for s in scores)
        results |= dict.fromkeys(LIKELIHOODS)
        if tokens:
            values = (sum(tokens) - len(tokens)) * medium.width if medium else sum(tokens)
            results[PERPLEXITY], results[NLL] = math.exp(min(loss / sum(tokens), 700)), loss / len(tokens)
            results[BITS] = loss / values / math.log(2)
        answers = answers or list(zip(examples, scores, strict=True))
    return {name: results[name] for name in (*metrics, "count", "signatures")}, answers
