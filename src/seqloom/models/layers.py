"""The small layers that all parts share."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.codecs.vocabulary import UNKNOWN
from seqloom.data.batches import Tokens
from seqloom.kernels.hardware import is_fast
from seqloom.kernels.layout import Layout
from seqloom.kernels.linear import PackedWeight, linear
from seqloom.kernels.noise import dropout
from seqloom.kernels.recurrence import GATES, recur


class Packable(nn.Module):
    """A layer that can lay its weights out for the CPU's decoding kernels, after which it no longer learns."""

    def pack(self, int8: bool) -> None:
        raise NotImplementedError


class Norm(Packable):
    """Layer normalisation (Ba et al. 2016): (x - mean) / deviation * gain + shift, over each row."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.shift = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.packed: np.ndarray | None = None

    def pack(self, int8: bool) -> None:
        self.packed = torch.stack([self.gain, self.shift]).numpy(force=True)

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x.to(self.gain.dtype), self.gain.shape, self.gain, self.shift)


class Linear(Packable):
    """residual + dropout(relu(norm(x) W' + b)), each piece but the product optional.

    The neighbours are arguments because decoding does them all in one pass over the rows.
    """

    def __init__(
        self, inputs: int, outputs: int, *, bias: bool = False, relu: bool = False, dropout: float = 0, gain: float = 1
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        self.relu, self.dropout = relu, dropout
        self.packed: PackedWeight | None = None

    def pack(self, int8: bool) -> None:
        if is_fast(self.weight, *self.weight.shape):
            self.packed = PackedWeight(self.weight, self.bias, int8=int8)

    def forward(self, x: Tensor, norm: Norm | None = None, residual: Tensor | None = None) -> Tensor:
        if self.packed is not None:
            return self.packed.apply(x, None if norm is None else norm.packed, self.relu, residual)
        y = linear(x if norm is None else norm(x), self.weight, self.bias)
        return dropout(y.relu_() if self.relu else y, self.dropout if self.training else 0, residual)


class Readout(nn.Module):
    """A last layer, gain x W' / sqrt(inputs) + b, whose outputs each mean something else. So it learns by AdamW."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(outputs, inputs) * 0.1 / gain)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.scale = gain * inputs**-0.5

    def forward(self, x: Tensor) -> Tensor:
        return self.bias.add(linear(x, self.table), alpha=self.scale)


class Inlet(nn.Module):
    """`forward(tokens, added)` gives a vector of this `width` for each row, plus `added` if any, after dropout."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.width, self.dropout = width, dropout


class Embedding(Inlet):
    """A vector for each token, scaled by sqrt(D) so that the same table can serve as the output layer."""

    def __init__(self, size: int, width: int, dropout: float) -> None:
        super().__init__(width, dropout)
        rows = -(-size // 16) * 16  # the fused loss reads whole vectors of logits
        self.table = nn.Parameter(torch.randn(rows, width) * width**-0.5)
        self.size = size

    def known(self, tokens: Tokens) -> Tokens:
        """The tokens with UNKNOWN for the ids beyond the vocabulary, which stand for a source's unseen pieces."""
        return tokens._replace(ids=tokens.ids.masked_fill(tokens.ids >= self.size, UNKNOWN))

    def look_up(self, ids: Tensor) -> Tensor:
        return F.embedding(ids, self.table, sparse=self.table.is_cpu)

    def expected(self, log_probs: Tensor, k: int = 0) -> Tensor:
        """The mean row of the table under each distribution [N, V], or under its best `k` tokens."""
        log_probs = log_probs[:, : self.size]
        if not k:
            return log_probs.softmax(-1) @ self.table[: log_probs.shape[1]]
        best = log_probs.topk(min(k, log_probs.shape[1]))
        return (best.values.softmax(-1)[..., None] * self.look_up(best.indices)).sum(1)

    def forward(self, tokens: Tokens, added: Tensor | None = None) -> Tensor:
        x, scale = self.look_up(tokens.ids) if tokens.vectors is None else tokens.vectors, self.width**0.5
        x = x * scale if added is None else added.add(x, alpha=scale)
        return dropout(x, self.dropout if self.training else 0)


class Recurrent(Packable):
    """A layer of plain, GRU or LSTM cells; `kernels.recurrence` has their equations.

    The gate that keeps the state starts open (Gers et al. 2000).
    """

    def __init__(self, cell: str, inputs: int, size: int, reverse: bool = False) -> None:
        super().__init__()
        self.gates = Linear(inputs, GATES[cell] * size, bias=True)
        self.recurrent = nn.Parameter(torch.randn(GATES[cell] * size, size) * size**-0.5)
        self.cell, self.size, self.reverse = cell, size, reverse
        self.packed: PackedWeight | None = None
        assert self.gates.bias is not None
        nn.init.ones_(self.gates.bias[size : 2 * size])

    def pack(self, int8: bool) -> None:
        if is_fast(self.recurrent, self.size):
            self.packed = PackedWeight(self.recurrent, int8=int8)

    def state_from(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """A (hidden, cell) state that holds `x` [B, H]."""
        hidden = x.tanh()
        return hidden, x if self.cell == "lstm" else hidden

    def forward(
        self, x: Tensor, layout: Layout, state: tuple[Tensor, Tensor] | None = None, norm: Norm | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Outputs [N, H] and the last (hidden, cell), each [B, H]. With no `state`, start from zeros."""
        hidden, cell = state or self.recurrent.new_zeros(2, layout.count, self.size)
        weight = self.packed or self.recurrent
        out, hidden, cell = recur(self.gates(x, norm), layout, weight, hidden, cell, self.reverse)
        return out, (hidden, cell)
