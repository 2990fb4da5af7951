"""Picking from the rows of a whole distribution: the best few, or one at random."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.memory import scratch
from seqloom.kernels.cpu.simd import LANES, count_above, exp, load, store, total
from seqloom.kernels.cpu.target import compiled, inner


@compiled
def greatest(values: Array, k: int, first: int) -> tuple[Array, Array]:
    """Each row's `k` greatest values from column `first` on (or all, if they are fewer), and their columns."""
    width = values.shape[1]
    k = min(k, width - first)
    best, columns = np.full((len(values), k), -np.inf, np.float32), np.full((len(values), k), first, np.int64)
    for i in range(len(values)):
        for j in range(first, width, LANES):
            if j + LANES <= width and count_above(load(values, (i, j)), best[i, k - 1]) == 0:
                continue
            for column in range(j, min(j + LANES, width)):
                value, slot = values[i, column], k - 1
                if value > best[i, slot]:
                    while slot > 0 and best[i, slot - 1] < value:
                        best[i, slot], columns[i, slot] = best[i, slot - 1], columns[i, slot - 1]
                        slot -= 1
                    best[i, slot], columns[i, slot] = value, column
    return best, columns


@inner
def _nucleus_bar(chances: Array, wanted: float) -> float:
    """The least chance in the smallest set of the greatest `chances` whose sum reaches `wanted`."""
    low, high = 0.0, 1.0
    while high - low > 1e-7 * high and high > 1e-20:  # bisect: far fewer passes than sorting would take
        middle, mass, least, next_below = max(np.sqrt(low * high), high / 32), 0.0, 1.0, 0.0
        for chance in chances:
            if chance >= middle:
                mass, least = mass + chance, min(least, chance)
            else:
                next_below = max(next_below, chance)
        if mass < wanted <= mass + next_below:
            return next_below
        if mass - least < wanted <= mass:
            return least
        low, high = (least, high) if mass >= wanted else (low, next_below)
    return min(low, high)


@compiled
def draw(log_probs: Array, temperature: float, top_p: float, uniforms: Array) -> Array:
    """A column of each row, with chance exp(log_probs / temperature) among the nucleus, decided by `uniforms`."""
    width = log_probs.shape[1]
    row, chosen = scratch(1, -(-width // LANES) * LANES, np.float32), np.empty(len(log_probs), np.int64)
    chances = row[0]
    for i in range(len(log_probs)):
        chosen[i], mass = np.argmax(log_probs[i]), 0.0
        peak = log_probs[i, chosen[i]]
        for j in range(len(chances)):
            chances[j] = log_probs[i, j] if j < width else -np.inf
        for j in range(0, width, LANES):
            values = exp((load(row, (0, j)) - peak) * (1 / temperature))
            store(row, (0, j), values)
            mass += total(values)
        bar = 1e-25  # above what `exp` gives for minus infinity
        if top_p < 1:
            bar, mass = max(bar, _nucleus_bar(chances, top_p * mass)), 0.0
            for chance in chances:
                mass += chance if chance >= bar else 0.0
        left = uniforms[i] * mass
        for j in range(width):
            left -= chances[j] if chances[j] >= bar else 0.0
            if left < 0:
                chosen[i] = j
                break
    return chosen
