"""Drawing outputs at random, from streams that batch-mates cannot disturb."""

import numpy as np

from seqloom.kernels.cpu.selection import draw
from seqloom.search.books import Books
from seqloom.search.constraints import UNCONSTRAINED, Constraints
from seqloom.search.loop import Distribution


def branch(keys: np.ndarray, numbers: np.ndarray | int) -> np.ndarray:
    """New random keys from old ones (uint64) and numbers, by SplitMix64's hash."""
    x = keys + (np.atleast_1d(numbers).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return x ^ (x >> np.uint64(31))


def uniforms(keys: np.ndarray) -> np.ndarray:
    """A number between 0 and 1 for each key."""
    return ((keys >> np.uint64(12)) + 0.5) * 2.0**-52


class Sampler(Books):
    """One output for each source, each token drawn with a chance that goes as p^(1 / temperature).

    `top_k` first keeps the k most probable tokens (Fan et al. 2018), and `top_p` then the fewest that hold that
    share of what is left (Holtzman et al. 2020). A source's draws follow from its key in `keys` alone.
    """

    def __init__(
        self,
        limits: np.ndarray,
        end: int,
        keys: np.ndarray,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        penalty: float = 0.0,
        constraints: Constraints = UNCONSTRAINED,
    ) -> None:
        super().__init__(limits, end, penalty, constraints)
        self.keys, self.top_p = keys, float(top_p)
        self.temperature, self.top_k = (float(temperature), top_k) if temperature else (1.0, 1)

    def choose(self, distribution: Distribution) -> tuple[np.ndarray, np.ndarray]:
        distribution = self.constraints.apply(distribution, self.owners, self.prefixes)
        log_probs, ids = distribution.top(max(2, self.top_k)) if self.top_k else (distribution.log_probs(), None)
        chances, rows = uniforms(branch(self.keys[self.owners], self.prefixes.shape[1])), np.arange(len(log_probs))
        columns = draw(np.ascontiguousarray(log_probs[:, : self.top_k]), self.temperature, self.top_p, chances)
        return self.extend(rows, columns if ids is None else ids[rows, columns], log_probs[rows, columns], log_probs)
