"""Batches without padding: which rows of an [N, D] tensor make up each sequence.

Importing it does not import torch, because exported models batch their inputs with it too.
"""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def on(x: Tensor, values: np.ndarray | Tensor) -> Tensor:
    """Bookkeeping stays in NumPy on the host; this brings a piece of it to the device of `x`."""
    import torch

    if not isinstance(values, np.ndarray):
        return values
    return torch.from_numpy(values) if x.is_cpu else torch.from_numpy(values).to(x.device)


def count_to(count: int, like: Any) -> Any:
    """0, 1, 2 and so on, wherever the bookkeeping `like` is."""
    if isinstance(like, np.ndarray):
        return np.arange(count)
    import torch

    return torch.arange(count, device=like.device)


def gather(x: Tensor, rows: np.ndarray | Tensor) -> Tensor:
    """x[rows], for `rows` of any shape. Unlike indexing, it has a quick backward pass."""
    return x.index_select(0, on(x, rows.ravel())).unflatten(0, rows.shape)


class Layout:
    """Sequences that lie end to end, each at least one row long."""

    def __init__(self, lengths: np.ndarray) -> None:
        self.lengths = lengths  # [B]
        self.offsets = np.zeros(len(lengths) + 1, np.int64)  # [B + 1]
        lengths.cumsum(out=self.offsets[1:])
        self.count, self.size = len(lengths), int(self.offsets[-1])  # B and N

    @staticmethod
    @lru_cache(maxsize=256)
    def singles(count: int) -> Layout:
        """Sequences of one row each: a decoding step."""
        return Layout(np.ones(count, np.int64))

    def __len__(self) -> int:
        return self.count

    @property
    def step(self) -> Layout:
        """A row for each of these sequences."""
        return Layout.singles(self.count)

    @cached_property
    def owners(self) -> np.ndarray:
        """[N]: each row's sequence."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def positions(self) -> np.ndarray:
        """[N]: each row's place in its sequence."""
        return np.arange(self.size) - self.offsets[self.owners]

    def rows(self, steps: int) -> np.ndarray:
        """[B, steps]: each sequence's rows. Padding repeats its last one."""
        return self.offsets[:-1, None] + np.minimum(np.arange(steps), self.lengths[:, None] - 1)

    @cached_property
    def view(self) -> View:
        """Each sequence sees its own rows."""
        return View(self.rows(self.lengths.max()), self.lengths)

    @property
    def nothing(self) -> View:
        """Each sequence sees no rows."""
        return View(np.zeros((self.count, 0), np.int64), np.zeros(self.count, np.int64))

    def after(self, past: View, first_row: Any) -> tuple[View, np.ndarray]:
        """The `past` followed by these rows, which are stored from `first_row`; and these rows' positions."""
        counts, positions = past.counts + self.lengths, past.counts[self.owners] + self.positions
        rows = np.zeros((len(counts), max(counts.max(), past.rows.shape[1])), np.int64)
        rows[:, : past.rows.shape[1]] = past.rows
        rows[self.owners, positions] = np.arange(first_row, first_row + self.size)
        return View(rows, counts), positions

    def pad(self, x: Tensor) -> Tensor:
        """[N, ...] to [B, T, ...]."""
        if len(self) in (1, self.size):
            return x.unflatten(0, (len(self), -1))
        return gather(x, self.view.rows)

    def pack(self, x: Tensor) -> Tensor:
        """[B, T, ...] to [N, ...]."""
        if self.size == x.shape[0] * x.shape[1]:
            return x.flatten(0, 1)
        return gather(x.flatten(0, 1), self.owners * x.shape[1] + self.positions)

    def sum(self, x: Tensor) -> Tensor:
        """[N, ...] to [B, ...]."""
        return x.new_zeros(len(self), *x.shape[1:]).index_add(0, on(x, self.owners), x)

    def softmax(self, scores: Tensor) -> Tensor:
        """[N], within each sequence."""
        return self.pack(self.pad(scores.float()).masked_fill(on(scores, ~self.view.mask), -np.inf).softmax(1))


class View(NamedTuple):
    """The rows of a key-value tensor that each sequence may attend to, in order.

    Many views can name the same rows, which is how beams share a source and their common past.
    """

    rows: np.ndarray  # [B, S]
    counts: np.ndarray  # [B]: how many of them are real

    @property
    def mask(self) -> np.ndarray:
        """[B, S], True where real."""
        return count_to(self.rows.shape[1], self.counts) < self.counts[:, None]
