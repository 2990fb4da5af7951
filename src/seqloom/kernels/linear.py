"""Matrix products: through PyTorch's libraries, or on packed weights for decoding and for training in int8."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.kernels import hardware
from seqloom.kernels.cpu.linear import project
from seqloom.kernels.cpu.packing import column_products, quantise_columns, transpose
from seqloom.kernels.cpu.simd import LANES, PANEL
from seqloom.kernels.hardware import NOTHING, array, compute_dtype, is_fast, trains_int8
from seqloom.kernels.tracing import Traced

FEWEST_INT8_ROWS = 64  # for fewer, packing the weights costs more than it saves


def _through_onednn(x: Tensor) -> bool:
    return hardware.ONEDNN_FLOAT32 and x.dtype == torch.float32 and is_fast(x)


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b, with no gradient, by the faster of PyTorch's two CPU libraries."""
    if _through_onednn(a):
        return torch.ops.mkldnn._linear_pointwise(a, b.t(), None, "none", [], "")
    return a @ b


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, int8: bool) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.int8 = int8
        if int8:
            return PackedWeight(weight, bias, int8=True).apply(x)
        return product(x, weight.t()) if bias is None else product(x, weight.t()).add_(bias)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (wanted, _, biased, _), x_grad = ctx.saved_tensors, ctx.needs_input_grad, None
        if wanted:
            x_grad = PackedWeight(weight.t(), int8=True).apply(upstream) if ctx.int8 else product(upstream, weight)
        return x_grad, weight_gradient(upstream, x, ctx.int8), upstream.sum(0) if biased else None, None


def _transposed(x: Tensor) -> Tensor:
    return torch.from_numpy(transpose(array(x.contiguous())))


def weight_gradient(upstream: Tensor, x: Tensor, int8: bool = False) -> Tensor:
    """upstream.T @ x."""
    if int8 and len(x) % LANES == 0:
        total = torch.empty(upstream.shape[1], x.shape[1])
        column_products(array(upstream.contiguous()), array(x.contiguous()), total.numpy())
        return total
    if _through_onednn(x) and upstream.shape[1] > x.shape[1]:  # it copies the left side, transposed
        return product(x.t(), upstream).t().contiguous()
    return product(upstream.t(), x)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x [N, in] times weight [out, in] transposed, plus bias.

    In int8 training, each side of this product and of its two gradients is rounded to bytes, with a scale for each
    row or column. That adds noise of a few percent, far less than a batch's own. Weights and sums stay float32.
    """
    int8 = trains_int8(x, *weight.shape) and x.ndim == 2 and len(x) >= FEWEST_INT8_ROWS
    if int8 or (_through_onednn(x) and compute_dtype(x) == torch.float32):
        return _Product.apply(x, weight, bias, int8)
    return F.linear(x, weight, bias)


class PackedWeight:
    """A weight matrix laid out once for the numba product, in float32 or in int8 with a scale per output."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, *, int8: bool = False) -> None:
        self.size, depth = weight.shape
        self.width = -(-self.size // LANES) * LANES
        weight, spare = weight.detach(), -self.size % (LANES if int8 else PANEL)
        weight = F.pad(weight, (0, 0, 0, spare)) if spare else weight
        if int8:
            self.panels, self.columns = quantise_columns(
                array(weight.t() if weight.t().is_contiguous() else _transposed(weight))
            )
        else:
            self.panels = weight.reshape(-1, PANEL, depth).transpose(1, 2).contiguous().numpy()
            self.columns = np.zeros((3, len(weight)), np.float32)
            self.columns[0] = 1
        if bias is not None:
            self.columns[2, : self.size] = array(bias)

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
