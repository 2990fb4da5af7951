"""A network as the search sees it, with each step run as one CUDA graph."""

from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from seqloom.codecs.vocabulary import START
from seqloom.data.batches import Tokens
from seqloom.inference.stepper import NextToken
from seqloom.kernels.graphs import Graph
from seqloom.kernels.hardware import compute_dtype, uses_graphs
from seqloom.kernels.layout import on
from seqloom.kernels.padded import Padded
from seqloom.kernels.pool import FixedPool
from seqloom.models import graphs
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoded, Memory
from seqloom.models.network import Network


def runs_as_graph(network: Network) -> bool:
    return uses_graphs(network.device) and isinstance(network.head, SoftmaxHead) and graphs.takes_padding(network)


class GraphStepper:
    """Every step runs `width` hypotheses for each of `owners`, live or not, with room for the `longest` output."""

    def __init__(self, network: Network, source: Tokens, owners: np.ndarray, width: int, longest: int) -> None:
        (values, layout, summary, _), most = network.encode(source), len(owners) * width
        rows = layout.pad(values)
        memory = Memory(rows.flatten(0, 1), Padded(on(values, layout.lengths), rows.shape[1]), summary)

        dtype = compute_dtype(values) if values.is_cuda else values.dtype

        def widened(x: Tensor) -> Tensor:
            return x if x.numel() else F.pad(x, (0, longest))  # the past's rows

        def pool(_: object) -> FixedPool:
            return FixedPool(values.new_zeros(most * longest, 2 * values.shape[1], dtype=dtype))

        state = graphs.mapped(network.start(memory, owners=np.resize(owners, most)), widened, pool)
        fed = source.ids.new_zeros(2, most)  # parents and tokens

        def step() -> Tensor:
            decoded, after = graphs.step(network, state, *fed)
            for old, new in zip(graphs.tensors_of(state), graphs.tensors_of(after), strict=True):
                if new is not old:
                    old.copy_(new if new.shape == old.shape else new[:, :longest])
            return decoded.features

        self.head, self.count, self.fed, self.graph = network.head, len(owners), fed, Graph(step, values.device)

    def start(self) -> tuple[NextToken, Any]:
        return self.step(None, np.arange(self.count), np.full(self.count, START))

    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        self.fed[:, : len(tokens)] = on(self.fed, np.stack([parents, tokens]))
        return NextToken(self.head, Decoded(self.graph()[: len(tokens)])), None
