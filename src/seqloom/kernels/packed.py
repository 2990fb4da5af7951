"""Batches without padding whose bookkeeping is on the device, so that a CUDA graph can run on other lengths."""

from typing import Any

import numpy as np
from torch import Tensor

from seqloom.kernels.layout import Layout, View, gather, on


class Spans(View):
    """A view in which each sequence's rows lie side by side."""


class Packed(Layout):
    """A `layout` with no sequence longer than `steps`, on the device of `like`. All of it is in the tensor `books`."""

    def __init__(self, layout: Layout, steps: int, like: Tensor) -> None:
        self.count, self.size, self.steps = layout.count, layout.size, steps
        parts = layout.lengths, layout.offsets, layout.owners, layout.positions, layout.rows(steps).ravel()
        self.books = on(like, np.concatenate(parts, dtype=np.int32))
        tensors: Any = self.books.split([len(part) for part in parts])
        self.lengths, self.offsets, self.owners, self.positions, rows = tensors
        self.view = Spans(rows.view(self.count, steps), self.lengths)

    @property
    def nothing(self) -> View:
        rows: Any = self.view.rows
        return View(rows.new_zeros(self.count, 0).long(), rows.new_zeros(self.count).long())

    def after(self, past: View, first_row: Any) -> tuple[View, Any]:
        assert not past.rows.shape[1], "only whole sequences are packed"
        return self.view, self.positions

    def pad(self, x: Tensor) -> Tensor:
        return gather(x, self.view.rows)

    def pack(self, x: Tensor) -> Tensor:
        return gather(x.flatten(0, 1), self.owners * self.steps + self.positions)
