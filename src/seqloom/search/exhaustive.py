"""Exact search, for small spaces."""

import numpy as np

from seqloom.search.books import Books
from seqloom.search.constraints import UNCONSTRAINED, Constraints
from seqloom.search.loop import Distribution, Hypothesis

MOST_LIVE, MOST_PREFIXES = 2_000, 20_000  # at one step, and in all


class Exhaustive(Books):
    """Follow every prefix that could still rank among a source's best `count` (Stahlberg and Byrne 2019).

    Scores only fall, so the most that a prefix can reach is its score now over the longest length. `floors` are
    ranking scores that `count` outputs are known to reach, from a beam for instance: the higher, the less there
    is to search. If there are too many prefixes it gives up, with no results at all.
    """

    def __init__(
        self,
        limits: np.ndarray,
        end: int,
        count: int,
        penalty: float,
        floors: np.ndarray,
        constraints: Constraints = UNCONSTRAINED,
    ) -> None:
        super().__init__(limits, end, penalty, constraints)
        self.count, self.floors, self.left = count, floors - 1e-3, MOST_PREFIXES  # a margin for rounding

    def choose(self, distribution: Distribution) -> tuple[np.ndarray, np.ndarray]:
        log_probs = self.constraints.apply(distribution, self.owners, self.prefixes).log_probs()
        bars = (self.floors * self.limits**self.penalty)[self.owners] - self.scores
        parents, tokens = (log_probs > bars[:, None]).nonzero()
        self.left -= len(parents)
        if len(parents) > MOST_LIVE or self.left < 0:
            self.found = [[] for _ in self.found]
            return parents[:0], tokens[:0]
        going_on = self.extend(parents, tokens, log_probs[parents, tokens], log_probs)
        for owner, found in enumerate(self.results()):
            if len(found) == self.count and found[-1].finished:
                self.floors[owner] = max(self.floors[owner], found[-1].ranking_score - 1e-3)
        return going_on

    def results(self) -> list[list[Hypothesis]]:
        return [found[: self.count] for found in super().results()]
