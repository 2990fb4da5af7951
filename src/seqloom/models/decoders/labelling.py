"""What stands in a decoder's place where nothing is left to generate: outputs are read off the encoder."""

from typing import Any

import numpy as np

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import gather, on
from seqloom.models.interfaces import Decoded, Decoder, Memory
from seqloom.models.layers import Embedding


class Labeller(Decoder):
    """One label for the source's summary. Or, given an `embedding`, a label for each row of the memory, which also
    sees the label before it.
    """

    def __init__(self, embedding: Embedding | None = None) -> None:
        super().__init__()
        self.embedding = embedding

    def start(self, memory: Memory, capacity: int, watch: bool) -> Any:
        if self.embedding:
            return [memory.values], memory.layout.offsets[:-1], memory.layout.offsets[1:]
        rows = np.arange(len(memory.layout))
        return [memory.summary], rows, rows + 1

    def forward(self, inputs: Tokens, state: Any) -> tuple[Decoded, Any]:
        ((values,), starts, ends), layout = state, inputs.layout
        rows, last = starts[layout.owners] + layout.positions, ends[layout.owners] - 1
        x = gather(values, np.minimum(rows, last))
        x = self.embedding(inputs, x) if self.embedding else x
        return Decoded(x, over=on(x, rows > last)), ([values], starts + layout.lengths, ends)
