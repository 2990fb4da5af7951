"""A recurrent decoder that attends to the source (Bahdanau et al. 2015; Luong et al. 2015)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import View
from seqloom.kernels.noise import dropout
from seqloom.models.attention.multihead import CrossAttention
from seqloom.models.interfaces import Decoder, Memory
from seqloom.models.layers import Embedding, Linear, Lstm, Norm


class State(NamedTuple):
    layers: tuple[tuple[Tensor, Tensor], ...]  # each layer's hidden state and cell
    source: View
    memories: list[Tensor]


class RecurrentDecoder(Decoder):
    """A first LSTM follows the output so far and asks the attention; the layers above see what it read.

    The context goes up the stack, not back into the first layer's next step. So each layer runs through a
    whole target before the next begins, and attention for all steps is one operation.
    """

    def __init__(self, embedding: Embedding, attention: CrossAttention, layers: int, dropout: float) -> None:
        super().__init__()
        width = embedding.width
        self.embedding, self.attention, self.dropout = embedding, attention, dropout
        self.bridge = Linear(width, width, bias=True)
        self.layers = nn.ModuleList(Lstm(width, width) for _ in range(layers))
        self.norms = nn.ModuleList(Norm(width) for _ in range(layers))
        self.query_norm, self.norm = Norm(width), Norm(width)

    def start(self, memory: Memory, capacity: int) -> State:
        cell = self.bridge(memory.summary).to(memory.values.dtype)
        zeros = torch.zeros_like(cell)
        layers = ((cell.tanh(), cell), *[(zeros, zeros)] * (len(self.layers) - 1))
        return State(layers, memory.layout.view, [self.attention.pairs(memory.values)])

    def forward(self, inputs: Tokens, state: State) -> tuple[Tensor, State]:
        x, states = self.embedding(inputs.ids), []
        for depth, (layer, norm, before) in enumerate(zip(self.layers, self.norms, state.layers, strict=True)):
            out, after = layer(x, inputs.layout, before, norm)
            x = dropout(out, self.dropout if self.training else 0, x)
            states.append(after)
            if depth == 0:
                x = self.attention(x, self.query_norm, inputs.layout, state.memories[0], state.source)
        return self.norm(x), state._replace(layers=tuple(states))
