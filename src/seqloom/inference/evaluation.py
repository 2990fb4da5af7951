"""Scoring a model on examples."""

import math
from collections.abc import Sequence
from typing import Any

from seqloom.data.corpus import Example, merge_references
from seqloom.inference.decoding import Decoding
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Prediction
from seqloom.kernels.workers import Workers
from seqloom.metrics.text import report

PERPLEXITY = "perplexity"


def evaluate(
    predictor: Predictor, examples: Sequence[Example], metrics: Sequence[str], decoding: Decoding, workers: Workers
) -> tuple[dict[str, Any], list[tuple[Example, Prediction]]]:
    """The metrics by name, and each source with its references and its prediction.

    References are compared as they were written, never through the tokenizer. Perplexity is per token of each
    row's own target, the end symbol included.
    """
    merged = merge_references(examples)
    on_outputs = [name for name in metrics if name != PERPLEXITY]
    predictions = predictor.predict([e.source for e in merged], decoding, workers) if on_outputs else []
    results = report([p.output for p in predictions], [e.targets for e in merged], on_outputs) | {"count": len(merged)}
    if PERPLEXITY in metrics:
        scores = predictor.score([e.source for e in examples], [e.targets[0] for e in examples], workers)
        tokens, loss = sum(s.tokens for s in scores), -sum(s.score or 0 for s in scores)
        results = {PERPLEXITY: math.exp(min(loss / tokens, 700)) if tokens else None} | results
    ordered = {name: results[name] for name in (*metrics, "count", "signatures")}
    return ordered, list(zip(merged, predictions, strict=False))
