"""Laying columns out for the int8 product, quickly enough to do it at every step of training."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.dots import SPAN, TILE, WEIGHT_LIMIT
from seqloom.kernels.cpu.linear import BLOCK, apply_panels
from seqloom.kernels.cpu.memory import scratch
from seqloom.kernels.cpu.simd import (
    LANES,
    PANEL,
    ROUNDER,
    load,
    low_bytes,
    maximum,
    minimum,
    splat,
    store,
    transpose_block,
)
from seqloom.kernels.cpu.target import compiled, helper, inner

DEEPEST = 512  # rows of a weight's gradient that share their scales, and that the cache holds for a second pass


@compiled
def transpose(x: Array) -> Array:
    """For sides that are multiples of `LANES`."""
    out = scratch(x.shape[1], x.shape[0], np.float32)
    for i in range(0, x.shape[0], LANES):
        for j in range(0, x.shape[1], LANES):
            transpose_block(x, i, j, out)
    return out


@helper
def _extremes(x: Array, ends: Array) -> None:
    """Each column's least and greatest value, or zero if that is beyond them, in the first two rows of `ends`."""
    for j in range(0, x.shape[1], LANES):
        store(ends, (0, j), splat(0))
        store(ends, (1, j), splat(0))
    for i in range(0, len(x), 4):
        for j in range(0, x.shape[1], LANES):
            a, b, c, d = load(x, (i, j)), load(x, (i + 1, j)), load(x, (i + 2, j)), load(x, (i + 3, j))
            store(ends, (0, j), minimum(load(ends, (0, j)), minimum(minimum(a, b), minimum(c, d))))
            store(ends, (1, j), maximum(load(ends, (1, j)), maximum(maximum(a, b), maximum(c, d))))


@helper
def _extreme_sums(x: Array, ends: Array) -> None:
    """As `_extremes`, for the sums of negative and of positive values among those that share 16 bits in a product."""
    for j in range(0, x.shape[1], LANES):
        store(ends, (0, j), splat(0))
        store(ends, (1, j), splat(0))
    for top in range(0, len(x), 4 * SPAN):
        for first in (top, top + 2):
            for j in range(0, x.shape[1], LANES):
                sums = gains = splat(0)
                for k in range(SPAN):
                    a, b = load(x, (first + 4 * k, j)), load(x, (first + 4 * k + 1, j))
                    sums, gains = sums + (a + b), gains + (maximum(a, 0) + maximum(b, 0))
                store(ends, (0, j), minimum(load(ends, (0, j)), sums - gains))
                store(ends, (1, j), maximum(load(ends, (1, j)), gains))


@helper
def _to_bytes(x: Array, scales: Array, panels: Array) -> None:
    """Round x * scales[0] + scales[1] into `panels` of any width. The columns' sums go to scales[2]."""
    wide = panels.shape[2]
    for j in range(0, x.shape[1], LANES):
        store(scales, (2, j), splat(0))
    for k in range(len(x) // 4):
        for panel in range(len(panels)):
            for j in range(panel * wide, min(panel * wide + wide, x.shape[1]), LANES):
                gain, zero = load(scales, (0, j)), load(scales, (1, j)) + ROUNDER
                a, b = load(x, (4 * k, j)) * gain + zero, load(x, (4 * k + 1, j)) * gain + zero
                c, d = load(x, (4 * k + 2, j)) * gain + zero, load(x, (4 * k + 3, j)) * gain + zero
                store(panels, (panel, k, j - panel * wide), low_bytes(a, b, c, d))
                store(scales, (2, j), load(scales, (2, j)) + ((a - zero) + (b - zero)) + ((c - zero) + (d - zero)))
        for j in range(x.shape[1], len(panels) * wide, LANES):
            store(panels, (len(panels) - 1, k, j % wide), splat(0))


@inner
def _room(x: Array, wide: int) -> tuple[Array, Array]:
    count, depth = -(-x.shape[1] // wide), len(x) // 4
    return scratch(count * depth, wide, np.int32).reshape(count, depth, wide), scratch(3, x.shape[1], np.float32)


@compiled
def quantise_columns(x: Array) -> tuple[Array, Array]:
    """The panels and columns that `cpu.linear` describes, for x [depth, outputs], with a bias of zero."""
    panels, scales = _room(x, PANEL)
    columns = np.zeros((3, len(panels) * PANEL), np.float32)
    if SPAN > 1:
        _extreme_sums(x, scales)
    else:
        _extremes(x, scales)
    for j in range(0, x.shape[1], LANES):
        step = maximum(maximum(0 - load(scales, (0, j)), load(scales, (1, j))), 1e-15) * (1 / WEIGHT_LIMIT)
        store(columns, (0, j), step)
        store(scales, (0, j), 1 / step)
        store(scales, (1, j), splat(0))
    _to_bytes(x, scales, panels)
    for j in range(0, x.shape[1], LANES):
        store(columns, (1, j), load(scales, (2, j)) * load(columns, (0, j)))
    return panels, columns


@inner
def _as_rows(x: Array) -> tuple[Array, Array]:
    """The columns of `x` as the product's rows, a `BLOCK` at a time, and each one's step and lowest value."""
    (blocks, scales), ranges = _room(x, BLOCK), np.empty((x.shape[1], 2), np.float32)
    _extremes(x, scales)
    for j in range(x.shape[1]):
        step = (scales[1, j] - scales[0, j]) * np.float32(1 / 253) + np.float32(1e-15)
        scales[0, j], scales[1, j] = 1 / step, np.ceil(-scales[0, j] / step)
        ranges[j, 0], ranges[j, 1] = step, -scales[1, j] * step
    _to_bytes(x, scales, blocks)
    return blocks, ranges


@compiled
def column_products(left: Array, right: Array, out: Array) -> None:
    """out = left.T @ right, in int8, for a multiple of `LANES` rows. Neither side is ever transposed."""
    sums, spare = scratch(TILE, PANEL, np.int32), scratch(1, PANEL, np.float32)
    for top in range(0, len(left), DEEPEST):
        blocks, ranges = _as_rows(left[top : top + DEEPEST])
        panels, columns = quantise_columns(right[top : top + DEEPEST])
        earlier = out if top else out[:0]
        for block in range(len(blocks)):
            start = block * BLOCK
            side, share = (left, right)[block % 2], DEEPEST // -(-len(blocks) // 2) + 1
            coming = side[top + DEEPEST + block // 2 * share :][:share]
            count, own = min(BLOCK, len(out) - start), ranges[start:]
            apply_panels(
                blocks[block], True, own, count, panels, columns, -np.inf, earlier, out, start, sums, spare, coming
            )
