"""The recurrent encoder."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Layout
from seqloom.kernels.noise import dropout
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Inlet, Norm, Recurrent


class RecurrentEncoder(nn.Module):
    """A stack of layers that read left to right. The first `both_ways` of them give half their width to reading
    right to left, and join the two (Schuster and Paliwal 1997).

    Unlike most papers' layers, these add to their input, which they see normalised: that trains much sooner.
    The summary is the top layer's last state, of each direction.
    """

    def __init__(
        self, embedding: Inlet, cell: str, layers: int, both_ways: int, read: bool = True, gain: float = 1
    ) -> None:
        """Unless some attention will `read` them, the values are not normalised. `gain` scales what layers add."""
        super().__init__()
        width = embedding.width
        self.embedding, self.gain = embedding, gain
        self.forwards = nn.ModuleList(Recurrent(cell, width, width // (1 + (i < both_ways))) for i in range(layers))
        self.backwards = nn.ModuleList(Recurrent(cell, width, width // 2, reverse=True) for _ in range(both_ways))
        self.norms = nn.ModuleList(Norm(width) for _ in range(layers))
        self.norm = Norm(width) if read else nn.Identity()

    def forward(self, source: Tokens) -> Memory:
        return self.advance(self.embedding(source), source.layout)[0]

    def advance(self, x: Tensor, layout: Layout, states: Sequence[Any] = ()) -> tuple[Memory, list[Any]]:
        """Read embedded rows. Layers that only read left to right can go on from the `states` of an earlier call."""
        after: list[Any] = []
        for depth, (ahead, norm) in enumerate(zip(self.forwards, self.norms, strict=True)):
            normed = norm(x)
            out, last = ahead(normed, layout, states[depth] if states else None)
            summary, after = last[0], [*after, last]
            if depth < len(self.backwards):
                leftward, (first, _) = self.backwards[depth](normed, layout)
                out, summary = torch.cat([out, leftward], 1), torch.cat([summary, first], 1)
            x = dropout(out if self.gain == 1 else self.gain * out, self.embedding.dropout if self.training else 0, x)
        return Memory(self.norm(x), layout, summary), after
