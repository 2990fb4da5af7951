"""A shade for each pixel."""

import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.codecs.vocabulary import END, FIRST_PIECE
from seqloom.models.heads.head import Head
from seqloom.models.interfaces import Decoded
from seqloom.models.layers import Linear, Readout


class PixelHead(Head):
    """A softmax over the shades (van den Oord et al. 2016); with two, that is a Bernoulli distribution.

    The end is certain after the last pixel and impossible before it, so all pictures together have probability 1.
    """

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.hidden, self.output = Linear(width, 2 * width, bias=True, relu=True), Readout(2 * width, levels, gain=4)

    def _shades(self, decoded: Decoded) -> Tensor:
        return self.output(self.hidden(decoded.features)).log_softmax(1)

    def log_probs(self, decoded: Decoded) -> Tensor:
        assert decoded.over is not None
        shades = self._shades(decoded).masked_fill(decoded.over[:, None], -torch.inf)
        log_probs = F.pad(shades, (FIRST_PIECE, 0), value=-torch.inf)
        log_probs[:, END] = decoded.over.float().log()
        return log_probs

    def log_probs_of(self, decoded: Decoded, labels: Tensor) -> Tensor:
        return self._shades(decoded).gather(1, (labels - FIRST_PIECE).clamp(min=0)[:, None])[:, 0] * (
            labels >= FIRST_PIECE
        )

    def weighted_loss(self, decoded: Decoded, labels: Tensor, smoothing: float, weights: Tensor) -> Tensor:
        return -(self.log_probs_of(decoded, labels) * weights).sum()
