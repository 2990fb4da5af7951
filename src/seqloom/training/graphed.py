"""Working out a batch's gradient as one CUDA graph. Batches are padded to a few shapes, and each shape has a graph."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from seqloom.codecs.vocabulary import PAD
from seqloom.data.batches import MOST_PADDING, Batch, Pairs, Sequences, Tokens
from seqloom.inference.graphed import runs_as_graph
from seqloom.kernels.graphs import Graph
from seqloom.kernels.layout import on
from seqloom.kernels.packed import Packed
from seqloom.kernels.padded import Padded
from seqloom.models.attention.focus import Monotonic
from seqloom.models.decoders.transformer import TransformerDecoder
from seqloom.models.encoders.transformer import TransformerEncoder
from seqloom.models.network import Network
from seqloom.training.objectives.feeding import teacher_forcing
from seqloom.training.objectives.likelihood import Likelihood, Objective

MOST_GRAPHS = 48


def _rounded(size: int, choices: int = 2) -> int:
    """Up to one of a few sizes in each octave."""
    unit = max(4, (1 << size.bit_length()) // (2 * choices))
    return -(-size // unit) * unit


def _padded(side: Sequences, count: int, device: torch.device) -> Tokens:
    steps = _rounded(int(side.lengths.max()))
    ids, lengths = (torch.from_numpy(part).to(device) for part in side.padded(count, steps))
    return Tokens(ids.flatten(), Padded(lengths, steps))


def _filled(side: Sequences, count: int) -> Sequences:
    """With short sequences of PAD, up to `count` of them and a round number of rows."""
    spare = count - len(side)
    rows = _rounded(len(side.ids) + spare, 4) - len(side.ids)
    lengths = (rows + np.arange(spare)) // spare
    return Sequences(np.append(side.ids, np.full(rows, PAD)), np.append(side.lengths, lengths))


def _packed(side: Sequences, count: int, device: torch.device) -> Tokens:
    side = _filled(side, count)
    ids = torch.from_numpy(side.ids).to(device)
    return Tokens(ids, Packed(side.layout, max(64, _rounded(int(side.lengths.max()), 1)), ids))


def _tensors(batch: Batch) -> list[Tensor]:
    sides: Any = batch.source, batch.inputs
    return [batch.labels, *(x for side in sides for x in (side.ids, side.layout.books))]


class GradientGraphs:
    def __init__(self, network: Network) -> None:
        self.device = network.device
        self.packs = type(network.encoder) is TransformerEncoder and type(network.decoder) is TransformerDecoder
        self.graphs: dict[tuple[int, ...], tuple[Batch, Graph]] = {}

    @classmethod
    def of(cls, network: Network, objective: Objective) -> Self | None:
        """None unless training is plain teacher forcing: anything else draws or decides on the host."""
        plain = type(objective) is Likelihood and objective.feeding is teacher_forcing
        plain = plain and not (objective.disturbances or objective.penalties)
        noisy = any(isinstance(module, Monotonic) for module in network.modules())
        return cls(network) if plain and not noisy and runs_as_graph(network) else None

    def batch(self, pairs: Pairs) -> Batch | None:
        """The pairs in one of a few shapes, unless that takes too much padding. A loop over time needs a rectangle."""
        (sources, targets, _), device = pairs, self.device
        count, fixed = (
            (_rounded(len(sources) * 9 // 8 + 1), _packed) if self.packs else (_rounded(len(sources)), _padded)
        )
        source, inputs = fixed(sources, count, device), fixed(targets.shifted(), count, device)
        if len(source.ids) + len(inputs.ids) > MOST_PADDING * pairs.sizes.sum():
            return None
        labels = _filled(targets, count).ids if self.packs else targets.padded(count, len(inputs.ids) // count)[0]
        return Batch(source, inputs, on(inputs.ids, labels.ravel()), targets.layout.size, pairs, 1)

    def run(self, differentiate: Callable[[Batch], Any], batch: Batch) -> tuple[Sequence[Tensor], Tensor, int]:
        """The first batch of a shape becomes its graph's input, and later ones are copied into it."""
        if not isinstance(batch.inputs.layout, Padded | Packed):
            return differentiate(batch)
        shape = (len(batch.inputs.layout), *map(len, _tensors(batch)))
        if shape not in self.graphs:
            if len(self.graphs) >= MOST_GRAPHS:
                return differentiate(batch)

            def function() -> list[Tensor]:
                grads, loss, _ = differentiate(batch)
                return [loss, *grads]

            self.graphs[shape] = batch, Graph(function, self.device)
        inputs, graph = self.graphs[shape]
        torch._foreach_copy_(_tensors(inputs), _tensors(batch))
        loss, *grads = graph()
        return grads, loss, batch.size
