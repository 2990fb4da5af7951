"""Laying a matrix out for the int8 product, quickly enough to do it at every step of training."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.memory import scratch
from seqloom.kernels.cpu.simd import (
    LANES,
    PANEL,
    ROUNDER,
    WEIGHT_LIMIT,
    load,
    low_bytes,
    maximum,
    splat,
    store,
    transpose_block,
)
from seqloom.kernels.cpu.target import compiled


@compiled
def transpose(x: Array) -> Array:
    """For sides that are multiples of `LANES`."""
    out = scratch(x.shape[1], x.shape[0], np.float32)
    for i in range(0, x.shape[0], LANES):
        for j in range(0, x.shape[1], LANES):
            transpose_block(x, i, j, out)
    return out


@compiled
def quantise_columns(x: Array) -> tuple[Array, Array]:
    """The panels and columns that `cpu.linear` describes, for x [depth, outputs], with a bias of zero."""
    depth, width = x.shape
    count = -(-width // PANEL)
    panels = scratch(count * depth // 4, PANEL, np.int32).reshape(count, depth // 4, PANEL)
    columns, gains = np.zeros((3, count * PANEL), np.float32), scratch(1, width, np.float32)
    for i in range(0, depth, 2):
        for j in range(0, width, LANES):
            a, b = load(x, (i, j)), load(x, (i + 1, j))
            store(columns, (0, j), maximum(load(columns, (0, j)), maximum(maximum(a, b), maximum(0 - a, 0 - b))))
    for j in range(0, width, LANES):
        store(columns, (0, j), maximum(load(columns, (0, j)), 1e-15) * (1 / WEIGHT_LIMIT))
        store(gains, (0, j), 1 / load(columns, (0, j)))
    for k in range(depth // 4):
        for j in range(0, width, LANES):
            gain = load(gains, (0, j))
            a, b = load(x, (4 * k, j)) * gain + ROUNDER, load(x, (4 * k + 1, j)) * gain + ROUNDER
            c, d = load(x, (4 * k + 2, j)) * gain + ROUNDER, load(x, (4 * k + 3, j)) * gain + ROUNDER
            store(panels, (j // PANEL, k, j % PANEL), low_bytes(a, b, c, d))
            store(
                columns, (1, j), load(columns, (1, j)) + (a - ROUNDER + (b - ROUNDER)) + (c - ROUNDER + (d - ROUNDER))
            )
        for j in range(width, count * PANEL, LANES):
            store(panels, (count - 1, k, j % PANEL), splat(0))
    for j in range(0, width, LANES):
        store(columns, (1, j), load(columns, (1, j)) * load(columns, (0, j)))
    return panels, columns
