"""An encoder made of encoders: letters into words, words into sentences or turns, and those into a whole."""

import numpy as np
from torch import Tensor, nn

from seqloom.codecs.vocabulary import SEPARATOR
from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Layout, gather, on
from seqloom.models.encoders.pooling import Pooling
from seqloom.models.encoders.recurrent import RecurrentEncoder
from seqloom.models.interfaces import Memory


def parts_of(source: Tokens) -> tuple[Layout, Layout]:
    """The rows of each part, which ends in SEPARATOR or with its source; and the parts of each source."""
    closing = (source.ids == SEPARATOR).numpy(force=True)
    closing[source.layout.offsets[1:] - 1] = True
    lasts = np.flatnonzero(closing)
    return Layout(np.diff(lasts, prepend=-1)), Layout(np.bincount(source.layout.owners[lasts]))


class NestedEncoder(nn.Module):
    """`inner` reads each part alone, `pooling` makes it a code, and `outer` reads the codes (Serban et al. 2016).

    A guided pooling gets the mean state of the part before. The memory has a row for each part; or if it is
    `by_token`, each token's own state plus its part's.
    """

    def __init__(
        self, inner: RecurrentEncoder, pooling: Pooling, outer: RecurrentEncoder, by_token: bool = False
    ) -> None:
        super().__init__()
        self.inner, self.pooling, self.outer, self.by_token = inner, pooling, outer, by_token

    def codes(self, source: Tokens, seen: list[Tensor] | None = None) -> tuple[Tensor, Layout, Memory]:
        """The parts' codes and their layout, and the tokens' states."""
        parts, wholes = parts_of(source)
        tokens, guides = self.inner(source._replace(layout=parts)), None
        if self.pooling.guide:
            means = parts.sum(tokens.values) / on(tokens.values, parts.lengths[:, None])
            guides = means.roll(1, 0) * on(means, wholes.positions[:, None] > 0)
        return self.pooling(tokens, seen, guides), wholes, tokens

    def forward(self, source: Tokens, seen: list[Tensor] | None = None) -> Memory:
        codes, wholes, tokens = self.codes(source, seen)
        memory = self.outer.advance(codes, wholes)[0]
        if self.by_token:
            return Memory(tokens.values + gather(memory.values, tokens.layout.owners), source.layout, memory.summary)
        return memory
