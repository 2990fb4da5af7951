"""From rows of numbers to a vector for each. They stand where a table of embeddings stands for text."""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.codecs.media.images import CELL
from seqloom.codecs.vocabulary import PAD, START
from seqloom.data.batches import Tokens
from seqloom.kernels.hardware import compute_dtype
from seqloom.kernels.layout import Layout, gather
from seqloom.kernels.noise import dropout
from seqloom.models.layers import Inlet, Linear, Norm


class Front(Inlet):
    reach = 0  # how many rows before its own a vector depends on

    def vectors(self, frames: Tensor, tokens: Tokens) -> Tensor:
        raise NotImplementedError

    def forward(self, tokens: Tokens, added: Tensor | None = None) -> Tensor:
        assert tokens.frames is not None
        x = self.vectors(tokens.frames, tokens).float()
        return dropout(x if added is None else x + added, self.dropout if self.training else 0)


class Features(Front):
    """A projection of a backbone's `features`, normalised, and of whatever follows them in a row."""

    def __init__(self, size: int, features: int, width: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.features, self.project = features, Linear(size, width, bias=True)

    def vectors(self, frames: Tensor, tokens: Tokens) -> Tensor:
        x = torch.cat([F.layer_norm(frames[:, : self.features], [self.features]), frames[:, self.features :]], 1)
        return self.project(dropout(x, self.dropout if self.training else 0))


class Prenet(Front):
    """Two layers on the frame that was written last (Wang et al. 2017)."""

    def __init__(self, size: int, width: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.first = Linear(size, width, bias=True, relu=True)
        self.second, self.start = Linear(width, width), nn.Parameter(torch.randn(width))

    def vectors(self, frames: Tensor, tokens: Tokens) -> Tensor:
        return self.second(self.first(frames.asinh())) + (tokens.ids == START)[:, None] * self.start


def _windows(x: Tensor, layout: Layout, steps: np.ndarray) -> Tensor:
    """[N, steps, ...]: each row's neighbours at these distances. A sequence's first and last rows repeat."""
    places = (layout.positions[:, None] + steps).clip(0, layout.lengths[layout.owners, None] - 1)
    return gather(x, layout.offsets[layout.owners, None] + places)


class Signal(Front):
    """A projection, then residual convolutions over time. A `causal` one sees no later row."""

    def __init__(self, size: int, width: int, dropout: float, causal: bool, layers: int = 2) -> None:
        super().__init__(width, dropout)
        self.project, self.steps = Linear(size, width, bias=True), np.arange(3) - 1 - causal
        self.norms = nn.ModuleList(Norm(width) for _ in range(layers))
        self.filters = nn.ModuleList(
            Linear(3 * width, width, bias=True, relu=True, dropout=dropout) for _ in self.norms
        )
        self.reach = -int(self.steps[0]) * layers

    def vectors(self, frames: Tensor, tokens: Tokens) -> Tensor:
        x = self.project(frames).float()
        for norm, filters in zip(self.norms, self.filters, strict=True):
            x = filters(_windows(norm(x), tokens.layout, self.steps).flatten(1), residual=x)
        return x


class Convolutions(nn.Module):
    """relu(conv(x)) through these numbers of `channels`. The first few, `halving`, halve the picture's sides."""

    def __init__(self, channels: list[int], halving: int) -> None:
        super().__init__()
        self.halving = halving
        self.filters = nn.ParameterList(torch.randn(b, 9 * a) * (2 / (9 * a)) ** 0.5 for a, b in pairwise(channels))
        self.biases = nn.ParameterList(torch.zeros(count) for count in channels[1:])

    def forward(self, pictures: Tensor) -> Tensor:
        """Channels come last, in and out."""
        x = pictures.permute(0, 3, 1, 2)
        for depth, (filters, bias) in enumerate(zip(self.filters, self.biases, strict=True)):
            kernel = filters.view(len(filters), 3, 3, -1).permute(0, 3, 1, 2)  # a matrix, so that Muon can train it
            x = F.conv2d(x, kernel, bias, 1 + (depth < self.halving), 1).relu_()
        return x.permute(0, 2, 3, 1)


def _standardised(rows: Tensor) -> Tensor:
    """Each row of bytes less its mean, over its deviation: brightness and contrast then do not matter."""
    return F.layer_norm(rows, rows.shape[1:], eps=25)


class PictureCnn(Front):
    """A small CNN over a picture of `down` x `across` cells, with a learned vector for each cell's place."""

    def __init__(self, down: int, across: int, channels: int, width: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.down, self.across = down, across
        self.convolutions, self.project = Convolutions([channels, 16, 32, 64, 64], 3), Linear(64, width)
        self.table = nn.Parameter(torch.randn(down * across, width) * 0.3)

    def vectors(self, frames: Tensor, tokens: Tokens) -> Tensor:
        real = int((tokens.ids != PAD).sum())
        cells = _standardised(frames[:real].view(real // len(self.table), -1))
        pictures = cells.view(len(cells), self.down, self.across, CELL, -1).transpose(2, 3)
        maps = self.convolutions(pictures.reshape(len(cells), CELL * self.down, CELL * self.across, -1))
        x = self.project(maps.flatten(0, 2)).view(len(cells), len(self.table), -1) + self.table
        return F.pad(x.flatten(0, 1), (0, 0, 0, len(frames) - real))


class FilmCnn(Signal):
    """A small CNN over each frame and its change from the one before, then convolutions over time.

    Its first layer takes squares of 4 x 4 pixels that do not overlap, which is one matrix product.
    """

    def __init__(self, down: int, across: int, channels: int, width: int, dropout: float, causal: bool) -> None:
        super().__init__(down * across // 64 * 48, width, dropout, causal)
        self.down, self.across, self.reach = down // 4, across // 4, self.reach + 1
        self.squares, self.convolutions = Linear(32 * channels, 32, bias=True, relu=True), Convolutions([32, 48], 1)

    def vectors(self, frames: Tensor, tokens: Tokens) -> Tensor:
        now = _standardised(frames).to(compute_dtype(frames)).view(len(frames), self.down, 4, self.across, -1)
        now = now.transpose(2, 3).flatten(3)
        change = _windows(now, tokens.layout, np.array([-1]))[:, 0].sub_(now).mul_(-4)
        squares = self.squares(torch.cat([now, change], 3).flatten(0, 2))
        maps = self.convolutions(squares.view(*now.shape[:3], -1)).flatten(1)
        return super().vectors(maps, tokens)
