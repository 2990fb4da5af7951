"""What is asked of an output layer's softmax: the loss with its gradient, and the best few entries."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.linear import project
from seqloom.kernels.cpu.simd import LANES, any_above, exp, keep_first, largest, load, maximum, splat, store, total
from seqloom.kernels.cpu.target import compiled

ROWS_AT_ONCE = 24  # their logits should still be in the cache when they are read back


@compiled
def cross_entropy(logits: Array, size: int, labels: Array, smoothing: float, losses: Array) -> None:
    """Write each row's smoothed loss, and replace its logits by their gradient. Label 0 counts for nothing.

    The first `size` columns are real; the rest only round the width up to whole vectors.
    """
    width = logits.shape[1]
    scratch = np.empty((1, width), np.float32)
    for i in range(len(logits)):
        label, peaks, sums = labels[i], splat(-np.inf), splat(0)
        for j in range(0, width, LANES):
            values = load(logits, (i, j))
            store(scratch, (0, j), values)
            peaks = maximum(peaks, keep_first(values, size - j, -np.inf))
            sums += keep_first(values, size - j, 0)
        expected = (1 - smoothing) * scratch[0, label] + smoothing * total(sums) / size
        peak, sums = largest(peaks), splat(0)
        for j in range(0, width, LANES):
            values = keep_first(exp(load(scratch, (0, j)) - peak), size - j, 0)
            store(scratch, (0, j), values)
            sums += values
        mass, weight = total(sums), 1.0 if label else 0.0
        losses[i] = weight * (peak + np.log(mass) - expected)
        scratch[0, label] -= (1 - smoothing) * mass
        for j in range(0, width, LANES):
            gradient = load(scratch, (0, j)) * (weight / mass) - weight * smoothing / size
            store(logits, (i, j), keep_first(gradient, size - j, 0))


@compiled
def top_k(x: Array, panels: Array, columns: Array, size: int, first: int, scores: Array, ids: Array) -> None:
    """The best log-probabilities of softmax(x @ weights) among ids `first` to `size`, in falling order."""
    k, width = scores.shape[1], -(-size // LANES) * LANES
    logits, nothing = np.empty((ROWS_AT_ONCE, width), np.float32), np.empty((0, 0), np.float32)
    for start in range(0, len(x), ROWS_AT_ONCE):
        block = x[start : start + ROWS_AT_ONCE]
        project(block, panels, columns, nothing, -np.inf, nothing, logits)
        for i in range(len(block)):
            row = start + i
            for j in range(size, width):
                logits[i, j] = -np.inf
            for slot in range(k):
                scores[row, slot], ids[row, slot] = -np.inf, first + slot
            peaks, bar = splat(-np.inf), np.float32(-np.inf)
            for j in range(0, width, LANES):
                values = load(logits, (i, j))
                peaks = maximum(peaks, values)
                if any_above(values, bar):
                    for token in range(max(j, first), j + LANES):
                        value, slot = logits[i, token], k - 1
                        if value > bar:
                            while slot > 0 and scores[row, slot - 1] < value:
                                scores[row, slot], ids[row, slot] = scores[row, slot - 1], ids[row, slot - 1]
                                slot -= 1
                            scores[row, slot], ids[row, slot] = value, token
                            bar = scores[row, k - 1]
            peak, sums = largest(peaks), splat(0)
            for j in range(0, width, LANES):
                sums += exp(load(logits, (i, j)) - peak)
            normaliser = peak + np.log(total(sums))
            for slot in range(k):
                scores[row, slot] -= normaliser
