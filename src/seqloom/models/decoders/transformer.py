"""The Transformer's decoder (Vaswani et al. 2017)."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Pool, View
from seqloom.models.blocks import Blocks
from seqloom.models.interfaces import Decoder, Memory
from seqloom.models.layers import Embedding


class State(NamedTuple):
    past: View  # each hypothesis's rows in the pools
    source: View  # and in the memories
    pools: list[Pool]  # for each layer, the keys and values of the inputs so far
    memories: list[Tensor]  # and those of the sources


class TransformerDecoder(Decoder):
    """Layers of masked self-attention, attention to the source, and a feed-forward network."""

    def __init__(self, embedding: Embedding, blocks: Blocks, layers: int) -> None:
        super().__init__()
        self.embedding, self.blocks = embedding, blocks
        self.attentions = nn.ModuleList(blocks.self_attention() for _ in range(layers))
        self.readers: Any = nn.ModuleList(blocks.cross_attention() for _ in range(layers))
        self.feed_forwards = nn.ModuleList(blocks.feed_forward() for _ in range(layers))
        self.norm = blocks.last_norm()

    def start(self, memory: Memory, capacity: int) -> State:
        memories = [reader.branch.pairs(memory.values) for reader in self.readers]
        return State(View.empty(len(memory.layout)), memory.layout.view, [Pool(capacity) for _ in memories], memories)

    def forward(self, inputs: Tokens, state: State) -> tuple[Tensor, State]:
        past, positions = state.past.extend(inputs.layout, state.pools[0].used)
        x, rotation = self.blocks.embed(self.embedding, inputs.ids, positions)
        layers = zip(self.attentions, self.readers, self.feed_forwards, state.pools, state.memories, strict=True)
        for attention, reader, feed_forward, pool, memory in layers:
            x = attention(x, inputs.layout, past, rotation, pool)
            x = feed_forward(reader(x, inputs.layout, memory, state.source))
        return self.norm(x), state._replace(past=past)
