"""The bookkeeping that the rules share."""

import numpy as np

from seqloom.kernels.cpu.selection import greatest
from seqloom.search.constraints import Constraints
from seqloom.search.loop import Distribution, Hypothesis

SURE = 15.0  # the greatest lead that counts


class Books:
    """Live prefixes, and the results so far.

    `limits` holds the most tokens, end symbol included, for each source; a hypothesis that gets there without
    ending is returned as unfinished. Results are ranked by log-probability / length^penalty, the end symbol
    counted, finished ones first.
    """

    def __init__(self, limits: np.ndarray, end: int, penalty: float, constraints: Constraints) -> None:
        self.limits, self.end, self.penalty, self.constraints = limits, end, penalty, constraints
        self.owners = np.arange(len(limits))  # [H]: each live hypothesis's source, in rising order
        self.scores, self.leads = np.zeros(len(limits)), np.full(len(limits), SURE)
        self.prefixes = np.zeros((len(limits), 0), np.int64)
        self.found: list[list[Hypothesis]] = [[] for _ in limits]

    def choose(self, distribution: Distribution) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def extend(
        self, parents: np.ndarray, tokens: np.ndarray, log_probs: np.ndarray, choices: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Grow the `parents` by these tokens, and record those that end. Return the rest, as `choose` does.

        `choices` has a row of log-probabilities for each old hypothesis, with at least its best two.
        """
        self.leads = self.leads[parents]
        if choices is not None and choices.shape[1] > 1:
            best, second = greatest(np.ascontiguousarray(choices, np.float32), 2, 0)[0][parents].T
            with np.errstate(invalid="ignore"):  # an impossible token has no lead over another, and `fmin` skips it
                self.leads = np.fmin(self.leads, log_probs - np.where(log_probs < best, best, second))
        self.owners, self.scores = self.owners[parents], self.scores[parents] + log_probs
        self.prefixes = np.column_stack([self.prefixes[parents], tokens])
        staying = (tokens != self.end) & (self.prefixes.shape[1] < self.limits[self.owners])
        self.record(~staying)
        return self.keep(parents, staying)

    def ranking_scores(self, chosen: np.ndarray) -> np.ndarray:
        return self.scores[chosen] / self.prefixes.shape[1] ** self.penalty

    def record(self, leaving: np.ndarray) -> None:
        fields = self.scores[leaving], self.ranking_scores(leaving), self.leads[leaving], self.prefixes[leaving]
        rows = zip(self.owners[leaving].tolist(), *(field.tolist() for field in fields), strict=True)
        for owner, score, ranking_score, lead, tokens in rows:
            finished = tokens[-1] == self.end
            self.add(owner, Hypothesis(tokens[:-1] if finished else tokens, score, ranking_score, finished, lead))

    def add(self, owner: int, hypothesis: Hypothesis) -> None:
        self.found[owner].append(hypothesis)

    def keep(self, parents: np.ndarray, staying: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.owners, self.scores, self.prefixes = self.owners[staying], self.scores[staying], self.prefixes[staying]
        self.leads = self.leads[staying]
        return parents[staying], self.prefixes[:, -1].copy()

    def results(self) -> list[list[Hypothesis]]:
        return [sorted(found, key=Hypothesis.order) for found in self.found]
