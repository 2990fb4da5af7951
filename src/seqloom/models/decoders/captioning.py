"""Two decoders from image captioning that are wired unlike the usual recurrent one."""

from typing import Any

import torch
from torch import Tensor

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Layout, gather
from seqloom.kernels.noise import dropout
from seqloom.models.attention.readers import Reader
from seqloom.models.interfaces import Decoded, Decoder, Memory, scan
from seqloom.models.layers import Embedding, Linear, Norm, Recurrent


class Multimodal(Decoder):
    """m-RNN (Mao et al. 2015): m_t = tanh(V_w w_t + V_r r_t + V_I I), where w is the word after two embedding
    layers, r a recurrent layer's state over the words, and I the picture, which never enters the recurrence.

    Beyond the paper, the sum is normalised before the tanh, and there is a choice of cell.
    """

    recurrent = True

    def __init__(self, embedding: Embedding, cell: str) -> None:
        super().__init__()
        width, inner = embedding.width, 2 * embedding.width
        self.embedding, self.second = embedding, Linear(width, width, bias=True, relu=True)
        self.layer, self.word_norm = Recurrent(cell, width, width), Norm(width)
        self.words, self.picture = Linear(2 * width, inner), Linear(width, inner, bias=True)
        self.meeting, self.output, self.norm = Norm(inner), Linear(inner, width), Norm(width)

    def start(self, memory: Memory, capacity: int, watch: bool) -> Any:
        zeros = memory.values.new_zeros(len(memory.layout), self.embedding.width)
        return (zeros, zeros), self.picture(memory.summary)

    def forward(self, inputs: Tokens, state: Any) -> tuple[Decoded, Any]:
        (before, picture), words = state, self.word_norm(self.second(self.embedding(inputs)))
        history, after = self.layer(words, inputs.layout, before)
        met = self.words(torch.cat([words, history], 1), residual=gather(picture, inputs.layout.owners))
        x = dropout(self.meeting(met).tanh(), self.embedding.dropout if self.training else 0)
        return Decoded(self.norm(self.output(x))), (after, picture)


class TopDown(Decoder):
    """Anderson et al. (2018). An attention LSTM sees the language LSTM's last state, the mean feature and the
    word. Its state asks the attention. The language LSTM sees what was attended to, and that state.

    Beyond the paper, the output layer sees both states and the attended feature.
    """

    recurrent = True

    def __init__(self, embedding: Embedding, attention: Reader) -> None:
        super().__init__()
        width = embedding.width
        self.embedding, self.attention = embedding, attention
        self.looking, self.speaking = Recurrent("lstm", 3 * width, width), Recurrent("lstm", 2 * width, width)
        self.query_norm, self.output, self.norm = Norm(width), Linear(3 * width, width), Norm(width)

    def start(self, memory: Memory, capacity: int, watch: bool) -> Any:
        zeros = memory.values.new_zeros(len(memory.layout), self.embedding.width)
        return (zeros, zeros), (zeros, zeros), self.attention.start(memory, watch), memory.summary

    def forward(self, inputs: Tokens, state: Any) -> tuple[Decoded, Any]:
        layout = inputs.layout
        padded, state = scan(self._step, layout.pad(self.embedding(inputs)), layout.lengths, state)
        x, weights = map(layout.pack, padded)
        x = self.output(dropout(x, self.embedding.dropout if self.training else 0))
        return Decoded(self.norm(x), (weights,)), state

    def _step(self, word: Tensor, state: Any) -> tuple[tuple[Tensor, ...], Any]:
        (looking, speaking, reading, mean), layout = state, Layout.singles(len(word))
        query, looking = self.looking(torch.cat([speaking[0], mean, word], 1), layout, looking)
        attended, weights, reading = self.attention.read(
            torch.zeros_like(query), query, self.query_norm, layout, reading
        )
        out, speaking = self.speaking(torch.cat([attended, query], 1), layout, speaking)
        return (torch.cat([out, query, attended], 1), *weights), (looking, speaking, reading, mean)
