"""Matrix products: for training through PyTorch's libraries, for decoding on packed weights."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.kernels import hardware
from seqloom.kernels.cpu.linear import project
from seqloom.kernels.cpu.simd import LANES, PANEL, WEIGHT_LIMIT
from seqloom.kernels.hardware import NOTHING, array, compute_dtype, is_fast
from seqloom.kernels.tracing import Traced


def _through_onednn(x: Tensor) -> bool:
    return hardware.ONEDNN_FLOAT32 and x.dtype == torch.float32 and is_fast(x)


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b, with no gradient, by the faster of PyTorch's two CPU libraries."""
    if _through_onednn(a):
        return torch.ops.mkldnn._linear_pointwise(a, b.t(), None, "none", [], "")
    return a @ b


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.t())

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor]:
        x, weight = ctx.saved_tensors
        return product(upstream, weight) if ctx.needs_input_grad[0] else None, weight_gradient(upstream, x)


def weight_gradient(upstream: Tensor, x: Tensor) -> Tensor:
    """upstream.T @ x. oneDNN copies a transposed left side, so it gets the narrower of the two there."""
    if _through_onednn(x) and upstream.shape[1] > x.shape[1]:
        return product(x.t(), upstream).t().contiguous()
    return product(upstream.t(), x)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x [N, in] times weight [out, in] transposed, plus bias."""
    if _through_onednn(x) and compute_dtype(x) == torch.float32:
        y = _Product.apply(x, weight)
        return y if bias is None else y + bias
    return F.linear(x, weight, bias)


class PackedWeight:
    """A weight matrix laid out once for the numba product, in float32 or in int8 with a scale per output."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, *, int8: bool = False) -> None:
        self.size, depth = weight.shape
        self.width = -(-self.size // LANES) * LANES
        weight = F.pad(weight.detach(), (0, 0, 0, -self.size % PANEL))
        columns = torch.zeros(3, len(weight))
        columns[0] = 1
        if bias is not None:
            columns[2, : self.size] = bias.detach()
        if int8:
            scale = weight.abs().amax(1).clamp(min=1e-20) / WEIGHT_LIMIT
            weight = (weight / scale[:, None]).round()
            columns[0], columns[1] = scale, weight.sum(1) * scale
            weight, depth = weight.to(torch.int8).contiguous().view(torch.int32), depth // 4
        self.panels = weight.reshape(-1, PANEL, depth).transpose(1, 2).contiguous().numpy()
        self.columns = columns.numpy()

    def apply(
        self, x: Tensor, norm: np.ndarray | None = None, relu: bool = False, residual: Tensor | None = None
    ) -> Tensor:
        """relu(norm(x) @ weight.T + bias) + residual, in one call. `norm` is [2, in]: gains and shifts."""
        if isinstance(x, Traced):
            return x.project(self, norm, relu, residual)
        out = torch.empty(x.shape[0], self.width)
        project(
            array(x.contiguous()),
            self.panels,
            self.columns,
            NOTHING if norm is None else norm,
            0.0 if relu else -np.inf,
            NOTHING if residual is None else array(residual.contiguous()),
            out.numpy(),
        )
        return out if self.width == self.size else out[:, : self.size]
