"""The loop over time of a recurrent layer, on packed rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqloom.kernels.cpu.recurrence import GRU, LSTM, RNN, backward_in_time, forward_in_time
from seqloom.kernels.hardware import NOTHING, array, is_fast, trains_int8
from seqloom.kernels.layout import Layout, gather, on
from seqloom.kernels.linear import FEWEST_INT8_ROWS, PackedWeight, weight_gradient
from seqloom.kernels.padded import Padded

GATES = {"rnn": RNN, "gru": GRU, "lstm": LSTM}
NO_WEIGHT = np.empty((0, 0, 0), np.float32), NOTHING  # panels and columns


def recur(
    inputs: Tensor, layout: Layout, weight: Tensor | PackedWeight, hidden: Tensor, cell: Tensor, reverse: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """Run a cell from the state (`hidden`, `cell`), each [B, H]. Return outputs [N, H] and the last state.

    `inputs` [N, gates x H] is the inputs' share of the gates, bias included; `weight` [gates x H, H] gives the
    state's. The number of gates says which cell it is. Only an LSTM's `cell` differs from its `hidden`.
    """
    if isinstance(layout, Padded):
        return _padded(inputs, layout, weight, hidden, cell, reverse)
    if isinstance(weight, PackedWeight) and layout.size == len(layout):  # a decoding step needs no schedule
        hidden, cell = (torch.from_numpy(array(each).copy()) for each in (hidden, cell))
        states, step = (array(hidden), array(cell), array(hidden)), (layout.owners[None], layout.offsets[-1:])
        forward_in_time(array(inputs.contiguous()), weight.panels, weight.columns, *step, *states, NOTHING)
        return hidden, hidden, cell
    order = np.argsort(-layout.lengths, kind="stable")  # longest first: the live sequences are always a prefix
    lengths, times = layout.lengths[order], np.arange(layout.lengths.max())[:, None]
    schedule = layout.offsets[order] + (lengths - 1 - times if reverse else times)
    alive = (lengths > times).sum(1)
    hidden, cell = gather(hidden, order), gather(cell, order)
    if isinstance(weight, PackedWeight):
        out = inputs.new_empty(layout.size, hidden.shape[1])
        states = array(hidden), array(cell), array(out)
        forward_in_time(array(inputs.contiguous()), weight.panels, weight.columns, schedule, alive, *states, NOTHING)
    elif is_fast(inputs, hidden.shape[1]):
        out, hidden, cell = _Recur.apply(inputs.contiguous(), weight, hidden.float(), cell.float(), schedule, alive)
    else:
        out, hidden, cell = _reference(inputs, weight, hidden, cell, schedule, alive)
    back = np.argsort(order)
    return out, gather(hidden, back), gather(cell, back)


def _rnn(x: Tensor, h: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """h' = tanh(W x + U h) (Elman 1990)."""
    hidden = (x + h).tanh()
    return hidden, hidden


def _gru(x: Tensor, h: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """r, z = sigmoid(W x + U h);  h' = z h + (1 - z) tanh(W x + r U h) (Cho et al. 2014, reset after U)."""
    size = cell.shape[1]
    reset, keep = (x + h)[:, : 2 * size].sigmoid().chunk(2, -1)
    hidden = keep * cell + (1 - keep) * (x[:, 2 * size :] + reset * h[:, 2 * size :]).tanh()
    return hidden, hidden


def lstm_step(x: Tensor, h: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """i, f, g, o = W x + U h;  c' = sigmoid(f) c + sigmoid(i) tanh(g);  h' = sigmoid(o) tanh(c')."""
    admit, keep, new, show = (x + h).chunk(4, -1)
    cell = keep.sigmoid() * cell + admit.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """One LSTM step for each row, from finished `gates` [N, 4H]: the hidden state and the cell."""
    if is_fast(gates, cell.shape[1]):
        return _Cell.apply(gates.contiguous(), cell.float())
    return lstm_step(gates.to(cell.dtype), cell.new_zeros(()), cell)


class _Cell(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        cell, hidden = cell.clone(memory_format=torch.contiguous_format), torch.zeros(cell.shape)
        tape = torch.empty(len(gates) * any(ctx.needs_input_grad), 6 * cell.shape[1])
        ctx.save_for_backward(tape)
        ctx.times, ctx.dtype = (np.arange(len(gates))[None], np.array([len(gates)])), gates.dtype
        forward_in_time(array(gates), *NO_WEIGHT, *ctx.times, array(hidden), array(cell), array(hidden), array(tape))
        return hidden, cell

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        (tape,), cell = ctx.saved_tensors, cell.clone(memory_format=torch.contiguous_format)
        gates = torch.empty(len(cell), 4 * cell.shape[1], dtype=ctx.dtype)
        states = array(torch.zeros_like(cell)), array(cell), array(gates), array(tape)
        backward_in_time(array(upstream.contiguous()), *NO_WEIGHT, *ctx.times, *states)
        return gates, cell


STEPS = {RNN: _rnn, GRU: _gru, LSTM: lstm_step}


def _padded(inputs: Tensor, layout: Padded, weight: Any, hidden: Tensor, cell: Tensor, reverse: bool) -> Any:
    step, shares, outputs = STEPS[len(weight) // weight.shape[1]], layout.pad(inputs.to(weight.dtype)).unbind(1), {}
    for time in sorted(range(layout.steps), reverse=reverse):
        outputs[time], after = step(shares[time], hidden @ weight.t(), cell)
        real = (time < layout.lengths)[:, None]
        hidden, cell = outputs[time].where(real, hidden), after.where(real, cell)
    return layout.pack(torch.stack([outputs[time] for time in range(layout.steps)], 1)), hidden, cell


def _reference(
    inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor, schedule: np.ndarray, alive: np.ndarray
) -> tuple[Tensor, Tensor, Tensor]:
    step = STEPS[len(weight) // weight.shape[1]]
    rows = np.concatenate([row[:count] for row, count in zip(schedule, alive, strict=True)])
    outputs = []
    for share in inputs[on(inputs, rows)].to(weight.dtype).split(alive.tolist()):
        count = len(share)
        shown, after = step(share, hidden[:count] @ weight.t(), cell[:count])
        outputs.append(shown)
        hidden, cell = torch.cat([shown, hidden[count:]]), torch.cat([after, cell[count:]])
    return torch.cat(outputs)[on(inputs, np.argsort(rows))], hidden, cell


class _Recur(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor, schedule: np.ndarray, alive: np.ndarray
    ) -> tuple[Tensor, Tensor, Tensor]:
        size, ctx.int8 = hidden.shape[1], len(inputs) >= FEWEST_INT8_ROWS and trains_int8(inputs)
        packed = PackedWeight(weight, int8=ctx.int8)
        hidden, cell = hidden.clone(), cell.clone()
        out, tape = torch.empty(len(inputs), size), torch.empty(len(inputs), 6 * size)
        states = array(hidden), array(cell), array(out), array(tape)
        forward_in_time(array(inputs), packed.panels, packed.columns, schedule, alive, *states)
        ctx.save_for_backward(weight, tape)
        ctx.times, ctx.dtype = (schedule, alive), inputs.dtype
        return out, hidden, cell

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor | None, ...]:
        weight, tape = ctx.saved_tensors
        size, packed = hidden.shape[1], PackedWeight(weight.t(), int8=ctx.int8)
        hidden, cell = (grad.clone(memory_format=torch.contiguous_format) for grad in (hidden, cell))
        slopes = gates = torch.empty(len(tape), len(weight), dtype=ctx.dtype)
        states = array(hidden), array(cell), array(gates), array(tape)
        backward_in_time(array(upstream.contiguous()), packed.panels, packed.columns, *ctx.times, *states)
        if len(weight) == GRU * size:  # the state's share of the last gate went through the reset
            slopes = gates.clone()
            slopes[:, 2 * size :] *= tape[:, :size]
        return gates, weight_gradient(slopes, tape[:, 5 * size :].to(ctx.dtype), ctx.int8), hidden, cell, None, None
