"""The loop over time of a recurrent layer, on packed rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqloom.kernels.cpu.recurrence import lstm_backward, lstm_forward
from seqloom.kernels.hardware import NOTHING, array, is_fast
from seqloom.kernels.layout import Layout, on
from seqloom.kernels.linear import PackedWeight, weight_gradient


def lstm(
    inputs: Tensor, layout: Layout, weight: Tensor | PackedWeight, hidden: Tensor, cell: Tensor, reverse: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """Run an LSTM from the state (`hidden`, `cell`), each [B, H]. Return outputs [N, H] and the last state.

    `inputs` [N, 4H] is the inputs' share of the gates, bias included; `weight` [4H, H] gives the state's.
    """
    order = np.argsort(-layout.lengths, kind="stable")  # longest first: the live sequences are always a prefix
    lengths, times = layout.lengths[order], np.arange(layout.lengths.max())[:, None]
    schedule = layout.offsets[order] + (lengths - 1 - times if reverse else times)
    alive = (lengths > times).sum(1)
    hidden, cell = hidden[on(hidden, order)], cell[on(cell, order)]
    if isinstance(weight, PackedWeight):
        out = inputs.new_empty(layout.size, hidden.shape[1])
        states = array(hidden), array(cell), array(out)
        lstm_forward(array(inputs.contiguous()), weight.panels, weight.columns, schedule, alive, *states, NOTHING)
    elif is_fast(inputs, hidden.shape[1]):
        out, hidden, cell = _Lstm.apply(inputs.contiguous(), weight, hidden.float(), cell.float(), schedule, alive)
    else:
        out, hidden, cell = _reference(inputs, weight, hidden, cell, schedule, alive)
    back = on(hidden, np.argsort(order))
    return out, hidden[back], cell[back]


def _reference(
    inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor, schedule: np.ndarray, alive: np.ndarray
) -> tuple[Tensor, Tensor, Tensor]:
    rows = np.concatenate([row[:count] for row, count in zip(schedule, alive, strict=True)])
    outputs = []
    for share in inputs[on(inputs, rows)].to(weight.dtype).split(alive.tolist()):
        count = len(share)
        admit, keep, new, show = (share + hidden[:count] @ weight.t()).chunk(4, -1)
        after = keep.sigmoid() * cell[:count] + admit.sigmoid() * new.tanh()
        outputs.append(show.sigmoid() * after.tanh())
        hidden, cell = torch.cat([outputs[-1], hidden[count:]]), torch.cat([after, cell[count:]])
    return torch.cat(outputs)[on(inputs, np.argsort(rows))], hidden, cell


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor, schedule: np.ndarray, alive: np.ndarray
    ) -> tuple[Tensor, Tensor, Tensor]:
        size, packed = hidden.shape[1], PackedWeight(weight)
        hidden, cell = hidden.clone(), cell.clone()
        out, tape = torch.empty(len(inputs), size), torch.empty(len(inputs), 6 * size)
        states = array(hidden), array(cell), array(out), array(tape)
        lstm_forward(array(inputs), packed.panels, packed.columns, schedule, alive, *states)
        ctx.save_for_backward(weight, tape)
        ctx.times, ctx.dtype = (schedule, alive), inputs.dtype
        return out, hidden, cell

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor | None, ...]:
        weight, tape = ctx.saved_tensors
        size, packed = hidden.shape[1], PackedWeight(weight.t())
        hidden, cell = (grad.clone(memory_format=torch.contiguous_format) for grad in (hidden, cell))
        gates = torch.empty(len(tape), 4 * size, dtype=ctx.dtype)
        states = array(hidden), array(cell), array(gates), array(tape)
        lstm_backward(array(upstream.contiguous()), packed.panels, packed.columns, *ctx.times, *states)
        return gates, weight_gradient(gates, tape[:, 5 * size :].to(ctx.dtype)), hidden, cell, None, None
