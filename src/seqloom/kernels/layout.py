"""Batches without padding: which rows of an [N, D] tensor make up each sequence."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqloom.kernels.tracing import Traced


def on(x: Tensor, values: np.ndarray) -> Tensor:
    """Bookkeeping stays in NumPy on the host; this brings a piece of it to the device of `x`."""
    return torch.from_numpy(values) if x.is_cpu else torch.from_numpy(values).to(x.device)


def gather(x: Tensor, rows: np.ndarray) -> Tensor:
    """x[rows], for `rows` of any shape. Unlike indexing, it has a quick backward pass."""
    return x.index_select(0, on(x, rows.ravel())).unflatten(0, rows.shape)


class Layout:
    """Sequences that lie end to end, each at least one row long."""

    def __init__(self, lengths: np.ndarray) -> None:
        self.lengths = lengths  # [B]
        self.offsets = np.zeros(len(lengths) + 1, np.int64)  # [B + 1]
        lengths.cumsum(out=self.offsets[1:])
        self.size = int(self.offsets[-1])  # N

    @staticmethod
    @lru_cache(maxsize=256)
    def singles(count: int) -> "Layout":
        """Sequences of one row each: a decoding step."""
        return Layout(np.ones(count, np.int64))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def owners(self) -> np.ndarray:
        """[N]: each row's sequence."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def positions(self) -> np.ndarray:
        """[N]: each row's place in its sequence."""
        return np.arange(self.size) - self.offsets[self.owners]

    @cached_property
    def view(self) -> "View":
        """Each sequence sees its own rows. Padding repeats a sequence's last row."""
        steps = np.minimum(np.arange(self.lengths.max()), self.lengths[:, None] - 1)
        return View(self.offsets[:-1, None] + steps, self.lengths)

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
        return self.pack(self.pad(scores.float()).masked_fill(on(scores, ~self.view.mask), -torch.inf).softmax(1))


class View(NamedTuple):
    """The rows of a key-value tensor that each sequence may attend to, in order.

    Many views can name the same rows, which is how beams share a source and their common past.
    """

    rows: np.ndarray  # [B, S]
    counts: np.ndarray  # [B]: how many of them are real

    @classmethod
    def empty(cls, size: int) -> "View":
        return cls(np.zeros((size, 0), np.int64), np.zeros(size, np.int64))

    @property
    def mask(self) -> np.ndarray:
        """[B, S], True where real."""
        return np.arange(self.rows.shape[1]) < self.counts[:, None]

    def extend(self, new: Layout, first_row: int) -> tuple["View", np.ndarray]:
        """This view followed by `new`, whose rows are stored from `first_row`; and those rows' positions."""
        counts, positions = self.counts + new.lengths, self.counts[new.owners] + new.positions
        rows = np.zeros((len(counts), max(counts.max(), self.rows.shape[1])), np.int64)
        rows[:, : self.rows.shape[1]] = self.rows
        rows[new.owners, positions] = np.arange(first_row, first_row + new.size)
        return View(rows, counts), positions


def _large(like: Tensor, rows: int, width: int) -> Tensor:
    """An unset tensor. On a CPU it comes from NumPy, which asks for huge pages and so saves most page faults."""
    if not like.is_cpu:
        return like.new_empty(rows, width)
    size = rows * width * like.element_size()
    memory = torch.from_numpy(np.empty(size + 64, np.uint8))
    return memory[-memory.data_ptr() % 64 :][:size].view(like.dtype).view(rows, width)


class Pool:
    """An append-only store of keys and values. Hypotheses own row numbers, so reordering copies nothing."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.used = capacity, 0
        self.rows: Tensor | None = None

    def append(self, x: Tensor, width: int) -> Tensor:
        """Add the last `width` columns of `x`, and return a tensor that ends in those columns for all rows."""
        if isinstance(x, Traced):
            return x.keep()
        start, self.used = self.used, self.used + len(x)
        if self.capacity:
            if self.rows is None:
                self.rows = _large(x, self.capacity, width)
            self.rows[start : self.used] = x[:, -width:]
        else:  # no capacity given: grow by copying, which gradients can pass through
            self.rows = x if self.rows is None else torch.cat([self.rows[:, -width:], x[:, -width:]])
        return self.rows
