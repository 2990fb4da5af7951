"""From an input's hypotheses to its prediction."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from seqloom.codecs.codec import Codec, Encoded
from seqloom.codecs.vocabulary import FIRST_PIECE
from seqloom.inference.confidence import Calibration, evidence
from seqloom.inference.decoding import Decoding
from seqloom.inference.results import Prediction
from seqloom.metrics.sentences import expected_similarity, find_similarity
from seqloom.search.exhaustive import MOST_LIVE, MOST_PREFIXES
from seqloom.search.loop import Hypothesis

TOO_LARGE = (
    f"an exhaustive search would follow over {MOST_LIVE:,} prefixes at once or {MOST_PREFIXES:,} in all; "
    "use --beam, or --length-penalty 0, which rules prefixes out sooner"
)


def _prediction(h: Hypothesis, source: Encoded, codec: Codec, calibration: Calibration | None) -> Prediction:
    if not codec.writes:
        seen = evidence(h)
        confidence = (calibration(seen) if calibration else math.exp(min(h.score, 0))) * h.finished
        return Prediction(codec.decode(h.tokens, source), h.score, h.finished, h.ranking_score, confidence, seen)
    rows = np.array(h.tokens)[:, None] - FIRST_PIECE if h.frames is None else h.frames
    return Prediction("", h.score, h.finished, h.ranking_score, media=codec.writes.render(rows))


def answer(
    draws: list[list[Hypothesis]],
    source: Encoded,
    codec: Codec,
    decoding: Decoding,
    calibration: Calibration | None = None,
) -> Prediction:
    """`draws` has the hypotheses of each time that the source was decoded."""
    if not all(found and math.isfinite(found[0].score) for found in draws):
        error = TOO_LARGE if decoding.exhaustive else "the model gave no finite score; its weights are damaged"
        return Prediction("", None, False, error=error)
    if len(draws) == len(draws[0]) == 1 and not (decoding.count or decoding.nbest or decoding.mbr or source.unknown):
        return _prediction(draws[0][0], source, codec, calibration)
    hypotheses = (h for found in draws for h in found[: 1 if len(draws) > 1 else None])
    outputs = [_prediction(hypothesis, source, codec, calibration) for hypothesis in hypotheses]
    if decoding.count and not decoding.mbr:
        return replace(outputs[0], unknown=source.unknown, samples=tuple(outputs))
    distinct: dict[object, Prediction] = {}  # two ways to cut the same text count once
    for output in outputs:
        distinct.setdefault(output.media or output.output, output)
    ranked = tuple(distinct.values())
    if decoding.mbr:
        ranked = _by_least_risk(ranked, outputs, decoding)
    return replace(ranked[0], unknown=source.unknown, nbest=ranked[: decoding.nbest or 0])


def _by_least_risk(
    distinct: tuple[Prediction, ...], outputs: list[Prediction], decoding: Decoding
) -> tuple[Prediction, ...]:
    """Minimum Bayes risk (Kumar and Byrne 2004): rank by the expected similarity to the model's other outputs.

    Samples count by how often they were drawn (Eikema and Aziz 2020), and a beam's outputs by their probability.
    """
    texts, scores = [each.output for each in distinct], np.array([each.score for each in distinct])
    counts = Counter(each.output for each in outputs)
    weights = np.array([counts[text] for text in texts]) if decoding.draws > 1 else np.exp(scores - scores.max())
    utilities = expected_similarity(find_similarity(decoding.mbr, "mbr"), texts, weights).tolist()
    ranked = (replace(each, ranking_score=utility) for each, utility in zip(distinct, utilities, strict=True))
    return tuple(sorted(ranked, key=lambda each: (not each.finished, -(each.ranking_score or 0))))
