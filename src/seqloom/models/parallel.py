"""A network that writes every position at once."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqloom.data.batches import Batch, Sequences, Tokens
from seqloom.kernels.layout import Layout, gather, on
from seqloom.models.heads.slots import Filled, Slots
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoded, Decoder, Memory
from seqloom.models.network import Network


class ParallelNetwork(Network):
    """Non-autoregressive decoding (Gu et al. 2018): given the source, slots are independent of each other's output.

    The decoder has no causal mask. Its inputs are the encoder's states, spread evenly over the slots.
    """

    head: SoftmaxHead

    def __init__(self, encoder: nn.Module, decoder: Decoder, head: SoftmaxHead, slots: Slots) -> None:
        super().__init__(encoder, decoder, head)
        self.slots = slots

    def fill(self, memory: Memory, state: Any, layout: Layout, shown: np.ndarray | None = None) -> Filled:
        """Run the decoder from its `state` on these slots. Where `shown` [N] is not zero, it is the slot's input."""
        owners, sources, embedding = layout.owners, memory.layout, self.head.embedding
        places = (2 * layout.positions + 1) * sources.lengths[owners] // (2 * layout.lengths[owners])
        vectors = gather(memory.values, sources.offsets[owners] + places) * embedding.width**-0.5
        ids = on(vectors, owners if shown is None else shown)
        if shown is not None:
            vectors = torch.where(ids[:, None] > 0, embedding.look_up(ids), vectors)
        return Filled(memory, layout, self.decoder(Tokens(ids, layout, vectors), state)[0])

    def prepare(self, batch: Batch, watch: bool = False) -> tuple[Memory, Any, Layout, Sequences]:
        """What `fill` takes for a batch, and its targets. A last sequence of padding rounds the slots off."""
        memory, targets = self.encode(batch.source), batch.targets
        counts = self.slots.count(memory, targets)
        counts[-1] += -counts.sum() % batch.multiple
        return memory, self.decoder.start(memory, 0, watch), Layout(counts), targets

    def forward(self, batch: Batch, watch: bool = False) -> Decoded:
        return self.fill(*self.prepare(batch, watch)[:3]).decoded

    def log_likelihood(self, batch: Batch) -> Tensor:
        """Minus infinity for a target that the slots cannot spell."""
        memory, state, layout, targets = self.prepare(batch)
        filled = self.fill(memory, state, layout)
        scores = self.slots.log_likelihood(self.head.log_probs(filled.decoded), filled, targets)
        return scores.masked_fill(on(scores, ~self.slots.fit(layout, targets)), -torch.inf)
