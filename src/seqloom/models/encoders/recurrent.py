"""A bidirectional recurrent encoder (Schuster and Paliwal 1997; Bahdanau et al. 2015)."""

import torch
from torch import nn

from seqloom.data.batches import Tokens
from seqloom.kernels.noise import dropout
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Embedding, Lstm, Norm


class RecurrentEncoder(nn.Module):
    """Each layer reads left to right and right to left, with half the width each, and joins the two.

    Unlike the papers' layers, these add to their input, which they see normalised: that trains much sooner.
    The summary is the last state of each direction.
    """

    def __init__(self, embedding: Embedding, layers: int, dropout: float) -> None:
        super().__init__()
        width = embedding.width
        self.embedding, self.dropout = embedding, dropout
        self.forwards = nn.ModuleList(Lstm(width, width // 2) for _ in range(layers))
        self.backwards = nn.ModuleList(Lstm(width, width // 2, reverse=True) for _ in range(layers))
        self.norms = nn.ModuleList(Norm(width) for _ in range(layers))
        self.norm = Norm(width)

    def forward(self, source: Tokens) -> Memory:
        x = self.embedding(source.ids)
        for ahead, behind, norm in zip(self.forwards, self.backwards, self.norms, strict=True):
            normed = norm(x)
            (rightward, (last, _)), (leftward, (first, _)) = ahead(normed, source.layout), behind(normed, source.layout)
            x = dropout(torch.cat([rightward, leftward], 1), self.dropout if self.training else 0, x)
        return Memory(self.norm(x), source.layout, torch.cat([last, first], 1))
