"""Writing a picture pixel by pixel: as a flat sentence, or on a grid."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.codecs.vocabulary import FIRST_PIECE
from seqloom.data.batches import Tokens
from seqloom.kernels.grid import Sweep, sweep
from seqloom.kernels.layout import Layout, gather, on
from seqloom.kernels.recurrence import lstm_cell
from seqloom.models.interfaces import Decoded, Decoder, Memory
from seqloom.models.layers import Linear, Norm, Recurrent


class Shape(NamedTuple):
    down: int
    across: int
    channels: int
    levels: int

    @property
    def line(self) -> int:
        """Tokens in a row of the picture."""
        return self.across * self.channels


class Flat(nn.Module):
    """Residual LSTM layers along the sentence. The pixel above is a whole line of steps in the past."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Recurrent("lstm", width, width) for _ in range(layers))
        self.norms = nn.ModuleList(Norm(width) for _ in range(layers))

    def start(self, code: Tensor) -> Any:
        return ((torch.zeros_like(code),) * 2,) * len(self.layers)

    def forward(self, x: Tensor, layout: Layout, done: np.ndarray, state: Any) -> tuple[Tensor, Any]:
        after: list[Any] = []
        for layer, norm, before in zip(self.layers, self.norms, state, strict=True):
            out, last = layer(x, layout, before, norm)
            x, after = x + out, [*after, last]
        return x, tuple(after)


class GridLstm(nn.Module):
    """A three-dimensional grid LSTM (Kalchbrenner et al. 2016). Each block has three LSTMs, which pass a hidden
    state and a cell rightward, downward and through depth. The first two see all three incoming hidden states.
    Depth has priority: its LSTM sees the other two's new ones.

    Beyond the paper, each block's hidden state through depth is also added to its input.
    """

    def __init__(self, width: int, layers: int, line: int) -> None:
        super().__init__()
        self.line = line
        self.planes: Any = nn.ModuleList(Recurrent("lstm", width, 2 * width) for _ in range(layers))
        self.depths = nn.ModuleList(Linear(3 * width, 4 * width, bias=True) for _ in range(layers))
        self.norms = nn.ModuleList(Norm(width) for _ in range(layers))

    def start(self, code: Tensor) -> Any:
        return ((code.new_zeros(len(code), self.line, 2 * code.shape[1]),) * 2,) * len(self.planes)

    def forward(self, x: Tensor, layout: Layout, done: np.ndarray, state: Any) -> tuple[Tensor, Any]:
        plan, cell = Sweep.of(layout, done, self.line), x
        after: list[Any] = []
        for plane, depth, norm, before in zip(self.planes, self.depths, self.norms, state, strict=True):
            below = norm(x)
            out, *last = sweep(plane.gates(below), plan, plane.packed or plane.recurrent, *before)
            shown, cell = lstm_cell(depth(torch.cat([out, below], 1)), cell)
            x, after = x + shown, [*after, tuple(last)]
        return x, tuple(after)


class Raster(Decoder):
    """Gives a `stack` each pixel's place, the source's summary, and the pixels already written within `reach`.

    With a reach of 0, that is the token before alone. A grid's state comes from the left and above, so only these
    inputs show it what lies above to the right (Theis and Bethge 2015).
    """

    recurrent = True

    def __init__(self, shape: Shape, width: int, reach: int, stack: Flat | GridLstm) -> None:
        super().__init__()
        self.shape, self.stack, side = shape, stack, (reach + 1) * shape.channels - 1
        near = [(y, x) for y in range(-reach, 1) for x in range(-side, side + 1) if (y, x) < (0, 0)] or [(0, -1)]
        ups, self.sideways = np.array([(y, x) for y, x in near if abs(x) < shape.line or x == -1]).T
        self.back = -(ups * shape.line + self.sideways)
        self.clipped = bool(reach)  # a flat sentence runs on from one line's end to the next line's start
        self.spare = -len(self.back) % 16
        self.near, self.code = Linear(len(self.back) + self.spare, width), Linear(width, width, gain=0.3)
        self.table = nn.Parameter(torch.randn(shape.down + 1 + shape.line, width) * 0.3)  # rows, then columns
        self.norm = Norm(width)

    def start(self, memory: Memory, capacity: int, watch: bool) -> Any:
        code = self.code(memory.summary).float()
        return np.zeros(len(code), np.int64), code.new_zeros(len(code), self.back.max()), code, self.stack.start(code)

    def forward(self, inputs: Tokens, state: Any) -> tuple[Decoded, Any]:
        (done, history, code, inner), layout, shape = state, inputs.layout, self.shape
        shades = (inputs.ids - FIRST_PIECE) * (2 / (shape.levels - 1)) - 1
        known = torch.cat([history, layout.pad(shades * (inputs.ids >= FIRST_PIECE))], 1)
        y, x = np.divmod(done[layout.owners] + layout.positions, shape.line)
        here = layout.owners * known.shape[1] + history.shape[1] + layout.positions + 1
        near = gather(known.flatten(), here[:, None] - self.back)
        if self.clipped:
            columns = np.arange(shape.line)[:, None] + self.sideways
            near = near * on(near, ((columns >= 0) & (columns < shape.line))[x])
        places = gather(self.table, y.clip(max=shape.down)) + gather(self.table, shape.down + 1 + x)
        vectors = self.near(F.pad(near, (0, self.spare)), residual=places + gather(code, layout.owners))
        features, inner = self.stack(vectors, layout, done, inner)
        kept = (np.arange(len(layout)) * known.shape[1] + layout.lengths)[:, None] + np.arange(history.shape[1])
        decoded = Decoded(self.norm(features), over=on(features, y >= shape.down))
        return decoded, (done + layout.lengths, gather(known.flatten(), kept), code, inner)
