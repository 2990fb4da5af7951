"""Picking from the rows of a whole distribution: the best few, or one at random."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.memory import scratch
from seqloom.kernels.cpu.simd import LANES, count_above, exp, load, store, total
from seqloom.kernels.cpu.target import compiled, inlined, inner


@inlined
def offer(value: float, column: int, best: Array, columns: Array, row: int) -> None:
    """Put a value and its column in their place among a row's `best`, which fall, unless it is no better than any."""
    slot = best.shape[1] - 1
    if value > best[row, slot]:
        while slot > 0 and best[row, slot - 1] < value:
            best[row, slot], columns[row, slot] = best[row, slot - 1], columns[row, slot - 1]
            slot -= 1
        best[row, slot], columns[row, slot] = value, column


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
                offer(values[i, column], column, best, columns, i)
    return best, columns


@inner
def _keep_between(values: Array, low: float, high: float, out: Array) -> Array:
    count = 0
    for value in values:
        out[count] = value
        count += (value > low) & (value < high)
    return out[:count]


@inner
def _nucleus_bar(chances: Array, mass: float, share: float) -> float:
    """The least chance in the smallest set of the greatest `chances` that has this `share` of their `mass`.

    It is Hoare's selection, among those that are not so small that all their like together would be too little.
    """
    rest = _keep_between(chances, 0.99 * (1 - share) * mass / len(chances), np.inf, np.empty_like(chances))
    wanted, bar = share * mass, 0.0
    while len(rest):
        bar, above, equal = np.float64(rest[len(rest) // 2]), 0.0, 0.0
        for chance in rest:
            above, equal = above + chance * (chance > bar), equal + chance * (chance == bar)
        if wanted <= above:
            rest = _keep_between(rest, bar, np.inf, rest)
        elif wanted <= above + equal:
            break
        else:
            rest, wanted = _keep_between(rest, 0.0, bar, rest), wanted - above - equal
    return bar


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
            bar, mass = max(bar, _nucleus_bar(chances, mass, top_p)), 0.0
            for chance in chances:
                mass += chance if chance >= bar else 0.0
        left = uniforms[i] * mass
        for j in range(width):
            left -= chances[j] if chances[j] >= bar else 0.0
            if left < 0:
                chosen[i] = j
                break
    return chosen
