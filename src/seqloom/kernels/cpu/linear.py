"""Rows times a packed weight matrix, in float32 or int8, with what comes before and after fused in.

The weights lie in panels of `PANEL` output columns, [panels, depth, PANEL], so that the inner loop reads
straight through memory. In int8, one int32 holds the bytes of four neighbouring inputs. `columns` has three
rows, with a value for each output column: the weights' scale, their sum, and the bias.
"""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.simd import (
    LANES,
    PANEL,
    accumulate,
    element,
    largest,
    load,
    load_panel,
    maximum,
    minimum,
    splat,
    store,
    total,
    zero_panel,
)
from seqloom.kernels.cpu.target import compiled, helper

TILE = 6  # rows whose sums stay in registers together
BLOCK = 8 * TILE  # rows that stay in the cache while the panels pass by
EPSILON = 1e-5


@helper
def _normalise(x: Array, row: int, norm: Array, out: Array, slot: int) -> None:
    """Layer normalisation of one row. `norm` holds the gains, then the shifts."""
    width = x.shape[1]
    sums, squares = splat(0), splat(0)
    for j in range(0, width, LANES):
        sums += load(x, (row, j))
    mean = total(sums) / np.float32(width)
    for j in range(0, width, LANES):
        centred = load(x, (row, j)) - mean
        squares += centred * centred
    scale = np.float32(1) / np.sqrt(total(squares) / np.float32(width) + np.float32(EPSILON))
    for j in range(0, width, LANES):
        store(out, (slot, j), (load(x, (row, j)) - mean) * scale * load(norm, (0, j)) + load(norm, (1, j)))


@helper
def _quantise(x: Array, row: int, out: Array, ranges: Array, slot: int) -> None:
    """One row as bytes, x = step * byte + low. Each row has its own range, so batch-mates change nothing."""
    lows = highs = load(x, (row, 0))
    for j in range(LANES, x.shape[1], LANES):
        lows, highs = minimum(lows, load(x, (row, j))), maximum(highs, load(x, (row, j)))
    low = -largest(0 - lows)
    step = (largest(highs) - low) / np.float32(255) + np.float32(1e-20)
    for j in range(0, x.shape[1], LANES):
        store(out, (slot, j), (load(x, (row, j)) - low) * (np.float32(1) / step) + 0.5)
    ranges[slot, 0], ranges[slot, 1] = step, low


@helper
def _multiply(rows: Array, count: int, panels: Array, panel: int, sums: Array) -> None:
    """sums[:count] = rows[:count] @ panels[panel]."""
    depth = panels.shape[1]
    whole = (count + 3) // TILE * TILE  # three or more rows left over are cheaper as a full tile
    for i in range(0, whole, TILE):
        s0 = s1 = s2 = s3 = s4 = s5 = zero_panel(panels)
        for k in range(depth):
            weights = load_panel(panels, (panel, k, 0))
            s0 = accumulate(s0, element(rows, i * depth + k), weights)
            s1 = accumulate(s1, element(rows, (i + 1) * depth + k), weights)
            s2 = accumulate(s2, element(rows, (i + 2) * depth + k), weights)
            s3 = accumulate(s3, element(rows, (i + 3) * depth + k), weights)
            s4 = accumulate(s4, element(rows, (i + 4) * depth + k), weights)
            s5 = accumulate(s5, element(rows, (i + 5) * depth + k), weights)
        store(sums, (i, 0), s0)
        store(sums, (i + 1, 0), s1)
        store(sums, (i + 2, 0), s2)
        store(sums, (i + 3, 0), s3)
        store(sums, (i + 4, 0), s4)
        store(sums, (i + 5, 0), s5)
    for i in range(whole, count):
        s0 = zero_panel(panels)
        for k in range(depth):
            s0 = accumulate(s0, element(rows, i * depth + k), load_panel(panels, (panel, k, 0)))
        store(sums, (i, 0), s0)


@compiled
def project(x: Array, panels: Array, columns: Array, norm: Array, floor: float, residual: Array, out: Array) -> None:
    """out = max(norm(x) @ weights + bias, floor) + residual. An empty `norm` or `residual` is left out."""
    width, quantised = x.shape[1], panels.shape[1] != x.shape[1]
    rows = np.zeros((min(BLOCK, len(x) + TILE), panels.shape[1]), panels.dtype)
    row_bytes = rows.view(np.uint8)
    sums = np.empty((BLOCK, PANEL), panels.dtype)
    normed, ranges = np.empty((1, width), np.float32), np.empty((BLOCK, 2), np.float32)
    for first in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - first)
        for i in range(count):
            if len(norm):
                _normalise(x, first + i, norm, normed, 0)
            else:
                for j in range(0, width, LANES):
                    store(normed, (0, j), load(x, (first + i, j)))
            if quantised:
                _quantise(normed, 0, row_bytes, ranges, i)
            else:
                ranges[i, 0], ranges[i, 1] = 1, 0
                for j in range(0, width, LANES):
                    store(rows, (i, j), load(normed, (0, j)))
        for panel in range(len(panels)):
            _multiply(rows, count, panels, panel, sums)
            for j in range(panel * PANEL, min((panel + 1) * PANEL, out.shape[1]), LANES):
                scale, weight_sum, bias = load(columns, (0, j)), load(columns, (1, j)), load(columns, (2, j))
                for i in range(count):
                    y = load(sums, (i, j - panel * PANEL)) * ranges[i, 0] * scale + (weight_sum * ranges[i, 1] + bias)
                    y = maximum(y, floor)
                    if len(residual):
                        y += load(residual, (first + i, j))
                    store(out, (first + i, j), y)
