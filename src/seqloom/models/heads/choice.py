"""One of a few choices at each step of an output whose length is known: a pixel's shade, a label or a tag."""

import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.codecs.vocabulary import END, FIRST_PIECE, PAD
from seqloom.models.heads.head import Head
from seqloom.models.interfaces import Decoded
from seqloom.models.layers import Linear, Readout


class ChoiceHead(Head):
    """A hidden layer, then a softmax over the `choices`; with two, that is a Bernoulli distribution.

    The end is certain after the last step and impossible before it, so all outputs together have probability 1.
    """

    def __init__(self, width: int, choices: int, dropout: float = 0) -> None:
        super().__init__()
        self.hidden = Linear(width, 2 * width, bias=True, relu=True, dropout=dropout)
        self.output = Readout(2 * width, choices, gain=4)

    def _choices(self, decoded: Decoded) -> Tensor:
        return self.output(self.hidden(decoded.features)).log_softmax(1)

    def _chosen(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return log_probs.gather(1, (labels - FIRST_PIECE).clamp(min=0)[:, None])[:, 0]

    def log_probs(self, decoded: Decoded) -> Tensor:
        assert decoded.over is not None
        choices = self._choices(decoded).masked_fill(decoded.over[:, None], -torch.inf)
        log_probs = F.pad(choices, (FIRST_PIECE, 0), value=-torch.inf)
        log_probs[:, END] = decoded.over.float().log()
        return log_probs

    def log_probs_of(self, decoded: Decoded, labels: Tensor) -> Tensor:
        assert decoded.over is not None
        possible = torch.where(decoded.over, labels == END, labels >= FIRST_PIECE) | (labels == PAD)
        return self._chosen(self._choices(decoded), labels) * (labels >= FIRST_PIECE) + possible.float().log()

    def weighted_loss(self, decoded: Decoded, labels: Tensor, smoothing: float, weights: Tensor) -> Tensor:
        return -(self._chosen(self._choices(decoded), labels) * weights * (labels >= FIRST_PIECE)).sum()
