"""The Transformer's encoder (Vaswani et al. 2017)."""

from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.models.blocks import Blocks
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Inlet


class TransformerEncoder(nn.Module):
    """Layers of self-attention over the whole source, each followed by a feed-forward network."""

    def __init__(self, embedding: Inlet, blocks: Blocks, layers: int) -> None:
        super().__init__()
        self.embedding, self.blocks = embedding, blocks
        self.attentions = nn.ModuleList(blocks.self_attention() for _ in range(layers))
        self.feed_forwards = nn.ModuleList(blocks.feed_forward() for _ in range(layers))
        self.norm = blocks.last_norm()

    def forward(self, source: Tokens, seen: list[Tensor] | None = None) -> Memory:
        layout = source.layout
        x, rotation = self.blocks.embed(self.embedding, source, layout.positions)
        for attention, feed_forward in zip(self.attentions, self.feed_forwards, strict=True):
            x = feed_forward(attention(x, layout, layout.view, rotation, None, seen))
        return Memory(self.norm(x), layout)
