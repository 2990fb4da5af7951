"""The recurrent decoder, with attention (Bahdanau et al. 2015; Luong et al. 2015) or without."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Layout, gather
from seqloom.kernels.noise import dropout
from seqloom.models.attention.readers import MultiheadReader, Reader
from seqloom.models.interfaces import Decoded, Decoder, Memory, scan
from seqloom.models.layers import Inlet, Linear, Norm


class State(NamedTuple):
    layers: tuple[tuple[Tensor, Tensor], ...]  # each layer's hidden state and cell
    reading: Any  # the attention's state
    code: Tensor | None  # [B, D], to add to every input


class RecurrentDecoder(Decoder):
    """A stack of residual recurrent layers. The source reaches it in up to three ways.

    Its summary, the code, sets the first state (Sutskever et al. 2014), unless that state is learned. The code
    can also join every input (Cho et al. 2014), or be an input of its own before the first word, for which
    nothing is predicted (Vinyals et al. 2015). And the first layer can ask an attention. If it asks with its
    current state, the context goes up the stack, and all steps attend in one operation. If it asks with its
    previous state, as in Bahdanau et al., the context joins its own input, and steps must go one by one.
    """

    recurrent = True

    def __init__(
        self,
        embedding: Inlet,
        layers: nn.ModuleList,
        norms: nn.ModuleList,
        attention: Reader | MultiheadReader | None = None,
        *,
        learned_start: bool = False,
        repeat_code: bool = False,
        code_first: bool = False,
        ask_previous: bool = False,
    ) -> None:
        super().__init__()
        width = embedding.width
        self.embedding, self.attention, self.ask_previous = embedding, attention, ask_previous
        self.bridge = None if learned_start else Linear(width, width, bias=True)
        self.first_state = nn.Parameter(torch.randn(width)) if learned_start else None
        self.code_first = code_first
        self.code = Linear(width, width) if repeat_code else None
        # Cells write within 1 of zero, too little to drown the input token, which a tied output layer would repeat.
        self.output = nn.Identity() if attention else Linear(width, width)
        self.layers: Any = layers
        self.query_norm: Any = Norm(width) if attention else None
        self.norms, self.norm = norms, Norm(width)

    def start(self, memory: Memory, capacity: int, watch: bool) -> State:
        first: Any = self.bridge(memory.summary) if self.bridge else self.first_state
        first = first.expand(memory.layout.count, -1).to(memory.values.dtype)
        zeros = torch.zeros_like(first)
        layers = (self.layers[0].state_from(first), *[(zeros, zeros)] * (len(self.layers) - 1))
        if self.code_first:
            layers = tuple(self._upward(first, Layout.singles(len(first)), [None] * len(layers), 0)[1])
        reading = self.attention.start(memory, watch) if self.attention else None
        return State(layers, reading, self.code(memory.summary) if self.code else None)

    def forward(self, inputs: Tokens, state: State) -> tuple[Decoded, State]:
        x, layout = self.embedding(inputs), inputs.layout
        weights: Sequence[Tensor] = ()
        if state.code is not None:
            x = x + gather(state.code, layout.owners)
        if self.ask_previous:
            step = partial(self._step, layout.step)
            padded, (first, reading) = scan(step, layout.pad(x), layout.lengths, (state.layers[0], state.reading))
            x, *weights = map(layout.pack, padded)
        else:
            (x, first), reading = self._layer(0, x, layout, state.layers[0]), state.reading
            if self.attention:
                x, weights, reading = self.attention.read(x, x, self.query_norm, layout, reading)
        x, layers = self._upward(x, layout, state.layers, 1)
        return Decoded(self.norm(self.output(x)), tuple(weights)), State((first, *layers), reading, state.code)

    def _upward(self, x: Tensor, layout: Layout, states: Sequence[Any], lowest: int) -> tuple[Tensor, list[Any]]:
        layers = []
        for depth in range(lowest, len(self.layers)):
            x, after = self._layer(depth, x, layout, states[depth])
            layers.append(after)
        return x, layers

    def _layer(self, depth: int, x: Tensor, layout: Layout, state: Any) -> tuple[Tensor, Any]:
        out, state = self.layers[depth](x, layout, state, self.norms[depth])
        return dropout(out, self.embedding.dropout if self.training else 0, x), state

    def _step(self, layout: Layout, x: Tensor, state: Any) -> tuple[tuple[Tensor, ...], Any]:
        first, reading = state
        assert self.attention is not None
        x, weights, reading = self.attention.read(x, first[0], self.query_norm, layout, reading)
        x, first = self._layer(0, x, layout, first)
        return (x, *weights), (first, reading)
