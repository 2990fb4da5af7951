"""The pieces that the Transformer's encoder and decoder share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels.positions import Rotation, sinusoids
from seqloom.models.attention.multihead import OUTPUT_GAIN, CrossAttention, SelfAttention
from seqloom.models.layers import Inlet, Linear, Norm


class FeedForward(nn.Module):
    """x + relu(norm(x) W1 + b1) W2 + b2, at each position alone."""

    def __init__(self, width: int, inner: int, dropout: float, bias: bool) -> None:
        super().__init__()
        self.expand = Linear(width, inner, bias=bias, relu=True)
        self.output = Linear(inner, width, bias=bias, dropout=dropout, gain=OUTPUT_GAIN)

    def forward(self, x: Tensor, norm: Norm | None) -> Tensor:
        return self.output(self.expand(x, norm), residual=x)


class Sublayer(nn.Module):
    """Puts the norm before a residual branch, x + f(norm(x)), or after it as in the paper, norm(x + f(x))."""

    def __init__(self, branch: nn.Module, width: int, pre_norm: bool) -> None:
        super().__init__()
        self.branch, self.norm, self.pre_norm = branch, Norm(width), pre_norm

    def forward(self, x: Tensor, *context: Any) -> Tensor:
        if self.pre_norm:
            return self.branch(x, self.norm, *context)
        return self.norm(self.branch(x, None, *context))


@dataclass(frozen=True)
class Blocks:
    """Makes Transformer sublayers of one size and style."""

    width: int
    heads: int
    inner: int
    dropout: float
    pre_norm: bool
    rotary: bool

    def self_attention(self) -> Sublayer:
        return Sublayer(SelfAttention(self.width, self.heads, self.dropout), self.width, self.pre_norm)

    def cross_attention(self) -> Sublayer:
        return Sublayer(CrossAttention(self.width, self.heads, self.dropout), self.width, self.pre_norm)

    def feed_forward(self) -> Sublayer:
        branch = FeedForward(self.width, self.inner, self.dropout, bias=not self.pre_norm)
        return Sublayer(branch, self.width, self.pre_norm)

    def last_norm(self) -> nn.Module:
        return Norm(self.width) if self.pre_norm else nn.Identity()

    def embed(self, embedding: Inlet, tokens: Tokens, positions: np.ndarray) -> tuple[Tensor, Rotation | None]:
        """The tokens' vectors with their sinusoids added, and the rotation for self-attention, if any."""
        rotation = Rotation.of(positions, self.width // self.heads) if self.rotary else None
        return embedding(tokens, sinusoids(positions, self.width, tokens.ids)), rotation
