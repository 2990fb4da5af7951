"""Dropout whose mask is a hash of the position, so that the backward pass needs only the seed."""

import numpy as np
from numpy import ndarray as Array

from seqloom.kernels.cpu.memory import scratch
from seqloom.kernels.cpu.simd import LANES, load, store
from seqloom.kernels.cpu.target import compiled


@compiled
def drop(x: Array, rate: float, seed: int, residual: Array, out: Array) -> None:
    """out = x * mask / (1 - rate) + residual. An empty `residual` is left out."""
    width = x.shape[1]
    mask = scratch(1, width, np.float32)
    bar, gain = np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    for i in range(len(x)):
        start = np.uint32(seed + i * width)
        for j in range(width):
            bits = np.uint32(np.uint32(start + np.uint32(j)) * np.uint32(0x9E3779B1))
            bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
            bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
            mask[0, j] = gain if bits >= bar else np.float32(0)
        for j in range(0, width, LANES):
            y = load(x, (i, j)) * load(mask, (0, j))
            if len(residual):
                y += load(residual, (i, j))
            store(out, (i, j), y)
