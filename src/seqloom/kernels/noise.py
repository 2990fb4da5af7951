"""Dropout and other noise, from a stream that belongs to the thread, so that parallel training is reproducible."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqloom.kernels.cpu.dropout import drop
from seqloom.kernels.hardware import NOTHING, array, is_fast


class _Stream(threading.local):
    def __init__(self) -> None:
        self.generator = np.random.default_rng()


_stream = _Stream()


@contextmanager
def seeded(*seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Within this block, and this thread, noise follows from `seed` alone. A GPU's own generator is seeded too."""
    before, _stream.generator = _stream.generator, np.random.default_rng(seed)
    if device and device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(int(_stream.generator.integers(2**63)))
    try:
        yield
    finally:
        _stream.generator = before


def generator() -> np.random.Generator:
    """This thread's stream."""
    return _stream.generator


def dropout(x: Tensor, rate: float, residual: Tensor | None = None) -> Tensor:
    """Zero each value of `x` [N, D] with chance `rate`, scale up the rest, and add `residual`."""
    if rate and not x.is_cpu:  # a graph can only draw from the device's own generator
        x = torch.dropout(x, rate, True)
    elif rate:
        seed = int(_stream.generator.integers(2**32))
        if is_fast(x, x.shape[1]):
            return _Dropout.apply(x, residual, rate, seed)
        draws = torch.rand(x.shape, generator=torch.Generator().manual_seed(seed))
        x = x * (draws >= rate) / (1 - rate)
    return x if residual is None else residual + x


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, residual: Tensor | None, rate: float, seed: int) -> Tensor:
        ctx.rate, ctx.seed, ctx.dtype = rate, seed, x.dtype
        out = x.new_empty(x.shape) if residual is None else residual.new_empty(x.shape)
        added = NOTHING if residual is None else array(residual.contiguous())
        drop(array(x.contiguous()), rate, seed, added, array(out))
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        out = torch.empty(upstream.shape, dtype=ctx.dtype)
        drop(array(upstream.contiguous()), ctx.rate, ctx.seed, NOTHING, array(out))
        return out, upstream if ctx.needs_input_grad[1] else None, None, None
