"""Scaled dot-product attention over packed rows. `kernels.attention.attend` describes the arguments."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.memory import prefetch, scratch
from seqloom.kernels.cpu.simd import (
    LANES,
    element,
    exp,
    keep_first,
    largest,
    load,
    maximum,
    row_totals,
    splat,
    store,
    total,
    transpose_block,
)
from seqloom.kernels.cpu.target import FEATURES, compiled, helper, inlined

TOGETHER = 8 if "avx512f" in FEATURES else 4  # rows of sums that the registers hold


@inlined
def _rounded(count: int) -> int:
    """Room for `count` values in whole vectors, two at least."""
    return max(2, (count + LANES - 1) // LANES) * LANES


@inlined
def _softmax(scores: Array, row: int, visible: int, count: int) -> None:
    """Softmax over a row's first `visible` entries, and zeros from there to `count`."""
    if count <= LANES:  # most sentences take this or the next: the loops below would cost more than their work
        low = keep_first(load(scores, (row, 0)), visible, -np.inf)
        low = keep_first(exp(low - largest(low)), visible, 0)
        store(scores, (row, 0), low * (np.float32(1) / total(low)))
        return
    if count <= 2 * LANES:
        low = keep_first(load(scores, (row, 0)), visible, -np.inf)
        high = keep_first(load(scores, (row, LANES)), visible - LANES, -np.inf)
        peak = largest(maximum(low, high))
        low, high = keep_first(exp(low - peak), visible, 0), keep_first(exp(high - peak), visible - LANES, 0)
        share = np.float32(1) / total(low + high)
        store(scores, (row, 0), low * share)
        store(scores, (row, LANES), high * share)
        return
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
    """out = a @ b, or a.T @ b, several rows at a time. Beyond `rows` and `columns` it leaves junk."""
    down, along = (1, a.shape[1]) if flip else (a.shape[1], 1)
    for i in range(0, rows, TOGETHER):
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
            if TOGETHER == 8:  # otherwise the compiler drops these sums
                store(out, (i + 4, j), s4)
                store(out, (i + 5, j), s5)
                store(out, (i + 6, j), s6)
                store(out, (i + 7, j), s7)


@inlined
def _fetch_next_head(x: Array, row: int, count: int, column: int, width: int, size: int) -> None:
    """After a row's last head comes the first head of the next sequence, about `count` rows on."""
    ahead = size if (column + size) % width else count * x.shape[1] + size - width
    for j in range(0, size, LANES):
        prefetch(x, row * x.shape[1] + column + ahead + j)


@helper
def _gather(source: Array, rows: Array, count: int, column: int, width: int, scale: float, out: Array) -> None:
    for i in range(count):
        _fetch_next_head(source, rows[i], count, column, width, out.shape[1])
        for j in range(0, out.shape[1], LANES):
            store(out, (i, j), load(source, (rows[i], column + j)) * scale)


@helper
def _scatter(source: Array, rows: Array, count: int, column: int, width: int, add: bool, out: Array) -> None:
    for i in range(count):
        _fetch_next_head(out, rows[i], count, column, width, source.shape[1])
        for j in range(0, source.shape[1], LANES):
            values, at = load(source, (i, j)), (rows[i], column + j)
            store(out, at, values + load(out, at) if add else values)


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

    With empty `query_grads`, write the result to `context`. Otherwise `context` is the result's gradient, and the
    inputs' gradients go to the last two arrays. Unless those are one, sequences may share pairs, and add to theirs.
    The weights are worked out again, not stored.
    """
    width = context.shape[1]
    size, keys_at = width // heads, pairs.shape[1] - 2 * width
    root, most, widest = size**-0.25, 0, _rounded(rows.shape[1])
    for h in range(len(counts)):
        most = max(most, _rounded(offsets[h + 1] - offsets[h]))
    tallest = max(most, widest)
    tall, wide = scratch(5 * tallest, size, np.float32), scratch(size + 2 * most, widest, np.float32)
    tall.fill(0)
    wide.fill(0)
    query, key, value = tall[:tallest], tall[tallest : 2 * tallest], tall[2 * tallest : 3 * tallest]
    upstream, result = tall[3 * tallest : 4 * tallest], tall[4 * tallest :]
    flipped, weights, slopes = wide[:size], wide[size : size + most], wide[size + most :]
    own, never, shared = np.empty(most, np.int64), np.bool_(False), query_grads.ctypes.data != pair_grads.ctypes.data
    for h in range(len(counts)):
        asked, count, seen = offsets[h + 1] - offsets[h], counts[h], rows[h]
        for i in range(asked):
            own[i] = offsets[h] + i
        for column in range(0, width, size):
            _gather(queries, own, asked, column, width, root, query)
            _gather(pairs, seen, count, keys_at + column, width, root, key)
            _gather(pairs, seen, count, keys_at + width + column, width, 1.0, value)
            _transpose(key, count, flipped)
            _product(query, False, flipped, weights, asked, size, count)
            for i in range(asked):
                _softmax(weights, i, count - asked + i + 1 if causal else count, count)
            if len(query_grads) == 0:
                _product(weights, False, value, result, asked, count, size)
                _scatter(result, own, asked, column, width, never, context)
                continue
            _gather(context, own, asked, column, width, 1.0, upstream)
            _product(weights, True, upstream, result, count, asked, size)
            _scatter(result, seen, count, keys_at + width + column, width, shared, pair_grads)
            _transpose(value, count, flipped)
            _product(upstream, False, flipped, slopes, asked, size, count)
            for i in range(asked):  # back through the softmax
                sums = splat(0)
                for j in range(0, count, LANES):
                    sums += keep_first(load(weights, (i, j)) * load(slopes, (i, j)), count - j, 0)
                mean = total(sums)
                for j in range(0, count, LANES):
                    store(slopes, (i, j), load(weights, (i, j)) * (load(slopes, (i, j)) - mean) * root)
            _product(slopes, False, key, result, asked, count, size)
            _scatter(result, own, asked, column, width, never, query_grads)
            _product(slopes, True, query, result, count, asked, size)
            _scatter(result, seen, count, keys_at + column, width, shared, pair_grads)


@inlined
def _four(rows: Array, h: int, first: int, count: int) -> tuple[int, int, int, int]:
    """Four of a sequence's rows. Past its end, the last one stands in."""
    start, last = h * rows.shape[1] + first, h * rows.shape[1] + count - 1
    return (
        element(rows, start),
        element(rows, min(start + 1, last)),
        element(rows, min(start + 2, last)),
        element(rows, min(start + 3, last)),
    )


@compiled
def attend_one(
    queries: Array, pairs: Array, rows: Array, counts: Array, vectors: tuple[int, ...], context: Array
) -> None:
    """One query a sequence, as in decoding: keys and values are read where they lie, four rows at a time.

    `vectors` has an item for each vector in a head. A tuple's length is part of its type, so the short loops
    over a head are compiled for their exact length.
    """
    width, size = context.shape[1], len(vectors) * LANES
    heads, keys_at, values_at = width // size, pairs.shape[1] - 2 * width, pairs.shape[1] - width
    weights, partial = scratch(heads, _rounded(rows.shape[1]), np.float32), scratch(heads * LANES, LANES, np.float32)
    result, scale = scratch(1, width, np.float32), 1 / np.sqrt(size)
    partial.fill(0)
    for h in range(len(counts)):
        count, following = counts[h], min(h + 1, len(counts) - 1)
        for block in range(0, count, LANES):
            for i in range(0, min(LANES, count - block), 4):
                r0, r1, r2, r3 = _four(rows, h, block + i, count)
                for head in range(heads):
                    s0 = s1 = s2 = s3 = splat(0)
                    for vector in range(len(vectors)):
                        j = head * size + vector * LANES
                        query = load(queries, (h, j))
                        for row in (r0, r1, r2, r3):
                            prefetch(pairs, row * pairs.shape[1] + values_at + j)
                        s0 += query * load(pairs, (r0, keys_at + j))
                        s1 += query * load(pairs, (r1, keys_at + j))
                        s2 += query * load(pairs, (r2, keys_at + j))
                        s3 += query * load(pairs, (r3, keys_at + j))
                    store(partial, (head * LANES + i, 0), s0)
                    store(partial, (head * LANES + i + 1, 0), s1)
                    store(partial, (head * LANES + i + 2, 0), s2)
                    store(partial, (head * LANES + i + 3, 0), s3)
            for head in range(heads):
                store(weights, (head, block), row_totals(partial, head * LANES) * scale)
        for head in range(heads):
            _softmax(weights, head, count, count)
        for j in range(0, width, LANES):
            store(result, (0, j), splat(0))
        for i in range(0, count, 4):
            r0, r1, r2, r3 = _four(rows, h, i, count)
            coming = _four(rows, following, min(i, counts[following] - 1), counts[following])
            for head in range(heads):
                at = head * weights.shape[1] + i
                w0, w1 = element(weights, at), element(weights, at + 1)
                w2, w3 = element(weights, at + 2), element(weights, at + 3)
                for vector in range(len(vectors)):
                    j = head * size + vector * LANES
                    column = values_at + j
                    for row in coming:
                        prefetch(pairs, row * pairs.shape[1] + keys_at + j)
                    sums = load(result, (0, j)) + load(pairs, (r0, column)) * w0 + load(pairs, (r1, column)) * w1
                    store(result, (0, j), sums + load(pairs, (r2, column)) * w2 + load(pairs, (r3, column)) * w3)
        for j in range(0, width, LANES):
            store(context, (h, j), load(result, (0, j)))
