"""Rotary positions."""

from numpy import ndarray as Array

from seqloom.kernels.cpu.simd import LANES, load, store, swap_pairs
from seqloom.kernels.cpu.target import compiled


@compiled
def turn(x: Array, positions: Array, tables: Array, direction: float, out: Array) -> None:
    """Copy `x` to `out`, which may be `x`, with the first two thirds of each row turned forwards or back."""
    size, turned = tables.shape[2], x.shape[1] // 3 * 2
    copy = x.ctypes.data != out.ctypes.data
    for i in range(len(x)):
        for j in range(0, size, LANES):
            cos, sin = load(tables, (1, positions[i], j)), load(tables, (2, positions[i], j)) * direction
            for column in range(j, turned, size):
                values = load(x, (i, column))
                store(out, (i, column), values * cos + swap_pairs(values) * sin)
        for column in range(turned, x.shape[1] if copy else 0, LANES):
            store(out, (i, column), load(x, (i, column)))
