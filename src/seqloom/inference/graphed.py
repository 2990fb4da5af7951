"""A network as the search sees it, with each step run as one CUDA graph."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.codecs.vocabulary import START
from seqloom.data.batches import Tokens
from seqloom.inference.stepper import NextToken
from seqloom.kernels.graphs import Graph
from seqloom.kernels.hardware import compute_dtype, uses_graphs
from seqloom.kernels.layout import on
from seqloom.kernels.packed import Packed
from seqloom.kernels.pool import FixedPool
from seqloom.models import graphs
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoded, Memory, reorder
from seqloom.models.network import Network

LEAST_ROOM = 16  # steps
SPARE_ROWS = 32_000  # of the past. Reading this many in vain costs less than recording again


def runs_as_graph(network: Network) -> bool:
    return uses_graphs() and isinstance(network.head, SoftmaxHead) and graphs.takes_padding(network)


class GraphStepper:
    """A graph steps `width` hypotheses for each output still wanted, live or not, and has room for a past of some
    length. When that is full, a new graph has twice the room, for the outputs that are left.
    """

    def __init__(self, network: Network, source: Tokens, owners: np.ndarray, width: int, longest: int) -> None:
        values, layout, summary, _ = network.encode(source)
        memory = Memory(values, Packed(layout, int(layout.lengths.max()), values), summary)
        shape = len(owners) * width * longest, 2 * values.shape[1]
        dtype = compute_dtype(values) if values.is_cuda else values.dtype
        state = network.start(memory, owners=owners)
        self.state = graphs.mapped(state, lambda x: x, lambda _: FixedPool(values.new_empty(shape, dtype=dtype)))
        self.growing = [not x.numel() for x in graphs.tensors_of(self.state)]  # the past's rows
        self.network, self.width, self.longest = network, width, longest
        self.outputs, self.time, self.room = np.arange(len(owners)), 0, 0  # the first for each hypothesis

    def start(self) -> tuple[NextToken, Any]:
        return self.step(None, self.outputs, np.full(len(self.outputs), START))

    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        self.outputs = self.outputs[parents]
        if self.time == self.room:
            self.make_room(parents)
            parents = np.arange(len(parents))
        self.time += 1
        self.fed[:, : len(tokens)] = on(self.fed, np.stack([parents, tokens]))
        return NextToken(self.network.head, Decoded(self.graph()[0][: len(tokens)])), None

    def make_room(self, parents: np.ndarray) -> None:
        most, growing, network = len(np.unique(self.outputs)) * self.width, iter(self.growing), self.network
        room = min(self.longest, max(2 * self.room, LEAST_ROOM, SPARE_ROWS // most))
        state = self.state = graphs.mapped(
            reorder(self.state, np.resize(parents, most)),
            lambda x: F.pad(x, (0, room - self.room)) if next(growing) else x,
            lambda pool: pool,
        )
        fed = self.fed = torch.zeros(2, most, dtype=torch.int64, device=network.device)  # parents and tokens

        def step() -> list[Tensor]:
            decoded, after = graphs.step(network, state, *fed)
            for old, new in zip(graphs.tensors_of(state), graphs.tensors_of(after), strict=True):
                if new is not old:
                    old.copy_(new if new.shape == old.shape else new[:, :room])
            return [decoded.features]

        self.graph, self.room = Graph(step, network.device, warm=self.time > 0), room
