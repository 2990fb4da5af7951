"""The Transformer's decoder (Vaswani et al. 2017)."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import View
from seqloom.kernels.pool import Pool
from seqloom.models.blocks import Blocks
from seqloom.models.interfaces import Decoded, Decoder, Memory
from seqloom.models.layers import Embedding


class State(NamedTuple):
    past: View  # each hypothesis's rows in the pools
    source: View  # and in the memories
    pools: list[Any]  # for each layer, a Pool with the keys and values of the inputs so far
    memories: list[Tensor]  # and those of the sources
    watch: bool


class TransformerDecoder(Decoder):
    """Layers of self-attention, attention to the source, and a feed-forward network.

    If it is not `causal`, self-attention has no mask, and it takes all its inputs in one call. A language model's
    `reads` no source.
    """

    def __init__(
        self, embedding: Embedding, blocks: Blocks, layers: int, causal: bool = True, reads: bool = True
    ) -> None:
        super().__init__()
        self.embedding, self.blocks, self.causal = embedding, blocks, causal
        self.attentions = nn.ModuleList(blocks.self_attention() for _ in range(layers))
        self.readers: Any = nn.ModuleList(blocks.cross_attention() for _ in range(layers * reads))
        self.feed_forwards = nn.ModuleList(blocks.feed_forward() for _ in range(layers))
        self.norm = blocks.last_norm()

    def start(self, memory: Memory, capacity: int, watch: bool) -> State:
        memories = [reader.branch.pairs(memory.values) for reader in self.readers]
        pools = [Pool(capacity) if self.causal else None for _ in self.attentions]
        return State(memory.layout.nothing, memory.layout.view, pools, memories, watch)

    def forward(self, inputs: Tokens, state: State) -> tuple[Decoded, State]:
        layout = inputs.layout
        seen: list[Tensor] | None = [] if state.watch else None
        past, positions = layout.after(state.past, state.pools[0].used if self.causal else 0)
        x, rotation = self.blocks.embed(self.embedding, inputs, positions)
        readers = iter(self.readers)
        for depth, (attention, feed_forward) in enumerate(zip(self.attentions, self.feed_forwards, strict=True)):
            x = attention(x, layout, past, rotation, state.pools[depth])
            if state.memories:
                x = next(readers)(x, layout, state.memories[depth], state.source, seen)
            x = feed_forward(x)
        return Decoded(self.norm(x), tuple(seen or ())), state._replace(past=past)
