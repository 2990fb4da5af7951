"""The additive match. `kernels.additive` describes the arguments; the vector comes as one row."""

from numpy import ndarray as Array

from seqloom.kernels.cpu.simd import LANES, load, splat, store, tanh, total
from seqloom.kernels.cpu.target import compiled


@compiled
def forward(queries: Array, keys: Array, vector: Array, scores: Array) -> None:
    for b in range(len(queries)):
        for t in range(queries.shape[1]):
            for s in range(keys.shape[1]):
                sums = splat(0)
                for j in range(0, keys.shape[2], LANES):
                    sums += tanh(load(queries, (b, t, j)) + load(keys, (b, s, j))) * load(vector, (0, j))
                scores[b, t, s] = total(sums)


@compiled
def backward(
    queries: Array, keys: Array, vector: Array, upstream: Array, query_grads: Array, key_grads: Array, grad: Array
) -> None:
    for b in range(len(queries)):
        for t in range(queries.shape[1]):
            for s in range(keys.shape[1]):
                slope = upstream[b, t, s]
                for j in range(0, keys.shape[2] if slope else 0, LANES):  # padding has none
                    hidden = tanh(load(queries, (b, t, j)) + load(keys, (b, s, j)))
                    inner = (1.0 - hidden * hidden) * load(vector, (0, j)) * slope
                    store(query_grads, (b, t, j), load(query_grads, (b, t, j)) + inner)
                    store(key_grads, (b, s, j), load(key_grads, (b, s, j)) + inner)
                    store(grad, (0, j), load(grad, (0, j)) + hidden * slope)
