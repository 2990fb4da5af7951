"""The recurrent encoder."""

import torch
from torch import nn

from seqloom.data.batches import Tokens
from seqloom.kernels.noise import dropout
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Embedding, Norm, Recurrent


class RecurrentEncoder(nn.Module):
    """A stack of layers that read left to right. The first `both_ways` of them give half their width to reading
    right to left, and join the two (Schuster and Paliwal 1997).

    Unlike most papers' layers, these add to their input, which they see normalised: that trains much sooner.
    The summary is the top layer's last state, of each direction.
    """

    def __init__(self, embedding: Embedding, cell: str, layers: int, both_ways: int, read: bool = True) -> None:
        """Unless some attention will `read` them, the values are not normalised."""
        super().__init__()
        width = embedding.width
        self.embedding = embedding
        self.forwards = nn.ModuleList(Recurrent(cell, width, width // (1 + (i < both_ways))) for i in range(layers))
        self.backwards = nn.ModuleList(Recurrent(cell, width, width // 2, reverse=True) for _ in range(both_ways))
        self.norms = nn.ModuleList(Norm(width) for _ in range(layers))
        self.norm = Norm(width) if read else nn.Identity()

    def forward(self, source: Tokens) -> Memory:
        x = self.embedding(source)
        for depth, (ahead, norm) in enumerate(zip(self.forwards, self.norms, strict=True)):
            normed = norm(x)
            out, (summary, _) = ahead(normed, source.layout)
            if depth < len(self.backwards):
                leftward, (first, _) = self.backwards[depth](normed, source.layout)
                out, summary = torch.cat([out, leftward], 1), torch.cat([summary, first], 1)
            x = dropout(out, self.embedding.dropout if self.training else 0, x)
        return Memory(self.norm(x), source.layout, summary)
