"""Beam search. Greedy search is a beam of one."""

import numpy as np

from seqloom.kernels.cpu.target import compiled
from seqloom.search.loop import Distribution, Hypothesis


@compiled
def _advance(
    log_probs: np.ndarray,
    ids: np.ndarray,
    owners: np.ndarray,
    scores: np.ndarray,
    prefixes: np.ndarray,
    places: np.ndarray,
    limits: np.ndarray,
    end: int,
) -> tuple[np.ndarray, ...]:
    """Each source's best continuations, as many as it has places: their parents, owners, scores and prefixes,
    and whether each goes on.

    A hypothesis's candidates come best first, so this is a merge: take the best of their heads, again and again.
    """
    most, length = min(log_probs.size, places.sum()), prefixes.shape[1]
    parents, sources, totals = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.float64)
    longer, staying = np.empty((most, length + 1), np.int64), np.empty(most, np.bool_)
    heads, count, first = np.zeros(len(owners), np.int64), 0, 0
    while first < len(owners):
        source, last = owners[first], first
        while last < len(owners) and owners[last] == source:
            last += 1
        for _ in range(places[source]):
            parent, total = -1, -np.inf
            for h in range(first, last):
                if heads[h] < ids.shape[1] and scores[h] + log_probs[h, heads[h]] > total:
                    parent, total = h, scores[h] + log_probs[h, heads[h]]
            if parent < 0:
                break
            token = ids[parent, heads[parent]]
            heads[parent] += 1
            for t in range(length):
                longer[count, t] = prefixes[parent, t]
            parents[count], sources[count], totals[count], longer[count, length] = parent, source, total, token
            staying[count] = token != end and length + 1 < limits[source]
            count += 1
        first = last
    return parents[:count], sources[:count], totals[:count], longer[:count], staying[:count]


class Beam:
    """Keep each source's `width` most probable prefixes.

    A hypothesis that ends keeps its place, so the beam narrows and every source gets `width` results.
    They are ranked by log-probability / length^penalty, the end symbol counted, finished ones first.
    `limits` holds the most tokens, end symbol included, for each source; a hypothesis that gets there
    without ending is returned as unfinished. With `only_best`, a source stops as soon as no live
    hypothesis could overtake its best result.
    """

    def __init__(self, limits: np.ndarray, end: int, width: int, penalty: float, only_best: bool = False) -> None:
        self.limits, self.end, self.width, self.penalty, self.only_best = limits, end, width, penalty, only_best
        self.owners = np.arange(len(limits))  # [H]: each live hypothesis's source, in rising order
        self.scores = np.zeros(len(limits))
        self.prefixes = np.zeros((len(limits), 0), np.int64)
        self.places = np.full(len(limits), width)  # [B]: results still to find
        self.best = np.full(len(limits), -np.inf)  # [B]: the best finished ranking score
        self.found: list[list[Hypothesis]] = [[] for _ in limits]

    def choose(self, distribution: Distribution) -> tuple[np.ndarray, np.ndarray]:
        log_probs, ids = distribution.top(self.width)
        parents, self.owners, self.scores, self.prefixes, staying = _advance(
            log_probs, ids, self.owners, self.scores, self.prefixes, self.places, self.limits, self.end
        )
        if not staying.all():
            self._record(~staying)
        elif self.best.max() == -np.inf:
            return parents, self.prefixes[:, -1].copy()
        if self.only_best:
            # Scores only fall, so the most that a prefix can reach is its score now over the longest length.
            reach = self.scores / self.limits[self.owners] ** self.penalty
            hopeful = np.zeros(len(self.limits), bool)
            hopeful[self.owners[staying & (reach > self.best[self.owners])]] = True
            staying &= hopeful[self.owners]
        self.owners, self.scores, self.prefixes = self.owners[staying], self.scores[staying], self.prefixes[staying]
        return parents[staying], self.prefixes[:, -1].copy()

    def _record(self, leaving: np.ndarray) -> None:
        divisor = self.prefixes.shape[1] ** self.penalty
        fields = (array[leaving].tolist() for array in (self.owners, self.scores, self.prefixes))
        for owner, score, tokens in zip(*fields, strict=True):
            finished = tokens[-1] == self.end
            self.found[owner].append(Hypothesis(tokens[:-1] if finished else tokens, score, score / divisor, finished))
            self.places[owner] -= 1
            if finished:
                self.best[owner] = max(self.best[owner], score / divisor)

    def results(self) -> list[list[Hypothesis]]:
        ranked = [sorted(found, key=lambda h: (not h.finished, -h.ranking_score)) for found in self.found]
        return [found[:1] for found in ranked] if self.only_best else ranked
