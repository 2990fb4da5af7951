"""What is asked of an output layer's softmax: the loss with its gradient, the best few entries, or all."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.linear import byte_range, project
from seqloom.kernels.cpu.memory import scratch
from seqloom.kernels.cpu.selection import offer
from seqloom.kernels.cpu.simd import (
    LANES,
    ROUNDER,
    count_above,
    element,
    exp,
    keep_first,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)
from seqloom.kernels.cpu.target import compiled, helper

ROWS_AT_ONCE = 24  # their logits should still be in the cache when they are read back


@helper
def _snap(x: Array, i: int) -> None:
    """Move a row to the values that int8 has for it.

    Most lie so near zero that plain rounding would lose them all, though their sum matters. So the running sum is
    rounded: a small value becomes a whole step about as often as its size deserves.
    """
    _, step = byte_range(x, i)
    gain, before = np.float32(1) / step, splat(ROUNDER)
    sums = splat(i * 0.618034 % 1 - 0.5)  # rows start at different phases, so that no column is favoured
    for j in range(0, x.shape[1], LANES):
        sums += load(x, (i, j)) * gain
        rounded = sums + ROUNDER
        store(x, (i, j), (rounded - before) * step)
        before = rounded


@compiled
def cross_entropy(
    logits: Array, size: int, labels: Array, weights: Array, smoothing: float, int8: bool, losses: Array, grads: Array
) -> None:
    """Write each row's smoothed and weighted loss, and its logits' gradient, which may replace them.

    The first `size` columns are real; the rest only round the width up to whole vectors.
    """
    width = logits.shape[1]
    row = scratch(1, width, np.float32)
    for i in range(len(logits)):
        label, peaks, sums = labels[i], splat(-np.inf), splat(0)
        for j in range(0, width, LANES):
            values = load(logits, (i, j))
            store(row, (0, j), values)
            peaks = maximum(peaks, keep_first(values, size - j, -np.inf))
            sums += keep_first(values, size - j, 0)
        expected = (1 - smoothing) * row[0, label] + smoothing * total(sums) / size
        peak, sums = largest(peaks), splat(0)
        for j in range(0, width, LANES):
            values = keep_first(exp(load(row, (0, j)) - peak), size - j, 0)
            store(row, (0, j), values)
            sums += values
        mass, weight = total(sums), weights[i]
        losses[i] = weight * (peak + np.log(mass) - expected)
        row[0, label] -= (1 - smoothing) * mass
        for j in range(0, width, LANES):
            gradient = load(row, (0, j)) * (weight / mass) - weight * smoothing / size
            store(grads, (i, j), keep_first(gradient, size - j, 0))
        if int8:
            _snap(grads, i)


@helper
def _best_of_row(logits: Array, i: int, first: int, lanes: Array, scores: Array, ids: Array, row: int) -> None:
    width, k = logits.shape[1], scores.shape[1]
    opening = load(logits, (i, 0))
    peaks = keep_first(splat(-np.inf), first, opening)
    for j in range(LANES, width, LANES):
        peaks = maximum(peaks, load(logits, (i, j)))
    # The k-th greatest of the lanes' maxima is a bar that the best k all reach, and few others do.
    bar = np.float32(np.inf if k <= LANES else -np.inf)
    store(lanes, (0, 0), peaks)
    for lane in range(LANES if k <= LANES else 0):
        value = element(lanes, lane)
        bar = min(bar, value if count_above(peaks, value) < k else bar)
    for slot in range(k):
        scores[row, slot], ids[row, slot] = -np.inf, first + slot
    peak, sums = largest(maximum(peaks, opening)), splat(0)
    for j in range(0, width, LANES):
        values = load(logits, (i, j))
        sums += exp(values - peak)
        if count_above(splat(bar), values) < LANES:
            for token in range(max(j, first), j + LANES):
                value = element(logits, i * width + token)
                if value >= bar:
                    offer(value, token, scores, ids, row)
                    bar = max(bar, scores[row, k - 1])
    normaliser = peak + np.log(total(sums))
    for slot in range(k):
        scores[row, slot] -= normaliser


@compiled
def top_k(x: Array, panels: Array, columns: Array, size: int, first: int, k: int) -> tuple[Array, Array]:
    """The `k` best log-probabilities of softmax(x @ weights) among ids `first` to `size`, falling, and their ids."""
    scores, ids = np.empty((len(x), k), np.float32), np.empty((len(x), k), np.int64)
    width = -(-size // LANES) * LANES
    logits, lanes = scratch(min(ROWS_AT_ONCE, len(x)), width, np.float32), scratch(1, LANES, np.float32)
    for start in range(0, len(x), ROWS_AT_ONCE):
        block = x[start : start + ROWS_AT_ONCE]
        project(block, panels, columns, lanes[:0], -np.inf, lanes[:0], logits)
        for i in range(len(block)):
            for j in range(size, width):
                logits[i, j] = -np.inf
            _best_of_row(logits, i, first, lanes, scores, ids, start + i)
    return scores, ids


@compiled
def log_softmax(x: Array, panels: Array, columns: Array, size: int, out: Array) -> None:
    """Rows of `size` log-probabilities, end to end in the one row of `out`, which has a vector to spare."""
    width = -(-size // LANES) * LANES
    logits = scratch(min(ROWS_AT_ONCE, len(x)), width, np.float32)
    for start in range(0, len(x), ROWS_AT_ONCE):
        block = x[start : start + ROWS_AT_ONCE]
        project(block, panels, columns, logits[:0], -np.inf, logits[:0], logits)
        for i in range(len(block)):
            peaks, sums = splat(-np.inf), splat(0)
            for j in range(size, width):
                logits[i, j] = -np.inf
            for j in range(0, width, LANES):
                peaks = maximum(peaks, load(logits, (i, j)))
            peak = largest(peaks)
            for j in range(0, width, LANES):
                sums += exp(load(logits, (i, j)) - peak)
            normaliser = peak + np.log(total(sums))
            for j in range(0, width, LANES):  # what spills into the next row is overwritten by it
                store(out, (0, (start + i) * size + j), load(logits, (i, j)) - normaliser)
