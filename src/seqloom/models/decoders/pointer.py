"""Pointing at the source, for any decoder."""

from typing import Any

import torch
from torch import nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import gather
from seqloom.models.attention.readers import Reader
from seqloom.models.interfaces import Decoded, Decoder, Memory, Pointed
from seqloom.models.layers import Embedding, Norm


class Pointer(Decoder):
    """A decoder's features ask one more attention, whose weights say what to copy (See et al. 2017).

    What it reads joins the features, and from them a gate decides between generating and copying.
    """

    def __init__(self, decoder: Decoder, embedding: Embedding, attention: Reader) -> None:
        super().__init__()
        self.decoder, self.embedding, self.attention, self.recurrent = decoder, embedding, attention, decoder.recurrent
        self.norm = Norm(embedding.width)
        self.gate, self.bias = nn.Parameter(torch.zeros(embedding.width)), nn.Parameter(torch.zeros(1))

    def start(self, memory: Memory, capacity: int, watch: bool) -> Any:
        assert memory.ids is not None
        ids = memory.layout.pad(memory.ids)
        return self.decoder.start(memory, capacity, watch), self.attention.start(memory, watch), ids

    def forward(self, inputs: Tokens, state: Any) -> tuple[Decoded, Any]:
        inner, reading, ids = state
        decoded, inner = self.decoder(self.embedding.known(inputs), inner)
        context, weights, reading = self.attention.context(decoded.features, inputs.layout, reading)
        x = self.norm(self.attention.output(context, residual=decoded.features))
        pointed = Pointed((x * self.gate).sum(1) + self.bias, weights, gather(ids, inputs.layout.owners))
        return Decoded(x, (*decoded.weights, weights[:, None]), pointed), (inner, reading, ids)
