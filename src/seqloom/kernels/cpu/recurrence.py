"""An LSTM over packed rows, with the loop over time inside the kernel.

`schedule[t, j]` is the row that the j-th longest sequence reads at time t, and `alive[t]` is how many
sequences are that long. States are in that order too. Gates lie side by side: input, forget, new, output.
"""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.linear import project
from seqloom.kernels.cpu.simd import LANES, load, scratch, sigmoid, store, tanh
from seqloom.kernels.cpu.target import compiled


@compiled
def lstm_forward(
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
    """Advance `hidden` and `cell` in place. A `tape` with rows gets the gates and the state before each step."""
    n = hidden.shape[1]
    recurrent, nothing = scratch(len(hidden), 4 * n, np.float32), scratch(0, 0, np.float32)
    for t in range(len(alive)):
        project(hidden[: alive[t]], panels, columns, nothing, -np.inf, nothing, recurrent)
        for b in range(alive[t]):
            row = schedule[t, b]
            for j in range(0, n, LANES):
                admit = sigmoid(load(inputs, (row, j)) + load(recurrent, (b, j)))
                keep = sigmoid(load(inputs, (row, n + j)) + load(recurrent, (b, n + j)))
                new = tanh(load(inputs, (row, 2 * n + j)) + load(recurrent, (b, 2 * n + j)))
                show = sigmoid(load(inputs, (row, 3 * n + j)) + load(recurrent, (b, 3 * n + j)))
                before = load(cell, (b, j))
                if len(tape):
                    store(tape, (row, j), admit)
                    store(tape, (row, n + j), keep)
                    store(tape, (row, 2 * n + j), new)
                    store(tape, (row, 3 * n + j), show)
                    store(tape, (row, 4 * n + j), before)
                    store(tape, (row, 5 * n + j), load(hidden, (b, j)))
                after = keep * before + admit * new
                shown = show * tanh(after)
                store(cell, (b, j), after)
                store(hidden, (b, j), shown)
                store(out, (row, j), shown)


@compiled
def lstm_backward(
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
    """Carry the gradients `hidden` and `cell` back to the start, writing the gates' gradients to `out`.

    `panels` holds the transposed weights.
    """
    n = hidden.shape[1]
    slopes, nothing = scratch(len(hidden), 4 * n, np.float32), scratch(0, 0, np.float32)
    for t in range(len(alive) - 1, -1, -1):
        for b in range(alive[t]):
            row = schedule[t, b]
            for j in range(0, n, LANES):
                admit, keep, new = load(tape, (row, j)), load(tape, (row, n + j)), load(tape, (row, 2 * n + j))
                show, before = load(tape, (row, 3 * n + j)), load(tape, (row, 4 * n + j))
                squashed = tanh(keep * before + admit * new)
                shown = load(upstream, (row, j)) + load(hidden, (b, j))
                after = load(cell, (b, j)) + shown * show * (1.0 - squashed * squashed)
                store(slopes, (b, j), after * new * admit * (1.0 - admit))
                store(slopes, (b, n + j), after * before * keep * (1.0 - keep))
                store(slopes, (b, 2 * n + j), after * admit * (1.0 - new * new))
                store(slopes, (b, 3 * n + j), shown * squashed * show * (1.0 - show))
                store(cell, (b, j), after * keep)
            for j in range(0, 4 * n, LANES):
                store(out, (row, j), load(slopes, (b, j)))
        project(slopes[: alive[t]], panels, columns, nothing, -np.inf, nothing, hidden)
