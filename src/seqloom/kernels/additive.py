"""The additive match, without the [B, T, S, D] tensor of its hidden layer."""

from typing import Any

import torch
from torch import Tensor

from seqloom.kernels.cpu import additive as cpu
from seqloom.kernels.hardware import array, is_fast


def additive_scores(queries: Tensor, keys: Tensor, vector: Tensor) -> Tensor:
    """vector . tanh(query + key) for queries [B, T, D] and keys [B, S, D]: [B, T, S]."""
    if is_fast(queries, len(vector)):
        return _Additive.apply(queries.float().contiguous(), keys.float().contiguous(), vector[None])
    return (queries[:, :, None] + keys[:, None]).tanh() @ vector


class _Additive(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, vector: Tensor) -> Tensor:
        ctx.save_for_backward(queries, keys, vector)
        scores = queries.new_empty(*queries.shape[:2], keys.shape[1])
        cpu.forward(array(queries), array(keys), array(vector), array(scores))
        return scores

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, ...]:
        grads = tuple(map(torch.zeros_like, ctx.saved_tensors))
        cpu.backward(*map(array, (*ctx.saved_tensors, upstream.contiguous(), *grads)))
        return grads
