"""Heads for outputs that are numbers. At each step the output either ends, or goes on with a frame."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.codecs.vocabulary import END, FRAME
from seqloom.models.heads.head import Head
from seqloom.models.interfaces import Decoded
from seqloom.models.layers import Linear, Readout


class FrameHead(Head):
    """p(END) = sigmoid(e), and p(frame) = (1 - sigmoid(e)) density(frame). A label is an id, then a frame."""

    chances = 0  # random numbers that it takes to draw a frame
    share = 1.0  # of the frames' term in the loss, beside the end's
    noise = 0.0  # on the frames that decoding feeds back, unless another is asked for
    neatness = math.inf  # likewise
    patience: int | None = None  # steps for which attention may rest past the source's last token

    def __init__(self, width: int, size: int, outputs: int) -> None:
        super().__init__()
        self.size = size  # of a frame
        self.hidden = Linear(width, 2 * width, bias=True, relu=True)
        self.output = Readout(2 * width, outputs + 1, gain=2)

    def density(self, parameters: Tensor, frames: Tensor) -> Tensor:
        """[N]: its logarithm."""
        raise NotImplementedError

    def draw(self, parameters: Tensor, chances: Tensor, neatness: float) -> Tensor:
        raise NotImplementedError

    def answer(self, decoded: Decoded) -> tuple[Tensor, Tensor]:
        """The logits of the end [N], and the density's parameters."""
        values = self.output(self.hidden(decoded.features))
        return values[:, 0] - 4, values[:, 1:]

    def _terms(self, decoded: Decoded, labels: Tensor) -> tuple[Tensor, Tensor]:
        (ending, parameters), going, ended = self.answer(decoded), labels[:, 0] == FRAME, labels[:, 0] == END
        ends = F.logsigmoid(ending) * ended + F.logsigmoid(-ending) * going
        return ends, self.density(parameters, labels[:, 1:]) * going

    def log_probs_of(self, decoded: Decoded, labels: Tensor) -> Tensor:
        return torch.add(*self._terms(decoded, labels))

    def loss(self, decoded: Decoded, labels: Tensor, smoothing: float, weights: Tensor | None = None) -> Tensor:
        ends, frames = self._terms(decoded, labels)
        return -(ends + self.share * frames).sum()


class SpectrogramHead(FrameHead):
    """Each value is Laplace-distributed, with a learned scale: the L1 loss of Wang et al. (2017) as a likelihood.

    It writes the centres. Noise drawn for each value apart would only be hiss.
    """

    def __init__(self, width: int, size: int, noise: float) -> None:
        super().__init__(width, size, size)
        self.noise = noise
        self.log_scale, self.share = nn.Parameter(torch.full([size], -1.0)), 4 / size

    def density(self, parameters: Tensor, frames: Tensor) -> Tensor:
        log_scale = self.log_scale.clamp(min=-4)
        return -((frames - parameters).abs() * (-log_scale).exp()).sum(1) - (log_scale + math.log(2)).sum()

    def draw(self, parameters: Tensor, chances: Tensor, neatness: float) -> Tensor:
        return parameters


class MixtureHead(FrameHead):
    """A step of the pen is a mixture of bivariate Gaussians, with a Bernoulli pen bit (Graves 2013).

    Unlike the paper's, each component has its own pen bit, since a lifted pen takes a longer step. Deviations have
    a floor, and correlations stay off 1. Neatness b is the paper's bias: it multiplies the logits by 1 + b, and
    the deviations by exp(-b).
    """

    chances, neatness = 4, 1.0

    def __init__(self, width: int, components: int, patience: int | None) -> None:
        super().__init__(width, 3, 7 * components)
        self.patience = patience
        self.spread = nn.Parameter(torch.randn(2, components) * 0.7)  # so that the components start apart

    def _parts(self, parameters: Tensor) -> tuple[Tensor, ...]:
        logits, x, y, wide, tall, slant, lifted = parameters.unflatten(1, (7, -1)).unbind(1)
        deviations = (F.softplus(each - 0.5) + 0.02 for each in (wide, tall))
        return logits, x + self.spread[0], y + self.spread[1], *deviations, 0.99 * slant.tanh(), 2 * lifted - 2

    def density(self, parameters: Tensor, frames: Tensor) -> Tensor:
        logits, x, y, wide, tall, slant, lifted = self._parts(parameters)
        across, down, rest = (frames[:, :1] - x) / wide, (frames[:, 1:2] - y) / tall, 1 - slant**2
        squares = across**2 + (down - slant * across) ** 2 / rest
        gaussians = -squares / 2 - (2 * math.pi * wide * tall * rest.sqrt()).log()
        terms = logits.log_softmax(1) + gaussians + F.logsigmoid(lifted * (2 * frames[:, 2:] - 1))
        floor = terms.detach().amax(1, keepdim=True) - 30  # keeps out slow subnormal numbers
        return terms.maximum(floor).logsumexp(1)

    def draw(self, parameters: Tensor, chances: Tensor, neatness: float) -> Tensor:
        logits, *parts = self._parts(parameters)
        chosen = (((1 + neatness) * logits).softmax(1).cumsum(1)[:, :-1] < chances[:, :1]).sum(1, keepdim=True)
        x, y, wide, tall, slant, lifted = (part.gather(1, chosen)[:, 0] for part in parts)
        a, b = (torch.special.ndtri(chances[:, 1:3]).float() * math.exp(-neatness)).unbind(1)
        pen = chances[:, 3] < ((1 + neatness) * lifted).sigmoid()
        return torch.stack([x + wide * a, y + tall * (slant * a + (1 - slant**2).sqrt() * b), pen.float()], 1)
