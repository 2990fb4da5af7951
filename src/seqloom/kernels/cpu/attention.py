"""Scaled dot-product attention over packed rows. `kernels.attention.attend` describes the arguments."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.simd import (
    LANES,
    element,
    exp,
    keep_first,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
    transpose_block,
)
from seqloom.kernels.cpu.target import compiled, helper


@helper
def _rounded(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@helper
def _softmax(scores: Array, row: int, visible: int, count: int) -> None:
    """Softmax over a row's first `visible` entries, and zeros from there to `count`."""
    peaks, sums = splat(-np.inf), splat(0)
    for j in range(0, visible, LANES):
        peaks = maximum(peaks, keep_first(load(scores, (row, j)), visible - j, -np.inf))
    peak = largest(peaks)
    for j in range(0, count, LANES):
        values = keep_first(exp(load(scores, (row, j)) - peak), visible - j, 0)
        store(scores, (row, j), values)
        sums += values
    share = np.float32(1) / total(sums)
    for j in range(0, visible, LANES):
        store(scores, (row, j), load(scores, (row, j)) * share)


@helper
def _product(a: Array, flip: bool, b: Array, out: Array, rows: int, depth: int, columns: int) -> None:
    """out = a @ b, or a.T @ b, eight rows at a time. Beyond `rows` and `columns` it leaves junk."""
    down, along = (1, a.shape[1]) if flip else (a.shape[1], 1)
    for i in range(0, rows, 8):
        for j in range(0, columns, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
            for k in range(depth):
                values, at = load(b, (k, j)), i * down + k * along
                s0 += values * element(a, at)
                s1 += values * element(a, at + down)
                s2 += values * element(a, at + 2 * down)
                s3 += values * element(a, at + 3 * down)
                s4 += values * element(a, at + 4 * down)
                s5 += values * element(a, at + 5 * down)
                s6 += values * element(a, at + 6 * down)
                s7 += values * element(a, at + 7 * down)
            store(out, (i, j), s0)
            store(out, (i + 1, j), s1)
            store(out, (i + 2, j), s2)
            store(out, (i + 3, j), s3)
            store(out, (i + 4, j), s4)
            store(out, (i + 5, j), s5)
            store(out, (i + 6, j), s6)
            store(out, (i + 7, j), s7)


@helper
def _gather(source: Array, rows: Array, count: int, column: int, scale: float, out: Array) -> None:
    for i in range(count):
        for j in range(0, out.shape[1], LANES):
            store(out, (i, j), load(source, (rows[i], column + j)) * scale)


@helper
def _scatter_add(source: Array, rows: Array, count: int, column: int, scale: float, out: Array) -> None:
    for i in range(count):
        for j in range(0, source.shape[1], LANES):
            store(out, (rows[i], column + j), load(out, (rows[i], column + j)) + load(source, (i, j)) * scale)


@helper
def _transpose(source: Array, count: int, out: Array) -> None:
    for i in range(0, count, LANES):
        for j in range(0, source.shape[1], LANES):
            transpose_block(source, i, j, out)


@compiled
def attend_many(
    queries: Array,
    pairs: Array,
    offsets: Array,
    rows: Array,
    counts: Array,
    heads: int,
    causal: bool,
    context: Array,
    query_grads: Array,
    pair_grads: Array,
) -> None:
    """Any number of queries a sequence, forward or backward, as small matrix products.

    With empty `query_grads`, add the result to `context`. Otherwise `context` is the result's gradient, and
    the inputs' gradients are added to the last two arrays. The weights are worked out again, not stored.
    """
    width = context.shape[1]
    size, keys_at = width // heads, pairs.shape[1] - 2 * width
    scale, most, widest = 1 / np.sqrt(size), 0, _rounded(rows.shape[1])
    for h in range(len(counts)):
        most = max(most, _rounded(offsets[h + 1] - offsets[h]))
    tall = np.zeros((5 * max(most, widest), size), np.float32).reshape(5, -1, size)
    query, key, value, upstream, result = tall[0], tall[1], tall[2], tall[3], tall[4]
    flipped = np.zeros((size, widest), np.float32)
    weights, slopes = np.zeros((most, widest), np.float32), np.zeros((most, widest), np.float32)
    own = np.empty(most, np.int64)
    for h in range(len(counts)):
        asked, count, seen = offsets[h + 1] - offsets[h], counts[h], rows[h]
        for i in range(asked):
            own[i] = offsets[h] + i
        for column in range(0, width, size):
            _gather(queries, own, asked, column, scale, query)
            _gather(pairs, seen, count, keys_at + column, 1.0, key)
            _gather(pairs, seen, count, keys_at + width + column, 1.0, value)
            _transpose(key, count, flipped)
            _product(query, False, flipped, weights, asked, size, count)
            for i in range(asked):
                _softmax(weights, i, count - asked + i + 1 if causal else count, count)
            if len(query_grads) == 0:
                _product(weights, False, value, result, asked, count, size)
                _scatter_add(result, own, asked, column, 1.0, context)
                continue
            _gather(context, own, asked, column, 1.0, upstream)
            _product(weights, True, upstream, result, count, asked, size)
            _scatter_add(result, seen, count, keys_at + width + column, 1.0, pair_grads)
            _transpose(value, count, flipped)
            _product(upstream, False, flipped, slopes, asked, size, count)
            for i in range(asked):  # back through the softmax
                sums = splat(0)
                for j in range(0, count, LANES):
                    sums += keep_first(load(weights, (i, j)) * load(slopes, (i, j)), count - j, 0)
                mean = total(sums)
                for j in range(0, count, LANES):
                    store(slopes, (i, j), load(weights, (i, j)) * (load(slopes, (i, j)) - mean))
            _product(slopes, False, key, result, asked, count, size)
            _scatter_add(result, own, asked, column, scale, query_grads)
            _product(slopes, True, query, result, count, asked, size)
            _scatter_add(result, seen, count, keys_at + column, 1.0, pair_grads)


@compiled
def attend_one(queries: Array, pairs: Array, rows: Array, counts: Array, heads: int, context: Array) -> None:
    """One query a sequence, as in decoding: keys and values are read where they lie."""
    width = context.shape[1]
    size, keys_at = width // heads, pairs.shape[1] - 2 * width
    scale = np.float32(1 / np.sqrt(size))
    weights = np.zeros((heads, _rounded(rows.shape[1])), np.float32)
    for h in range(len(counts)):
        count = counts[h]
        for head in range(heads):
            for i in range(0, count, 2):  # two keys at a time, to keep both adders busy
                first, second = rows[h, i], rows[h, min(i + 1, count - 1)]
                s0 = s1 = splat(0)
                for j in range(head * size, (head + 1) * size, LANES):
                    query = load(queries, (h, j))
                    s0 += query * load(pairs, (first, keys_at + j))
                    s1 += query * load(pairs, (second, keys_at + j))
                weights[head, i], weights[head, i + 1] = total(s0) * scale, total(s1) * scale
        for head in range(heads):
            _softmax(weights, head, count, count)
        for head in range(heads):
            for j in range(head * size, (head + 1) * size, LANES):
                sums = splat(0)
                for i in range(count):
                    sums += load(pairs, (rows[h, i], keys_at + width + j)) * weights[head, i]
                store(context, (h, j), sums)
