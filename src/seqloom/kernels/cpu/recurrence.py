"""Recurrent cells over packed rows, with the loop over time inside the kernel.

`schedule[t, j]` is the row that the j-th longest sequence reads at time t, and `alive[t]` is how many
sequences are that long. States are in that order too. Gates lie side by side; `kernels.recurrence` has the
equations. A tape's row has six blocks: four for the gates, then the cell and the hidden state before the step.
With no panels, the state has no share in the gates.
"""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.linear import project
from seqloom.kernels.cpu.memory import scratch
from seqloom.kernels.cpu.simd import LANES, load, sigmoid, splat, store, tanh
from seqloom.kernels.cpu.target import compiled

RNN, GRU, LSTM = 1, 3, 4  # each cell's number of gates


@compiled
def forward_in_time(
    inputs: Array,
    panels: Array,
    columns: Array,
    schedule: Array,
    alive: Array,
    hidden: Array,
    cell: Array,
    out: Array,
    tape: Array,
) -> None:
    """Advance `hidden` and `cell` in place. A `tape` with rows gets what the backward pass needs."""
    n = hidden.shape[1]
    kind, recurrent, nothing = inputs.shape[1] // n, scratch(len(hidden), inputs.shape[1], np.float32), hidden[:0]
    if not len(panels):
        recurrent[0] = 0
    for t in range(len(alive)):
        if len(panels):
            project(hidden[: alive[t]], panels, columns, nothing, -np.inf, nothing, recurrent)
        for b in range(alive[t]):
            row, r = schedule[t, b], b if len(panels) else 0
            for j in range(0, n, LANES):
                before, gate = load(cell, (b, j)), load(inputs, (row, j)) + load(recurrent, (r, j))
                if kind == RNN:
                    admit = keep = new = show = after = shown = tanh(gate)
                else:
                    admit, keep = sigmoid(gate), sigmoid(load(inputs, (row, n + j)) + load(recurrent, (r, n + j)))
                    own, carried = load(inputs, (row, 2 * n + j)), load(recurrent, (r, 2 * n + j))
                    if kind == GRU:  # here `admit` is the reset gate, and `show` keeps what it multiplied
                        new, show = tanh(own + admit * carried), carried
                        after = shown = new + keep * (before - new)
                    else:
                        new = tanh(own + carried)
                        show = sigmoid(load(inputs, (row, 3 * n + j)) + load(recurrent, (r, 3 * n + j)))
                        after = keep * before + admit * new
                        shown = show * tanh(after)
                if len(tape):
                    store(tape, (row, j), admit)
                    store(tape, (row, n + j), keep)
                    store(tape, (row, 2 * n + j), new)
                    store(tape, (row, 3 * n + j), show)
                    store(tape, (row, 4 * n + j), before)
                    store(tape, (row, 5 * n + j), load(hidden, (b, j)))
                store(cell, (b, j), after)
                store(hidden, (b, j), shown)
                store(out, (row, j), shown)


@compiled
def backward_in_time(
    upstream: Array,
    panels: Array,
    columns: Array,
    schedule: Array,
    alive: Array,
    hidden: Array,
    cell: Array,
    out: Array,
    tape: Array,
) -> None:
    """Carry the gradients `hidden` and `cell` back to the start, writing the inputs' gradients to `out`.

    `panels` holds the transposed weights.
    """
    n = hidden.shape[1]
    kind, slopes, nothing = out.shape[1] // n, scratch(len(hidden), out.shape[1], np.float32), hidden[:0]
    for t in range(len(alive) - 1, -1, -1):
        for b in range(alive[t]):
            row, r = schedule[t, b], b if len(panels) else 0
            for j in range(0, n, LANES):
                admit, keep, new = load(tape, (row, j)), load(tape, (row, n + j)), load(tape, (row, 2 * n + j))
                show, before = load(tape, (row, 3 * n + j)), load(tape, (row, 4 * n + j))
                shown, after = load(upstream, (row, j)) + load(hidden, (b, j)), load(cell, (b, j))
                if kind == RNN:
                    store(slopes, (r, j), (shown + after) * (1.0 - new * new))
                    after = splat(0)
                elif kind == GRU:
                    after += shown
                    slope = after * (1.0 - keep) * (1.0 - new * new)
                    store(slopes, (r, j), slope * show * admit * (1.0 - admit))
                    store(slopes, (r, n + j), after * (before - new) * keep * (1.0 - keep))
                    store(slopes, (r, 2 * n + j), slope)
                else:
                    squashed = tanh(keep * before + admit * new)
                    after += shown * show * (1.0 - squashed * squashed)
                    store(slopes, (r, j), after * new * admit * (1.0 - admit))
                    store(slopes, (r, n + j), after * before * keep * (1.0 - keep))
                    store(slopes, (r, 2 * n + j), after * admit * (1.0 - new * new))
                    store(slopes, (r, 3 * n + j), shown * squashed * show * (1.0 - show))
                store(cell, (b, j), after * keep)
            for j in range(0, kind * n, LANES):
                store(out, (row, j), load(slopes, (r, j)))
            for j in range(0, n if kind == GRU else 0, LANES):  # the state's share went through the reset gate
                store(slopes, (r, 2 * n + j), load(slopes, (r, 2 * n + j)) * load(tape, (row, j)))
        if len(panels):
            project(slopes[: alive[t]], panels, columns, nothing, -np.inf, nothing, hidden)
