"""Pointing at the source, for any decoder."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.codecs.vocabulary import END, PAD
from seqloom.data.batches import Tokens
from seqloom.kernels.layout import gather
from seqloom.models.attention.readers import Reader
from seqloom.models.interfaces import Decoded, Decoder, Memory, Pointed
from seqloom.models.layers import Embedding, Norm

REACH = 6  # tokens just written that are compared with the source


def _runs(sources: Tensor, written: Tensor) -> Tensor:
    """[N, S]: how many of the last tokens `written` [N, REACH] stand just before each position of `sources`."""
    before = F.pad(sources, (REACH, 0), value=-1)
    matching, runs = sources != END, torch.zeros_like(sources, dtype=torch.float32)
    for back in reversed(range(REACH)):
        matching &= before[:, back : back + sources.shape[1]] == written[:, back, None]
        runs += matching
    return runs


class Pointer(Decoder):
    """A decoder's features ask one more attention, whose weights say what to copy (See et al. 2017).

    What it reads joins the features, and from them a gate decides between generating and copying.

    Beyond the paper, a position gets a bonus if the tokens before it are the ones just written, and more the more
    of them are. So a name is copied to its end even if its pieces are unseen or repeated, as in 1000.
    """

    def __init__(self, decoder: Decoder, embedding: Embedding, attention: Reader) -> None:
        super().__init__()
        self.decoder, self.embedding, self.attention, self.recurrent = decoder, embedding, attention, decoder.recurrent
        self.norm = Norm(embedding.width)
        self.carry_on = nn.Parameter(torch.zeros(2 * embedding.width))  # the features set the bonus
        self.gate, self.bias = nn.Parameter(torch.zeros(embedding.width)), nn.Parameter(torch.zeros(1))

    def start(self, memory: Memory, capacity: int, watch: bool) -> Any:
        assert memory.ids is not None
        ids = memory.layout.pad(memory.ids)
        written = ids.new_full((ids.shape[0], REACH), PAD)
        return self.decoder.start(memory, capacity, watch), self.attention.start(memory, watch), ids, written

    def forward(self, inputs: Tokens, state: Any) -> tuple[Decoded, Any]:
        (inner, reading, ids, written), layout = state, inputs.layout
        decoded, inner = self.decoder(self.embedding.known(inputs), inner)
        written = layout.pack(torch.cat([written, layout.pad(inputs.ids)], 1)[:, 1:].unfold(1, REACH, 1))
        sources = gather(ids, layout.owners)
        runs, gains = _runs(sources, written), (decoded.features[:, None] * self.carry_on.view(2, -1)).mean(2)
        bonus = 2 * (4 * gains[:, :1]).exp() * (runs > 0) + 2 * (4 * gains[:, 1:]).exp() * runs
        context, weights, reading = self.attention.context(decoded.features, layout, reading, bonus)
        x = self.norm(self.attention.output(context, residual=decoded.features))
        pointed = Pointed((x * self.gate).sum(1) + self.bias, weights, sources)
        state = inner, reading, ids, gather(written, layout.offsets[1:] - 1)
        return Decoded(x, (*decoded.weights, weights[:, None]), pointed), state
