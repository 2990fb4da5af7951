"""The loop over a picture of an LSTM whose state passes rightward and downward."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqloom.kernels.cpu import grid as cpu
from seqloom.kernels.hardware import NOTHING, array, is_fast
from seqloom.kernels.layout import Layout, gather, on
from seqloom.kernels.linear import PackedWeight, weight_gradient
from seqloom.kernels.recurrence import lstm_step


class Sweep(NamedTuple):
    """How some cells depend on each other and on earlier ones.

    Rows of state are numbered: 0 for beyond the edge, then each sequence's last line so far, then the new cells.
    """

    neighbours: np.ndarray  # [N, 2]: the rows to the left and above
    order: np.ndarray  # [N]: the cells, by anti-diagonal
    bounds: np.ndarray
    last: np.ndarray  # [B, line]: the rows that the next call needs

    @classmethod
    def of(cls, layout: Layout, done: np.ndarray, line: int) -> "Sweep":
        """For sequences that go on after `done` [B] cells, in pictures with `line` cells across."""

        def row(owners: np.ndarray, steps: np.ndarray) -> np.ndarray:
            return 1 + steps + np.where(steps < 0, (owners + 1) * line, len(layout) * line + layout.offsets[owners])

        owners, steps = layout.owners, layout.positions
        y, x = np.divmod(done[owners] + steps, line)
        neighbours = np.stack([row(owners, steps - 1) * (x > 0), row(owners, steps - line) * (y > 0)], 1)
        counts = np.bincount(x + y)
        last = row(np.arange(len(layout))[:, None], layout.lengths[:, None] + np.arange(-line, 0))
        return cls(neighbours, np.argsort(x + y, kind="stable"), np.append(0, counts[counts > 0].cumsum()), last)


def sweep(
    inputs: Tensor, plan: Sweep, weight: Tensor | PackedWeight, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Outputs [N, 2H], and the last line's `hidden` and `cell`, each [B, line, 2H] like those given.

    It is one LSTM of size 2H, as in `recur`, whose state is half its left neighbour's and half its upper one's.
    """
    size = hidden.shape[2]
    hidden, cell = (
        torch.cat([x.new_zeros(1, size), x.flatten(0, 1), x.new_zeros(len(inputs), size)]) for x in (hidden, cell)
    )
    if isinstance(weight, PackedWeight):
        states = array(hidden), array(cell), NOTHING
        cpu.forward(array(inputs.contiguous()), weight.panels, weight.columns, *plan[:3], *states)
    elif is_fast(inputs, size // 2):
        hidden, cell = _Sweep.apply(inputs.contiguous(), weight, hidden, cell, plan)
    else:
        hidden, cell = _reference(inputs, weight, hidden, cell, plan)
    return hidden[-len(inputs) :], gather(hidden, plan.last), gather(cell, plan.last)


def _reference(inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor, plan: Sweep) -> tuple[Tensor, Tensor]:
    first = len(hidden) - len(inputs)
    for start, end in pairwise(plan.bounds.tolist()):
        rows = plan.order[start:end]
        halves = 2 * plan.neighbours[rows] + np.arange(2)
        shown, kept = (gather(x.view(2 * len(x), -1), halves).flatten(1) for x in (hidden, cell))
        shown, kept = lstm_step(gather(inputs, rows).to(weight.dtype), shown @ weight.t(), kept)
        hidden, cell = (
            hidden.index_copy(0, on(cell, first + rows), shown),
            cell.index_copy(0, on(cell, first + rows), kept),
        )
    return hidden, cell


class _Sweep(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor, plan: Sweep
    ) -> tuple[Tensor, ...]:
        packed, tape = PackedWeight(weight), torch.empty(len(inputs), 6 * hidden.shape[1])
        cpu.forward(array(inputs), packed.panels, packed.columns, *plan[:3], array(hidden), array(cell), array(tape))
        ctx.mark_dirty(hidden, cell)
        ctx.save_for_backward(weight, tape)
        ctx.plan, ctx.dtype = plan, inputs.dtype
        return hidden, cell

    @staticmethod
    def backward(ctx: Any, hidden: Tensor, cell: Tensor) -> tuple[Tensor | None, ...]:
        weight, tape = ctx.saved_tensors
        packed, gates = PackedWeight(weight.t()), torch.empty(len(tape), len(weight), dtype=ctx.dtype)
        hidden, cell = (grad.clone(memory_format=torch.contiguous_format) for grad in (hidden, cell))
        cpu.backward(
            array(gates), packed.panels, packed.columns, *ctx.plan[:3], array(hidden), array(cell), array(tape)
        )
        return gates, weight_gradient(gates, tape[:, 5 * hidden.shape[1] :].to(ctx.dtype)), hidden, cell, None
