"""The output layer fused with its softmax, so that the [N, V] logits never exist all at once."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.kernels.cpu import softmax as cpu
from seqloom.kernels.cpu.selection import greatest
from seqloom.kernels.cpu.simd import LANES
from seqloom.kernels.hardware import array, compute_dtype, float_dtype, is_fast, trains_int8
from seqloom.kernels.linear import PackedWeight, linear, product, weight_gradient

CHUNK = 256  # rows of logits at a time
INT8_WIDTH = 128  # in a narrower model, rounding the gradients to int8 costs more than it gains over native bfloat16


def cross_entropy(x: Tensor, table: Tensor, size: int, labels: Tensor, weights: Tensor, smoothing: float) -> Tensor:
    """The loss of softmax(x @ table[:size].T) against `labels`, summed with constant `weights` [N]."""
    if is_fast(x, len(table)) and torch.is_grad_enabled():
        return _CrossEntropy.apply(x.to(compute_dtype(x)), table, size, labels, weights, smoothing)
    logits = F.linear(x, table[:size]).to(table.dtype)
    return (F.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing) * weights).sum()


class _CrossEntropy(torch.autograd.Function):
    """Works out both gradients in the forward pass, while each chunk's logits are still in the cache."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, table: Tensor, size: int, labels: Tensor, weights: Tensor, smoothing: float
    ) -> Tensor:
        weight = table[: -(-size // LANES) * LANES]
        packed = PackedWeight(weight, int8=True) if trains_int8(x, x.shape[1]) else None
        dtype = float_dtype(x.device, "int8") if packed and x.shape[1] < INT8_WIDTH else x.dtype
        back = PackedWeight(weight.t(), int8=True) if packed and dtype is torch.float32 else None
        weight, narrow = weight.to(dtype), x.to(dtype)
        x_grad, table_grad, losses = torch.empty_like(x), torch.zeros_like(table), torch.empty(len(x))
        for start in range(0, len(x), CHUNK):
            rows = slice(start, start + CHUNK)
            logits = packed.apply(x[rows]) if packed else product(x[rows], weight.t())
            grads = logits if logits.dtype == dtype else torch.empty_like(logits, dtype=dtype)
            given = array(labels[rows]), array(weights[rows]), smoothing, bool(back)
            cpu.cross_entropy(array(logits), size, *given, array(losses[rows]), array(grads))
            x_grad[rows] = back.apply(grads) if back else product(grads, weight)
            table_grad[: len(weight)] += weight_gradient(grads, narrow[rows], bool(back))
        ctx.save_for_backward(x_grad, table_grad)
        return losses.sum()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        x_grad, table_grad = ctx.saved_tensors
        return x_grad * upstream, table_grad * upstream, None, None, None, None


def log_softmax(x: Tensor, weight: Tensor | PackedWeight) -> Tensor:
    """The whole distribution, [N, V]."""
    if isinstance(weight, PackedWeight):
        flat = np.empty((1, len(x) * weight.size + LANES), np.float32)
        cpu.log_softmax(array(x.contiguous()), weight.panels, weight.columns, weight.size, flat)
        return torch.from_numpy(flat[0, :-LANES].reshape(len(x), weight.size))
    return linear(x, weight).log_softmax(-1, dtype=weight.dtype)


def best_of(log_probs: Tensor, k: int, first: int) -> tuple[np.ndarray, np.ndarray]:
    """`top_k`, for a distribution that is already worked out."""
    if is_fast(log_probs):
        return greatest(array(log_probs.float().contiguous()), k, first)
    best = log_probs[:, first:].topk(min(k, log_probs.shape[1] - first))
    return best.values.float().numpy(force=True), best.indices.numpy(force=True) + first


def top_k(x: Tensor | np.ndarray, weight: Tensor | PackedWeight, k: int, first: int) -> tuple[np.ndarray, np.ndarray]:
    """The `k` best log-probabilities of each row among ids from `first` on, and those ids, best first."""
    if not isinstance(weight, PackedWeight):
        return best_of(log_softmax(torch.as_tensor(x), weight), k, first)
    rows = x if isinstance(x, np.ndarray) else array(x.contiguous())
    return cpu.top_k(rows, weight.panels, weight.columns, weight.size, first, k)
