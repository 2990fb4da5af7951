"""Tokens that must, or must not, come next. Nothing is renormalised, so scores stay the model's own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqloom.kernels.cpu.selection import greatest
from seqloom.search.loop import Distribution

FREE = -1


def forced_table(sequences: Sequence[Sequence[int]]) -> np.ndarray:
    """[B, T] for `Constraints.forced`, from the tokens that each output must start with."""
    table = np.full((len(sequences), max(map(len, sequences))), FREE)
    for row, tokens in zip(table, sequences, strict=True):
        row[: len(tokens)] = tokens
    return table


class _Allowed(NamedTuple):
    whole: Distribution
    rest: np.ndarray

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        return greatest(self.rest, k, 0)

    def log_probs(self) -> np.ndarray:
        return self.rest

    def attention(self) -> np.ndarray:
        return self.whole.attention()


class Constraints(NamedTuple):
    forced: np.ndarray | None = None  # [B, T]: the token that each source must have at each step, or FREE
    no_repeat: int = 0  # no run of this many tokens may occur twice (Paulus et al. 2018), unless it is forced

    def apply(self, distribution: Distribution, owners: np.ndarray, prefixes: np.ndarray) -> Distribution:
        time, size = prefixes.shape[1], self.no_repeat
        bound = wanted = rows = tokens = owners[:0]
        if self.forced is not None and time < self.forced.shape[1]:
            bound = np.flatnonzero(self.forced[owners, time] != FREE)
            wanted = self.forced[owners[bound], time]
        if 0 < size <= time:
            runs = sliding_window_view(prefixes, size, axis=1)
            rows, starts = (runs[:, :, :-1] == prefixes[:, None, time - size + 1 :]).all(2).nonzero()
            tokens = runs[rows, starts, -1]
        if len(bound) + len(rows) == 0:
            return distribution
        log_probs = distribution.log_probs()
        kept = log_probs[bound, wanted]
        log_probs[rows, tokens] = log_probs[bound] = -np.inf
        log_probs[bound, wanted] = kept
        return _Allowed(distribution, log_probs)


UNCONSTRAINED = Constraints()
