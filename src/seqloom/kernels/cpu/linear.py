"""Rows times a packed weight matrix, in float32 or int8, with what comes before and after fused in.

The weights lie in panels of `PANEL` output columns, [panels, depth, PANEL], so that the inner loop reads
straight through memory. In int8, one int32 holds the bytes of four neighbouring inputs. `columns` has three
rows, with a value for each output column: the weights' scale, their sum, and the bias.
"""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.dots import TILE, accumulate, span, zero_tile
from seqloom.kernels.cpu.memory import carve, hold, prefetch, scratch
from seqloom.kernels.cpu.simd import (
    LANES,
    PANEL,
    element,
    largest,
    load,
    load_panel,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from seqloom.kernels.cpu.target import compiled, helper, inlined

BLOCK = 16 * TILE  # rows that stay in the cache while the panels pass by
EPSILON = 1e-5


@helper
def normalise(x: Array, start: int, count: int, norm: Array, out: Array) -> None:
    """Layer normalisation of `count` rows from `start`. `norm` holds the gains, then the shifts."""
    width, share = x.shape[1], np.float32(1 / x.shape[1])
    for i in range(count):
        sums, squares, shift = splat(0), splat(0), element(x, (start + i) * width)
        for j in range(0, width, LANES):
            values = load(x, (start + i, j)) - shift  # near the mean, so that one pass is exact enough
            sums += values
            squares += values * values
        mean = total(sums) * share
        scale = np.float32(1) / np.sqrt(max(total(squares) * share - mean * mean, np.float32(0)) + np.float32(EPSILON))
        for j in range(0, width, LANES):
            store(
                out,
                (i, j),
                (load(x, (start + i, j)) - (mean + shift)) * scale * load(norm, (0, j)) + load(norm, (1, j)),
            )


@inlined
def byte_range(x: Array, i: int) -> tuple[float, float]:
    """How far a row goes below zero, and the step at which bytes cover it."""
    lows = highs = splat(0)
    for j in range(0, x.shape[1], LANES):
        lows, highs = minimum(lows, load(x, (i, j))), maximum(highs, load(x, (i, j)))
    depth = largest(0 - lows)
    return depth, (largest(highs) + depth) * np.float32(1 / 254) + np.float32(1e-15)


@helper
def _quantise(x: Array, start: int, count: int, out: Array, ranges: Array) -> None:
    """Rows as bytes, x = step * byte + low. Each row has its own range, so its batch-mates change nothing.

    Zero is exact: a gradient is mostly near it, and a rounding error that all its values shared would add up.
    """
    for i in range(count):
        depth, step = byte_range(x, start + i)
        ranges[i, 0], ranges[i, 1] = step, -np.ceil(depth / step) * step
    for i in range(count):
        gain, low = np.float32(1) / ranges[i, 0], ranges[i, 1]
        for j in range(0, x.shape[1], LANES):
            store(out, (i, j), (load(x, (start + i, j)) - low) * gain + 0.5)


@inlined
def _multiply(rows: Array, flip: bool, first: int, count: int, panels: Array, panel: int, sums: Array) -> None:
    """sums[:count] = rows[first : first + count] @ panels[panel], for at most a tile of rows, or if `flip` columns."""
    depth, zeros = panels.shape[1], zero_tile(panels)
    down, along = (1, BLOCK) if flip else (depth, 1)
    steps, start = depth // span(panels), panel * depth * PANEL
    if count < TILE // 2:
        for i in range(count):
            lone = (zeros[0],)
            for step in range(steps):
                k = step * span(panels)
                lone = accumulate(lone, rows, (first + i) * down + k * along, down, along, panels, start + k * PANEL)
            store(sums, (i, 0), lone[0])
        return
    for top in range(first, first + count, len(zeros)):
        tile = zeros
        ahead = start + depth * PANEL + top // len(zeros) * steps * LANES  # each fetches a part of the next panel
        for step in range(steps):
            prefetch(panels, ahead + step * LANES)
            k = step * span(panels)
            tile = accumulate(tile, rows, top * down + k * along, down, along, panels, start + k * PANEL)
        for i in range(len(tile)):
            store(sums, (top - first + i, 0), tile[i])


@inlined
def _fetch_tile(x: Array, row: int, column: int) -> None:
    for i in range(row, row + TILE):
        for j in range(0, PANEL, LANES):
            prefetch(x, i * x.shape[1] + column + j)


@inlined
def apply_panels(
    rows: Array,
    flip: bool,
    ranges: Array,
    count: int,
    panels: Array,
    columns: Array,
    floor: float,
    residual: Array,
    out: Array,
    start: int,
    sums: Array,
    spare: Array,
    coming: Array,
) -> None:
    """Multiply a block of prepared rows, and write it to `out` from row `start`.

    Memory would idle during the products, so they bring in what is `coming`, and the place of each result.
    """
    fetched, share = 0, (coming.size // (len(panels) * -(-count // TILE) * LANES) + 1) * LANES
    for panel in range(len(panels)):
        j, left = panel * PANEL, out.shape[1] - panel * PANEL
        for first in range(0, count, TILE):
            if len(out) > 2 * BLOCK:  # fewer rows are in the cache already
                _fetch_tile(out, start + first, j)
                if len(residual):
                    _fetch_tile(residual, start + first, j)
            for at in range(fetched, min(fetched + share, coming.size), LANES):
                prefetch(coming, at)
            fetched += share
            _multiply(rows, flip, first, min(TILE, count - first), panels, panel, sums)
            scale, weight_sum = load_panel(columns, (0, j)), load_panel(columns, (1, j))
            bias = load_panel(columns, (2, j))
            for i in range(first, min(first + TILE, count)):
                y = load_panel(sums, (i - first, 0)) * element(ranges, 2 * i) * scale
                y = maximum(y + (weight_sum * element(ranges, 2 * i + 1) + bias), floor)
                if left >= PANEL:
                    store(out, (start + i, j), y + load_panel(residual, (start + i, j)) if len(residual) else y)
                    continue
                store(spare, (0, 0), y)  # the last panel is wider than what is left of the row
                for lane in range(0, left, LANES):
                    part, place = load(spare, (0, lane)), (start + i, j + lane)
                    store(out, place, part + load(residual, place) if len(residual) else part)


@compiled
def project(x: Array, panels: Array, columns: Array, norm: Array, floor: float, residual: Array, out: Array) -> None:
    """out = max(norm(x) @ weights + bias, floor) + residual. An empty `norm` or `residual` is left out."""
    width, quantised = x.shape[1], panels.shape[1] != x.shape[1]
    most = min(BLOCK, -(-len(x) // TILE) * TILE)
    room = scratch(1, (2 * width + 2) * most + (TILE + 1) * PANEL, np.float32)  # one allocation: a lone row feels five
    sums, spare = carve(room, 0, TILE, PANEL, panels.dtype), carve(room, TILE * PANEL, 1, PANEL, np.float32)
    at = (TILE + 1) * PANEL
    rows, row_bytes = carve(room, at, most, panels.shape[1], panels.dtype), carve(room, at, most, width, np.uint8)
    floats = carve(room, at + quantised * most * width, most, width, np.float32)
    ranges = carve(room, at + 2 * most * width, most, 2, np.float32)
    for start in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - start)
        if len(norm):
            normalise(x, start, count, norm, floats)
        if quantised:
            _quantise(floats if len(norm) else x, 0 if len(norm) else start, count, row_bytes, ranges)
        else:
            for i in range(count):
                ranges[i, 0], ranges[i, 1] = 1, 0
                for j in range(0, 0 if len(norm) else width, LANES):
                    store(floats, (i, j), load(x, (start + i, j)))
        for i in range(count, -(-count // TILE) * TILE):  # junk in a tile's spare rows could be slow subnormals
            for j in range(rows.shape[1]):
                rows[i, j] = 0
        coming = x[start + BLOCK : start + 2 * BLOCK]
        apply_panels(rows, False, ranges, count, panels, columns, floor, residual, out, start, sums, spare, coming)
    hold(room)
