"""Telling a Transformer where each token stands."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqloom.kernels.cpu.positions import turn
from seqloom.kernels.hardware import array, is_fast
from seqloom.kernels.layout import on
from seqloom.kernels.tracing import Traced


def _waves(positions: Tensor, width: int) -> Tensor:
    """[3, N, width]: for each pair of columns (sin, cos), then (cos, cos), then (-sin, sin)."""
    columns = torch.arange(0, width, 2, dtype=positions.dtype, device=positions.device)
    angles = positions[:, None] * 10000.0 ** (-columns / width)
    sin, cos = angles.sin(), angles.cos()
    return torch.stack([torch.stack([sin, cos, -sin]), torch.stack([cos, cos, sin])], -1).flatten(2).float()


@lru_cache(maxsize=32)
def _tables(length: int, width: int) -> np.ndarray:
    return _waves(torch.arange(length, dtype=torch.float64), width).numpy()


def tables_for(last: int, width: int) -> np.ndarray:
    """Tables that reach the position `last`."""
    return _tables(max(64, 1 << int(last).bit_length()), width)


def sinusoids(positions: np.ndarray | Tensor, width: int, like: Tensor) -> Tensor:
    """[N, width]: sin(p / 10000^(2i / width)) in column 2i, its cosine in 2i + 1 (Vaswani et al. 2017)."""
    if isinstance(like, Traced):
        return like.sinusoids(width)
    if isinstance(positions, Tensor):
        return _waves(positions.float(), width)[0]
    return on(like, tables_for(positions.max(), width)[0][positions])


class Rotation(NamedTuple):
    """Rotary positions (Su et al. 2021): each pair of query and key columns turns by an angle that grows with
    the position, so that their match depends on how far apart they stand.
    """

    positions: Any  # [N] rows of the tables
    tables: Any

    @classmethod
    def of(cls, positions: np.ndarray | Tensor, head_size: int) -> "Rotation":
        if isinstance(positions, Tensor):
            return cls(slice(None), _waves(positions.float(), head_size))
        return cls(positions, tables_for(positions.max(), head_size))

    def apply(self, fused: Tensor) -> Tensor:
        """Turn the first two thirds of `fused`, which holds queries, keys and values. It may be overwritten."""
        if isinstance(fused, Traced):
            return fused.turn()
        size, turned = self.tables.shape[2], fused.shape[1] // 3 * 2
        if not is_fast(fused, size):
            cos, sin = on(fused, self.tables[1:, self.positions, None])
            x = fused[:, :turned].unflatten(1, (-1, size))
            x = x * cos + x.unflatten(2, (-1, 2)).flip(3).flatten(2) * sin
            return torch.cat([x.flatten(1).to(fused.dtype), fused[:, turned:]], 1)
        return _Rotate.apply(fused, self) if fused.requires_grad else self._turn(fused, fused, 1.0)

    def _turn(self, x: Tensor, out: Tensor, direction: float) -> Tensor:
        turn(array(x), self.positions, self.tables, direction, array(out))
        return out


class _Rotate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fused: Tensor, rotation: Rotation) -> Tensor:
        ctx.rotation = rotation
        ctx.mark_dirty(fused)
        return rotation._turn(fused, fused, 1.0)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return ctx.rotation._turn(upstream.contiguous(), upstream.new_empty(upstream.shape), -1.0), None
