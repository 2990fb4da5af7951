"""From a sequence's vectors to one."""

from typing import Any

import torch
from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import gather, on
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Linear, Norm


class Pooling(nn.Module):
    """The last states, of each direction joined; the mean; each value's greatest; or attention.

    That is sum over s of a_s v_s, with a = softmax(u . tanh(W v_s + b)) for a learned query u (Yang et al. 2016). A
    `guided` one adds another vector's projection inside the tanh. The scores are damped, so that they sharpen slowly.
    """

    def __init__(self, kind: str, width: int, guided: bool = False) -> None:
        super().__init__()
        self.kind, self.norm = kind, Norm(width) if kind == "last" else nn.Identity()
        if kind == "attention":
            self.hidden = Linear(width, width, bias=True)
            self.query = nn.Parameter(torch.randn(width) * 0.1 * width**-0.5)
        self.guide = Linear(width, width) if guided else None

    def forward(self, memory: Memory, seen: list[Tensor] | None = None, guides: Tensor | None = None) -> Tensor:
        """[B, D]. A list `seen` is given each row's share in it, [N], unless that is the last states."""
        values, layout = memory.values, memory.layout
        if self.kind == "last":
            return self.norm(gather(values, layout.offsets[1:] - 1) if memory.summary is None else memory.summary)
        if self.kind == "max":
            best = layout.pad(values).max(1)
            if seen is not None:
                wins = (best.indices + on(values, layout.offsets[:-1, None])).flatten().bincount(minlength=layout.size)
                seen.append(wins / values.shape[1])
            return best.values
        if self.kind == "mean":
            weights = on(values, 1 / layout.lengths[layout.owners]).float()
        else:
            guidance = gather(self.guide(guides), layout.owners).float() if self.guide else None
            weights = layout.softmax((self.hidden(values, residual=guidance).tanh() * self.query).sum(1) / 5)
        if seen is not None:
            seen.append(weights)
        return layout.sum(values * weights[:, None])


class PooledEncoder(nn.Module):
    """Another encoder, with a pooled summary."""

    def __init__(self, encoder: nn.Module, pooling: Pooling) -> None:
        super().__init__()
        self.encoder, self.pooling = encoder, pooling

    def forward(self, source: Tokens, seen: list[Tensor] | None = None) -> Memory:
        nested = hasattr(self.encoder, "pooling")
        memory: Any = self.encoder(source, seen) if nested else self.encoder(source)
        return memory._replace(summary=self.pooling(memory, seen))
