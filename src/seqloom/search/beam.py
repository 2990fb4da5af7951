"""Beam search. Greedy search is a beam of one."""

from typing import Any

import numpy as np

from seqloom.kernels.cpu.target import compiled
from seqloom.search.books import Books
from seqloom.search.constraints import UNCONSTRAINED, Constraints
from seqloom.search.loop import Distribution, Hypothesis


@compiled
def _advance(
    log_probs: np.ndarray,
    ids: np.ndarray,
    owners: np.ndarray,
    scores: np.ndarray,
    leads: np.ndarray,
    prefixes: np.ndarray,
    places: np.ndarray,
    limits: np.ndarray,
    end: int,
) -> tuple[Any, ...]:
    """Each source's best continuations, as many as it has places: their parents, tokens, owners, scores, leads
    and prefixes, whether each goes on, and how many do not.

    A hypothesis's candidates come best first, so this is a merge: take the best of their heads, again and again.
    """
    most, length = 0, prefixes.shape[1]
    for free in places:  # loading a kernel that calls `sum` would import SciPy
        most += free
    parents, sources, totals = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.float64)
    longer, tokens, staying = np.empty((most, length + 1), np.int64), np.empty(most, np.int64), np.empty(most, np.bool_)
    heads, ahead, count, first, leaving = np.zeros(len(owners), np.int64), np.empty(most, np.float64), 0, 0, 0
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
            token, rival = ids[parent, heads[parent]], 0 if heads[parent] else 1
            lead = log_probs[parent, heads[parent]] - log_probs[parent, rival] if rival < ids.shape[1] else np.inf
            ahead[count] = min(leads[parent], lead)
            heads[parent] += 1
            for t in range(length):
                longer[count, t] = prefixes[parent, t]
            parents[count], sources[count], totals[count], longer[count, length] = parent, source, total, token
            tokens[count], staying[count] = token, token != end and length + 1 < limits[source]
            leaving += not staying[count]
            count += 1
        first = last
    n = count
    return parents[:n], tokens[:n], sources[:n], totals[:n], ahead[:n], longer[:n], staying[:n], leaving


@compiled
def _give_up(
    staying: np.ndarray, owners: np.ndarray, scores: np.ndarray, divisors: np.ndarray, best: np.ndarray
) -> int:
    """Stop the sources whose live hypotheses cannot overtake their `best`, and count all that do not stay.

    Scores only fall, so the most that a prefix can reach is its score now over the longest length's divisor.
    """
    hopeful, leaving = np.zeros(len(best), np.bool_), 0
    for h, source in enumerate(owners):
        hopeful[source] |= staying[h] and scores[h] / divisors[source] > best[source]
    for h, source in enumerate(owners):
        staying[h] &= hopeful[source]
        leaving += not staying[h]
    return leaving


class Coverage:
    """weight x the sum over the source of log min(attention so far, 1): the cost of the unread (Wu et al. 2016)."""

    def __init__(self, weight: float, source_lengths: np.ndarray) -> None:
        self.weight = weight
        self.totals = np.where(np.arange(source_lengths.max()) < source_lengths[:, None], 1e-6, 1.0)  # [H, S]

    def penalties(self, chosen: np.ndarray) -> np.ndarray:
        return self.weight * np.log(np.minimum(self.totals[chosen], 1)).sum(1)


class Beam(Books):
    """Keep each source's `width` most probable prefixes.

    A hypothesis that ends keeps its place, so the beam narrows and every source gets `width` results. With
    `only_best`, a source stops as soon as no live hypothesis could overtake its best result. A `coverage`
    penalty is added to the ranking scores.
    """

    def __init__(
        self,
        limits: np.ndarray,
        end: int,
        width: int,
        penalty: float,
        only_best: bool = False,
        constraints: Constraints = UNCONSTRAINED,
        coverage: Coverage | None = None,
    ) -> None:
        super().__init__(limits, end, penalty, constraints)
        self.width, self.only_best, self.coverage = width, only_best, coverage
        self.places = np.full(len(limits), width)  # [B]: results still to find
        self.best = np.full(len(limits), -np.inf)  # [B]: the best finished ranking score
        self.divisors = limits ** float(penalty)

    def choose(self, distribution: Distribution) -> tuple[np.ndarray, np.ndarray]:
        log_probs, ids = self.constraints.apply(distribution, self.owners, self.prefixes).top(max(2, self.width))
        parents, tokens, self.owners, self.scores, self.leads, self.prefixes, staying, leaving = _advance(
            log_probs, ids, self.owners, self.scores, self.leads, self.prefixes, self.places, self.limits, self.end
        )
        if self.coverage:
            self.coverage.totals = (self.coverage.totals + distribution.attention())[parents]
        if leaving:
            self.record(~staying)
        if self.only_best and self.width > 1:
            leaving = _give_up(staying, self.owners, self.scores, self.divisors, self.best)
        if not leaving:
            return parents, tokens
        if self.coverage:
            self.coverage.totals = self.coverage.totals[staying]
        return self.keep(parents, staying)

    def ranking_scores(self, chosen: np.ndarray) -> np.ndarray:
        return super().ranking_scores(chosen) + (self.coverage.penalties(chosen) if self.coverage else 0)

    def add(self, owner: int, hypothesis: Hypothesis) -> None:
        super().add(owner, hypothesis)
        self.places[owner] -= 1
        if hypothesis.finished:
            self.best[owner] = max(self.best[owner], hypothesis.ranking_score)

    def results(self) -> list[list[Hypothesis]]:
        return [found[:1] if self.only_best else found for found in super().results()]
