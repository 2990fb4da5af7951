"""Working out a batch's gradient as one CUDA graph. Batches are padded to a few shapes, and each shape has a graph."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from seqloom.data.batches import MOST_PADDING, Batch, Pairs, Tokens
from seqloom.kernels.graphs import Graph
from seqloom.kernels.hardware import uses_graphs
from seqloom.kernels.padded import Padded
from seqloom.models.attention.focus import Monotonic
from seqloom.models.graphs import takes_padding
from seqloom.models.network import Network
from seqloom.training.objectives.feeding import teacher_forcing
from seqloom.training.objectives.likelihood import Likelihood, Objective

MOST_GRAPHS = 48


def _rounded(size: int) -> int:
    """Up to one of two sizes in each octave."""
    unit = max(4, 1 << max(0, size.bit_length() - 2))
    return -(-size // unit) * unit


def fixed_batch(pairs: Pairs, device: torch.device) -> Batch | None:
    count, (sources, targets, _) = _rounded(len(pairs.sources)), pairs
    steps = [_rounded(int(side.lengths.max())) for side in (sources, targets)]
    if count * sum(steps) > MOST_PADDING * pairs.sizes.sum():
        return None
    tokens = []
    for side, most in zip((sources, targets.shifted(), targets), (*steps, steps[1]), strict=True):
        ids, lengths = (torch.from_numpy(part).to(device) for part in side.padded(count, most))
        tokens.append(Tokens(ids.flatten(), Padded(lengths, most)))
    return Batch(tokens[0], tokens[1], tokens[2].ids, targets.layout.size, pairs, 1)


def _tensors(batch: Batch) -> list[Any]:
    return [batch.labels, *(x for side in (batch.source, batch.inputs) for x in (side.ids, side.layout.lengths))]


class GradientGraphs:
    def __init__(self, device: torch.device) -> None:
        self.device, self.pool = device, torch.cuda.graph_pool_handle() if device.type == "cuda" else None
        self.graphs: dict[tuple[int, ...], tuple[Batch, Graph]] = {}

    @classmethod
    def of(cls, network: Network, objective: Objective) -> Self | None:
        """None unless training is plain teacher forcing: anything else draws or decides on the host."""
        plain = type(objective) is Likelihood and objective.feeding is teacher_forcing
        plain = plain and not (objective.disturbances or objective.penalties)
        noisy = any(isinstance(module, Monotonic) for module in network.modules())
        fits = plain and takes_padding(network) and not noisy
        return cls(network.device) if fits and uses_graphs(network.device) else None

    def run(self, differentiate: Callable[[Batch], Any], batch: Batch) -> tuple[list[Tensor], Tensor, int]:
        """The first batch of a shape becomes its graph's input, and later ones are copied into it."""
        shape = tuple(len(x) for x in _tensors(batch))
        if not isinstance(batch.inputs.layout, Padded) or (
            shape not in self.graphs and len(self.graphs) >= MOST_GRAPHS
        ):
            return differentiate(batch)
        if shape not in self.graphs:
            self.graphs[shape] = batch, Graph(partial(differentiate, batch), self.device, self.pool)
        inputs, graph = self.graphs[shape]
        torch._foreach_copy_(_tensors(inputs), _tensors(batch))
        grads, loss, _ = graph()  # the next graph may write over these
        return list(torch._foreach_mul([grad.to_dense() for grad in grads], 1)), loss.clone(), batch.size
