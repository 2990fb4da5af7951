"""A second look at outputs that a search has found."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Pairs, Sequences
from seqloom.kernels.layout import Layout, gather
from seqloom.kernels.softmax import best_of
from seqloom.models.interfaces import Memory
from seqloom.models.network import Network
from seqloom.search import parallel
from seqloom.search.loop import Found, Hypothesis

CTC_SHARE = 0.5  # of a ranking score


def as_targets(hypotheses: Sequence[Hypothesis]) -> Sequences:
    frames = [h.frames for h in hypotheses if h.frames is not None]
    if not frames:
        return Sequences.of(h.written(END) for h in hypotheses)
    lengths, ended = np.array([len(each) for each in frames]), np.array([h.finished for h in hypotheses])
    return Sequences.of_frames(np.concatenate(frames), lengths, ended)


def _regrouped(found: Found, scores: Sequence[float], ranking_scores: Sequence[float]) -> Found:
    pairs = zip(scores, ranking_scores, strict=True)
    again = [[h._replace(score=s, ranking_score=r) for h, (s, r) in zip(each, pairs, strict=False)] for each in found]
    return [sorted(each, key=Hypothesis.order) for each in again]


def _forced(network: Network, source: Any, owners: np.ndarray, outputs: Sequences) -> np.ndarray:
    batch = Pairs(outputs, outputs).batch(network.device)._replace(source=source, owners=owners)
    return network.log_likelihood(batch).double().numpy(force=True)


def scored_again(network: Network, source: Any, owners: np.ndarray, found: Found, penalty: float) -> Found:
    """Hypotheses from a disturbed model, with the scores of the undisturbed one."""
    outputs = as_targets([h for each in found for h in each])
    scores = _forced(network, source, owners.repeat([len(each) for each in found]), outputs)
    return _regrouped(found, scores.tolist(), (scores / outputs.lengths**penalty).tolist())


def best_words(log_probs: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each slot's best token apart from the end symbol, and its margin over that symbol."""
    best, words = best_of(log_probs, 1, END + 1)
    return words[:, 0], best[:, 0] - log_probs[:, END].float().numpy(force=True)


def with_ctc(network: Network, memory: Memory, found: Found, penalty: float) -> Found:
    """A beam's hypotheses and CTC's own best, ranked by the decoder's and CTC's log-probabilities together
    (Watanabe et al. 2017, as a second pass). CTC cannot skip or repeat a stretch of the source, as attention can.
    """
    speller, layout = network.speller, memory.layout
    assert speller is not None
    filled = speller.fill(memory)
    log_probs = speller.head.log_probs(filled.decoded)
    words, margins = best_words(log_probs)
    for each, (start, end) in zip(found, pairwise(layout.offsets.tolist()), strict=True):
        tokens = parallel.collapsed(words[start:end], margins[start:end], 1)[0]
        if not any(h.finished and h.tokens == tokens for h in each):
            each.append(Hypothesis(tokens, 0, 0, True))
    hypotheses, owners = [h for each in found for h in each], np.arange(len(found)).repeat([len(e) for e in found])
    outputs, whole = as_targets(hypotheses), Sequences.of([*h.tokens, END] for h in hypotheses)
    scores, spread = _forced(network, memory, owners, outputs), Layout(layout.lengths[owners])
    rows = gather(log_probs, layout.offsets[owners][spread.owners] + spread.positions)
    spelled = speller.slots.log_likelihood(rows, filled._replace(layout=spread), whole).numpy(force=True)
    spelled = np.where(speller.slots.fit(spread, whole), spelled, 2 * scores - spread.lengths)  # too long to spell
    joint = (1 - CTC_SHARE) * scores + CTC_SHARE * spelled
    return _regrouped(found, scores.tolist(), (joint / outputs.lengths**penalty).tolist())
