"""LSTM cells on a grid, one anti-diagonal at a time: its cells need only the diagonal before.

A cell's state has two halves. It takes the first from its left neighbour and the second from the one above, whose
rows in `hidden` and `cell` are listed in `neighbours` [N, 2]. The last N rows of those two are the cells' own.
`order` lists the cells by diagonal, and `bounds` says where each diagonal starts in it.
"""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.memory import scratch
from seqloom.kernels.cpu.recurrence import backward_in_time, forward_in_time
from seqloom.kernels.cpu.simd import LANES, load, store
from seqloom.kernels.cpu.target import compiled


@compiled
def forward(
    inputs: Array,
    panels: Array,
    columns: Array,
    neighbours: Array,
    order: Array,
    bounds: Array,
    hidden: Array,
    cell: Array,
    tape: Array,
) -> None:
    n, first, counts = hidden.shape[1], len(hidden) - len(inputs), bounds[1:] - bounds[:-1]
    shown, kept = scratch(counts.max(), n, np.float32), scratch(counts.max(), n, np.float32)
    for t in range(len(counts)):
        rows = order[bounds[t] : bounds[t + 1]]
        for b in range(len(rows)):
            for j in range(0, n, LANES):
                neighbour = neighbours[rows[b], 2 * j // n]
                store(shown, (b, j), load(hidden, (neighbour, j)))
                store(kept, (b, j), load(cell, (neighbour, j)))
        forward_in_time(
            inputs, panels, columns, rows.reshape(1, -1), counts[t : t + 1], shown, kept, hidden[first:], tape
        )
        for b in range(len(rows)):
            for j in range(0, n, LANES):
                store(cell, (first + rows[b], j), load(kept, (b, j)))


@compiled
def backward(
    out: Array,
    panels: Array,
    columns: Array,
    neighbours: Array,
    order: Array,
    bounds: Array,
    hidden: Array,
    cell: Array,
    tape: Array,
) -> None:
    """`hidden` and `cell` hold gradients, and gather those of later cells. `out` gets the inputs'."""
    n, first, counts = hidden.shape[1], len(hidden) - len(out), bounds[1:] - bounds[:-1]
    shown, kept = scratch(counts.max(), n, np.float32), scratch(counts.max(), n, np.float32)
    for t in range(len(counts) - 1, -1, -1):
        rows = order[bounds[t] : bounds[t + 1]]
        shown[: len(rows)] = 0
        for b in range(len(rows)):
            for j in range(0, n, LANES):
                store(kept, (b, j), load(cell, (first + rows[b], j)))
        backward_in_time(
            hidden[first:], panels, columns, rows.reshape(1, -1), counts[t : t + 1], shown, kept, out, tape
        )
        for b in range(len(rows)):
            for j in range(0, n, LANES):
                neighbour = neighbours[rows[b], 2 * j // n]
                store(hidden, (neighbour, j), load(hidden, (neighbour, j)) + load(shown, (b, j)))
                store(cell, (neighbour, j), load(cell, (neighbour, j)) + load(kept, (b, j)))
