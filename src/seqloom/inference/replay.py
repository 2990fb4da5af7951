"""A frozen Transformer as the search sees it, with each step replayed from a trace of the model's own code."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch

from seqloom.codecs.vocabulary import START
from seqloom.data.batches import Tokens
from seqloom.inference.stepper import NextToken
from seqloom.kernels.cpu.replay import replay
from seqloom.kernels.cpu.simd import LANES
from seqloom.kernels.hardware import array
from seqloom.kernels.layout import Layout
from seqloom.kernels.positions import tables_for
from seqloom.kernels.tracing import Tape, Traced
from seqloom.models.decoders.transformer import TransformerDecoder
from seqloom.models.encoders.transformer import TransformerEncoder
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoded, Memory
from seqloom.models.layers import Embedding, Linear
from seqloom.models.network import Network

SINGLES = np.zeros(0, np.int64)  # as offsets: a row for each sequence


class Trace:
    """The decoder's step, and the way from the source's tokens to its keys and values if that is a Transformer too."""

    def __init__(self, network: Network, decoder: TransformerDecoder, like: np.ndarray) -> None:
        self.width, self.head_size = decoder.blocks.width, decoder.blocks.width // decoder.blocks.heads
        self.dtype = torch.bfloat16 if like.dtype == np.int32 else torch.float32  # of the stores: half the traffic
        self.tapes = reading, step = Tape(), Tape()
        one: Any = Layout.singles(1)
        ids: Any = Traced(reading)
        encoder = network.encoder
        whole = isinstance(encoder, TransformerEncoder) and isinstance(encoder.embedding, Embedding)
        memory = encoder(Tokens(ids, one)) if whole else Memory(reading.register(self.width), one)  # type: ignore[arg-type]
        state: Any = decoder.start(memory, 0, False)
        state = state._replace(memories=[pairs.keep(past=False) for pairs in state.memories])
        ids = Traced(step)
        decoder(Tokens(ids, one), state)[0].features.give()
        vectors = (0,) * (self.head_size // LANES)
        self.reading = (reading.program(), reading.columns, like, vectors) if whole else None
        self.step = step.program(), step.columns, like, vectors

    def stores(self, tape: Tape, rows: int) -> np.ndarray:
        return np.empty((tape.stores, rows, 2 * self.width), np.uint16 if self.dtype is torch.bfloat16 else np.float32)


_traces: WeakKeyDictionary[Network, Trace | None] = WeakKeyDictionary()


def trace_of(network: Network) -> Trace | None:
    """None unless its decoder is a Transformer's that runs wholly on packed kernels."""
    if network not in _traces:
        decoder, weights = network.decoder, [m.packed for m in network.modules() if isinstance(m, Linear | SoftmaxHead)]
        trace = None
        if isinstance(decoder, TransformerDecoder) and isinstance(network.head, SoftmaxHead) and all(weights):
            assert weights[0] is not None
            if decoder.causal and decoder.blocks.width % (LANES * decoder.blocks.heads) == 0:
                trace = Trace(network, decoder, weights[0].panels)
        _traces[network] = trace
    return _traces[network]


class Replayed(NamedTuple):
    """`NextToken`, without the detour through a tensor where only the best few tokens are asked for."""

    head: SoftmaxHead
    features: np.ndarray

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self.head.best(self.features, k)

    def log_probs(self) -> np.ndarray:
        return NextToken(self.head, Decoded(torch.from_numpy(self.features))).log_probs()


class ReplayStepper:
    """It takes `NetworkStepper`'s arguments, and the `longest` output."""

    def __init__(
        self, trace: Trace, network: Network, source: Any, capacity: int, owners: np.ndarray | None, longest: int
    ) -> None:
        self.head: Any = network.head
        self.trace, self.owners, layout = trace, owners, source.layout
        longest = max(longest, layout.view.rows.shape[1])
        tables = tables_for(longest, trace.width), tables_for(longest, trace.head_size)
        self.sources, self.view = trace.stores(trace.tapes[0], layout.size), layout.view
        self.stores, self.used, self.fixed = trace.stores(trace.tapes[1], capacity), 0, (*trace.step, *tables)
        self.everyone, self.empty = np.arange(len(layout)), np.zeros((len(layout), 0), np.int64)
        if trace.reading and isinstance(source, Tokens):
            ids, sources = network.embedding.known(source).ids.numpy(), self.sources
            given = ids, layout.offsets, self.everyone, self.empty, sources, 0, *self.view, sources, 0
            replay(*trace.reading, *tables, *given)
        else:
            for store, pairs in zip(self.sources, network.start(source).memories, strict=True):
                store[:] = array(pairs.to(trace.dtype))

    def start(self) -> tuple[Replayed, Any]:
        parents = self.everyone if self.owners is None else self.owners
        return self.step((self.empty, *self.view), parents, np.full(len(parents), START))

    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[Replayed, Any]:
        (past, rows, counts), used = state, self.used
        self.used += len(tokens)
        if self.used > self.stores.shape[1]:
            raise IndexError("The search has fed more tokens than it made room for.")
        features, *state = replay(
            *self.fixed, tokens, SINGLES, parents, past, self.stores, used, rows, counts, self.sources, self.trace.width
        )
        return Replayed(self.head, features), state
