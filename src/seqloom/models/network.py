"""An encoder, a decoder and a head, joined."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn

from seqloom.data.batches import Batch, Tokens
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoder
from seqloom.models.layers import Packable


class Network(nn.Module):
    def __init__(self, encoder: nn.Module, decoder: Decoder, head: SoftmaxHead) -> None:
        super().__init__()
        self.encoder, self.decoder, self.head = encoder, decoder, head

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def start(self, source: Tokens, capacity: int = 0) -> Any:
        """The decoder's state once the sources are read."""
        return self.decoder.start(self.encoder(source), capacity)

    def forward(self, batch: Batch) -> Tensor:
        """The features [N, D] that predict `batch.labels`, under teacher forcing."""
        return self.decoder(batch.inputs, self.start(batch.source))[0]

    def weights(self) -> dict[str, Tensor]:
        """Every parameter once, by name, however many parts share it."""
        return {name: parameter.detach() for name, parameter in self.named_parameters()}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        for name, parameter in self.weights().items():
            parameter.copy_(weights[name])

    def frozen(self, precision: str) -> Self:
        """A copy for decoding: no dropout, no gradients, no hooks, and weights laid out for the CPU's kernels."""
        network = copy.deepcopy(self).eval().requires_grad_(False)
        if self.device.type == "cpu" and precision != "bfloat16":
            for module in network.modules():
                if isinstance(module, Packable):
                    module.pack(precision == "int8")
        for module in network.modules():
            # A decoding step makes dozens of calls on a few rows, and nn.Module's own look-ups would dominate it.
            vars(module).update(module._modules, **module._parameters, _compiled_call_impl=module.forward)
        return network
