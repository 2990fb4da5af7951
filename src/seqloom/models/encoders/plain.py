"""Encoders that leave the work to the decoder."""

import torch
from torch import nn

from seqloom.data.batches import Tokens
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Inlet


class Unread(nn.Module):
    """For a model without a source."""

    def forward(self, source: Tokens) -> Memory:
        return Memory(torch.zeros(len(source.ids), 0, device=source.ids.device), source.layout)


class Embedded(nn.Module):
    """The tokens' vectors as they are."""

    def __init__(self, embedding: Inlet) -> None:
        super().__init__()
        self.embedding = embedding

    def forward(self, source: Tokens) -> Memory:
        return Memory(self.embedding(source), source.layout)
