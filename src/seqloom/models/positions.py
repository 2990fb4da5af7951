"""Telling a Transformer where each token stands."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from seqloom.kernels.layout import on


@lru_cache(maxsize=32)
def _waves(length: int, width: int) -> np.ndarray:
    angles = np.arange(length)[:, None] * 10000.0 ** (-np.arange(0, width, 2) / width)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(length, width).astype(np.float32)


def sinusoids(positions: np.ndarray, width: int, like: Tensor) -> Tensor:
    """[N, width]: sin(p / 10000^(2i / width)) in column 2i, its cosine in 2i + 1 (Vaswani et al. 2017)."""
    length = max(64, 1 << int(positions.max()).bit_length())
    return on(like, _waves(length, width)[positions])


def rotations(positions: np.ndarray, size: int, heads: int, like: Tensor) -> Tensor:
    """Rotary positions (Su et al. 2021), as the complex factors that `rotate` takes."""
    sin, cos = sinusoids(positions, size, like).unflatten(1, (-1, 2)).unbind(-1)
    turns = torch.complex(cos, sin).repeat(1, heads)
    return torch.cat([turns, turns, torch.ones_like(turns)], 1)


def rotate(fused: Tensor, turns: Tensor) -> Tensor:
    """Turn each pair of query and key columns by its position, so that a match depends on the distance."""
    pairs = torch.view_as_complex(fused.float().unflatten(1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(1).to(fused.dtype)
