"""Where a decoder keeps the keys and values of its past."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqloom.kernels.tracing import Traced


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
        self.capacity = capacity
        self.used: Any = 0
        self.rows: Tensor | None = None

    def append(self, x: Tensor, width: int) -> Tensor:
        """Add the last `width` columns of `x`, and return a tensor that ends in those columns for all rows."""
        if isinstance(x, Traced):
            return x.keep()
        start, self.used = self.used, self.used + x.shape[0]
        if self.capacity:
            if self.rows is None:
                self.rows = _large(x, self.capacity, width)
            self.rows[start : self.used] = x[:, -width:]
        else:  # no capacity given: grow by copying, which gradients can pass through
            self.rows = x if self.rows is None else torch.cat([self.rows[:, -width:], x[:, -width:]])
        return self.rows


class FixedPool(Pool):
    """For a CUDA graph: the rows never move, and the count of those in use is on the device too."""

    def __init__(self, rows: Tensor) -> None:
        self.rows: Tensor = rows
        self.used = rows.new_zeros((), dtype=torch.int64)

    def append(self, x: Tensor, width: int) -> Tensor:
        self.rows.index_copy_(0, self.used + torch.arange(len(x), device=x.device), x[:, -width:].to(self.rows.dtype))
        self.used += len(x)
        return self.rows
