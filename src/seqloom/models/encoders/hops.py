"""The end-to-end memory network (Sukhbaatar et al. 2015)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels import noise
from seqloom.kernels.layout import Layout, gather, on
from seqloom.models.blocks import FeedForward
from seqloom.models.encoders.nested import parts_of
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Embedding, Norm

OLDEST = 64  # sentences back from the question. Earlier ones are read too, all with this age


class MemoryNetwork(nn.Module):
    """The source's last part is the question u. Each hop adds to it: u + sum over i of softmax(u . key_i) value_i.

    A key or a value is the sum of a sentence's word vectors, weighted by their places, plus a vector for the
    sentence's age. `sets` gives each hop's two sets of vectors, by number. In training, ages skip a step with the
    chance `gaps`, as if empty memories stood between; and while `linear` is on, there is no softmax.

    Beyond the paper, a damped feed-forward network follows each hop once the softmax is on, and the question's place
    is an empty memory, which a hop can read to read nothing.
    """

    def __init__(self, size: int, width: int, sets: list[tuple[int, int]], gaps: float, dropout: float) -> None:
        super().__init__()
        self.sets, self.width, self.gaps, self.linear = sets, width, gaps, False
        count = max(map(max, sets)) + 1
        self.embedding = Embedding(size, count * width, 0)
        self.table = nn.Parameter(torch.randn(OLDEST + 1, count * width) * (count * width) ** -0.5)
        self.norms = nn.ModuleList(Norm(width) for _ in sets)
        self.steps = nn.ModuleList(FeedForward(width, 2 * width, dropout, bias=True) for _ in sets)
        self.norm = Norm(width)

    def _sentences(self, ids: Tensor, parts: Layout, wholes: Layout) -> tuple[Tensor, ...]:
        """Value k of word j of J counts 1 + 4 (k/d - 1/2)(j/J - 1/2) times, which takes two sums over the words."""
        table, starts = self.embedding.table, on(ids, parts.offsets[:-1])
        words = (parts.lengths[parts.owners] - 1).clip(1)
        real = parts.positions < words  # the mark that closes a part is no word
        plain, tilted = (
            F.embedding_bag(ids, table, starts, mode="sum", per_sample_weights=on(table, weights).to(table.dtype))
            for weights in (real, real * ((parts.positions + 0.5) / words - 0.5))
        )
        gapped = self.training and self.gaps
        skips = noise.generator().random(wholes.size) < self.gaps if gapped else np.zeros(wholes.size, bool)
        times = (1 + skips).cumsum()
        ages = times[wholes.offsets[1:] - 1][wholes.owners] - times
        slopes = torch.linspace(-2, 2, self.width, device=ids.device).repeat(table.shape[1] // self.width)
        return (plain + slopes * tilted + gather(self.table, ages.clip(max=OLDEST))).split(self.width, 1)

    def forward(self, source: Tokens, seen: list[Tensor] | None = None) -> Memory:
        """A list `seen` is given each hop's weights on the parts."""
        (parts, wholes), linear = parts_of(source), self.training and self.linear
        sentences = self._sentences(source.ids, parts, wholes)
        query = gather(sentences[0], wholes.offsets[1:] - 1)
        facts = on(query, (wholes.positions + 1 < wholes.lengths[wholes.owners])[:, None])
        sentences = tuple(each * facts for each in sentences)
        damping = on(query, np.minimum(1, 10 / wholes.lengths)[wholes.owners]).float()  # of a long story's plain sum
        for (key, value), norm, step in zip(self.sets, self.norms, self.steps, strict=True):
            scores = (sentences[key] * gather(query, wholes.owners)).sum(1)
            weights = scores * damping if linear else wholes.softmax(scores)
            query = query + wholes.sum(sentences[value] * weights[:, None])
            query = torch.lerp(query, step(query, norm), 0.0 if linear else 0.3)
            if seen is not None:
                seen.append(weights)
        return Memory(query, Layout.singles(len(query)), self.norm(query))
