"""Batches of a fixed shape, for graphs that are recorded once and run on other inputs: CUDA's and ONNX's."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.kernels.layout import Layout, View, count_to


class Padded(Layout):
    """Each sequence has `steps` rows, of which the first `lengths` are real.

    All its bookkeeping is tensors, so no value on the host depends on the batch. Only the kernels' references take it.
    """

    lengths: Any

    def __init__(self, lengths: Tensor, steps: int) -> None:
        self.lengths, self.books, self.steps = lengths, lengths, steps
        self.count, self.size = lengths.shape[0], lengths.shape[0] * steps

    @property
    def _rows(self) -> Any:
        return count_to(self.size, self.lengths).view(self.count, self.steps)

    @property
    def offsets(self) -> Any:  # type: ignore[override]
        return count_to(self.count + 1, self.lengths) * self.steps

    @property
    def owners(self) -> Any:
        return count_to(self.count, self.lengths)[:, None].expand(-1, self.steps).flatten()

    @property
    def positions(self) -> Any:
        return count_to(self.steps, self.lengths).repeat(self.count)

    @property
    def step(self) -> "Padded":
        return Padded(torch.ones_like(self.lengths), 1)

    @property
    def view(self) -> View:
        return View(self._rows, self.lengths)

    @property
    def nothing(self) -> View:
        return View(self.lengths.new_zeros(self.count, 0), self.lengths * 0)

    def after(self, past: Any, first_row: Any) -> tuple[View, Any]:
        places = past.counts[:, None] + count_to(self.steps, self.lengths)
        rows: Any = F.pad(past.rows, (0, self.steps)).scatter(1, places, first_row + self._rows)
        return View(rows, past.counts + self.lengths), places.flatten()

    def pad(self, x: Tensor) -> Tensor:
        return x.unflatten(0, (self.count, self.steps))

    def pack(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)
