"""Replaying the kernel calls that `kernels.tracing` has recorded.

A program has a row for each call: the `Op`; a number; the result's and two inputs' registers, each as its first
column and its width; and three constant arrays, each as its address and first two sizes. A few sequences at a time go
through the whole program, so that the registers stay in the cache.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numba import carray
from numpy import ndarray as Array

from seqloom.kernels.cpu.attention import attend_many, attend_one
from seqloom.kernels.cpu.linear import BLOCK, normalise, project
from seqloom.kernels.cpu.memory import carve, pointer, scratch
from seqloom.kernels.cpu.positions import turn
from seqloom.kernels.cpu.simd import LANES, PANEL, load, store
from seqloom.kernels.cpu.target import compiled, helper, inner


class Op(IntEnum):
    LOOK_UP, SINUSOIDS, ADD, NORM, PROJECT, TURN, KEEP, ATTEND_SELF, ATTEND_PAST, ATTEND_SOURCE, GIVE = range(11)


@inner
def _constant(call: Array, which: int) -> Array:
    return carray(pointer(call[8 + 3 * which]), (call[9 + 3 * which], call[10 + 3 * which]), np.float32)


@inner
def _register(registers: Array, call: Array, which: int, count: int) -> Array:
    column, width = call[2 + 2 * which], call[3 + 2 * which]
    return carve(registers, column * registers.shape[1], count if width else 0, width, np.float32)


@inner
def _earlier(x: Array, rows: int) -> Array:
    return carve(x, -rows * x.shape[1], rows + len(x), x.shape[1], np.float32)


@helper
def _copy(source: Array, row: int, out: Array, place: int) -> None:
    """As many of a row's last columns as `out` has."""
    for j in range(0, out.shape[1], LANES):
        store(out, (place, j), load(source, (row, source.shape[1] - out.shape[1] + j)))


@compiled
def replay(
    program: Array,
    columns: int,
    like: Array,
    vectors: tuple[int, ...],
    waves: Array,
    turns: Array,
    ids: Array,
    offsets: Array,
    parents: Array,
    past: Array,
    stores: Array,
    used: int,
    source_rows: Array,
    source_counts: Array,
    sources: Array,
    width: int,
) -> tuple[Any, ...]:
    """Feed `ids` to sequences that continue these `parents`. `offsets` part them; with none, each gets one.

    The parents have rows [H, T] of their `past` in the `stores`, which are full up to `used`, and rows in `sources`.
    Return the result, `width` wide, and the three lists of rows and counts for the new sequences. The weights are
    `like` the given panels, `vectors` is as in `attend_one`, and `waves` and `turns` are the tables of positions.
    """
    count, done = len(parents), past.shape[1]
    longer, rows = np.empty((count, done + 1), np.int64), np.empty((count, source_rows.shape[1]), np.int64)
    counts, lengths = np.empty(count, np.int64), np.empty(count, np.int64)
    positions, starts, tallest = np.empty(len(ids), np.int64), np.empty(count + 1, np.int64), min(BLOCK, len(ids))
    for h in range(count + 1):
        starts[h] = offsets[h] if len(offsets) else h
    for h in range(count):
        for t in range(done):
            longer[h, t] = past[parents[h], t]
        for s in range(rows.shape[1]):
            rows[h, s] = source_rows[parents[h], s]
        longer[h, done], counts[h], lengths[h] = used + h, source_counts[parents[h]], done + 1
        for i in range(starts[h], starts[h + 1]):
            positions[i] = done + i - starts[h]
        tallest = max(tallest, starts[h + 1] - starts[h])
    result, registers = np.empty((len(ids), width), np.float32), scratch(columns, tallest, np.float32)
    first = 0
    while first < count:
        last, top = first + 1, starts[first]
        while last < count and starts[last + 1] - top <= tallest:
            last += 1
        size = starts[last] - top
        for call in program:
            op, number = call[0], call[1]
            out, x = _register(registers, call, 0, size), _register(registers, call, 1, size)
            other, constant = _register(registers, call, 2, size), _constant(call, 0)
            if op == Op.PROJECT:
                panels = carray(pointer(call[8]), (call[9], call[10], PANEL), like.dtype)
                project(x, panels, _constant(call, 1), _constant(call, 2), 0.0 if number else -np.inf, other, out)
            elif op == Op.ATTEND_PAST:
                attend_one(x, stores[number], longer[first:last], lengths[first:last], vectors, out)
            elif op == Op.ATTEND_SOURCE:
                attend_one(x, sources[number], rows[first:last], counts[first:last], vectors, out)
            elif op == Op.ATTEND_SELF:  # rows are numbered over the whole batch, so the registers start `top` earlier
                x, out = _earlier(x, top), _earlier(out, top)
                view, heads = (rows[first:last], counts[first:last]), out.shape[1] // (len(vectors) * LANES)
                attend_many(x, x, starts[first : last + 1], *view, heads, np.bool_(False), out, out[:0], out[:0])
            elif op == Op.TURN:
                turn(out, positions[top:], turns, 1.0, out)
            elif op == Op.NORM:
                normalise(x, 0, size, constant, out)
            else:
                for i in range(size):
                    if op == Op.LOOK_UP:
                        _copy(constant, ids[top + i], out, i)
                    elif op == Op.SINUSOIDS:
                        _copy(waves[0], positions[top + i], out, i)
                    elif op == Op.KEEP:
                        _copy(out, i, stores[number], used + top + i)
                    elif op == Op.GIVE:
                        _copy(out, i, result, top + i)
                    else:
                        for j in range(0, out.shape[1], LANES):
                            store(out, (i, j), load(x, (i, j)) + load(other, (i, j)) * constant[0, 0])
        first = last
    return result, longer, rows, counts
