"""Counting the n-grams that sequences share."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.target import compiled


@compiled
def shared_ngrams(units: Array, offsets: Array, left: Array, right: Array, orders: int) -> Array:
    """[P, orders]: how many n-grams the sequences left[p] and right[p] share, each counted as often as both have it.

    Sequence i is units[offsets[i] : offsets[i + 1]]. Its n-grams are hashed and sorted once, for all its pairs.
    """
    shared, hashes = np.zeros((len(left), orders), np.int64), np.zeros(len(units), np.int64)
    ranked = np.empty(len(units), np.int64)
    for n in range(orders):
        for i in range(len(offsets) - 1):
            for at in range(offsets[i], offsets[i + 1] - n):
                hashes[at] = value = (hashes[at] ^ (hashes[at] >> 31)) * 0x2545F4914F6CDD1D + units[at + n] + 1
                slot = at  # insertion sort: sentences are short, and it compiles far sooner than NumPy's
                while slot > offsets[i] and ranked[slot - 1] > value:
                    ranked[slot] = ranked[slot - 1]
                    slot -= 1
                ranked[slot] = value
        for p in range(len(left)):
            a, b, count = offsets[left[p]], offsets[right[p]], 0
            a_end, b_end = offsets[left[p] + 1] - n, offsets[right[p] + 1] - n
            while a < a_end and b < b_end:
                x, y = ranked[a], ranked[b]
                count, a, b = count + (x == y), a + (x <= y), b + (y <= x)
            shared[p, n] = count
    return shared
