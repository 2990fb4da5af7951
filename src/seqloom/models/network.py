"""An encoder, a decoder and a head, joined."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from seqloom.data.batches import Batch, Tokens
from seqloom.models.heads.head import Head
from seqloom.models.heads.speller import Speller
from seqloom.models.interfaces import Decoded, Decoder, Memory, reorder
from seqloom.models.layers import Embedding, Packable


class Network(nn.Module):
    def __init__(self, encoder: nn.Module, decoder: Decoder, head: Head, speller: Speller | None = None) -> None:
        super().__init__()
        self.encoder, self.decoder, self.head, self.speller = encoder, decoder, head, speller

    @cached_property
    def _first_weight(self) -> Tensor:
        return next(self.parameters())

    @property
    def device(self) -> torch.device:
        return self._first_weight.device

    @cached_property
    def embedding(self) -> Embedding:
        return next(module for module in self.modules() if isinstance(module, Embedding))

    def encode(self, source: Tokens | Memory) -> Memory:
        """A memory stays as it is, so it can stand in for a source that several passes read."""
        if isinstance(source, Memory):
            return source
        readable = source if source.frames is not None else self.embedding.known(source)
        return self.encoder(readable)._replace(ids=source.ids)

    def start(
        self, source: Tokens | Memory, capacity: int = 0, watch: bool = False, owners: np.ndarray | None = None
    ) -> Any:
        """The decoder's state once the sources are read: one hypothesis for each, or for each of `owners`."""
        state = self.decoder.start(self.encode(source), capacity, watch)
        return state if owners is None else reorder(state, owners)

    def forward(self, batch: Batch, watch: bool = False) -> Decoded:
        """What predicts `batch.labels`, under teacher forcing. `watch` asks for the attention weights."""
        return self.decoder(batch.inputs, self.start(batch.source, 0, watch, batch.owners))[0]

    def log_likelihood(self, batch: Batch) -> Tensor:
        """[B]: each target's log-probability."""
        return batch.inputs.layout.sum(self.head.log_probs_of(self(batch), batch.labels))

    def weights(self) -> dict[str, Tensor]:
        """Every parameter once, by name, however many parts share it."""
        return {name: parameter.detach() for name, parameter in self.named_parameters()}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        for name, parameter in self.weights().items():
            parameter.copy_(weights[name])

    def frozen(self, precision: str) -> Self:
        """A copy for decoding: no dropout, no gradients, no hooks, and weights laid out for the CPU's kernels."""
        # Most of the time to copy a module would go to its dozen empty tables of hooks.
        tables = (each for module in self.modules() for each in vars(module).values() if isinstance(each, dict | set))
        network = copy.deepcopy(self, {id(table): type(table)() for table in tables if not table})
        network.eval().requires_grad_(False)
        if self.device.type == "cpu" and precision != "bfloat16":
            for module in network.modules():
                if isinstance(module, Packable):
                    module.pack(precision == "int8")
        for module in network.modules():
            # A decoding step makes dozens of calls on a few rows, and nn.Module's own look-ups would dominate it.
            vars(module).update(module._modules, **module._parameters, _compiled_call_impl=module.forward)
        return network
