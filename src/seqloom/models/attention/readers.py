"""Attention as a recurrent decoder or a pointer uses it: a query reads a memory, and a state moves on."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from seqloom.kernels.layout import Layout, on
from seqloom.models.attention.focus import Global, Keys
from seqloom.models.attention.multihead import OUTPUT_GAIN, CrossAttention
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Linear, Norm


class Reading(NamedTuple):
    keys: Keys
    values: Tensor  # [B, S, D]
    focus: Any


class Reader(nn.Module):
    """One attention: match the query with each value's key, weigh, and sum. c = sum over s of a_s v_s."""

    def __init__(self, focus: Global, width: int, dropout: float) -> None:
        super().__init__()
        self.focus, self.output = focus, Linear(width, width, dropout=dropout, gain=OUTPUT_GAIN)

    def start(self, memory: Memory, watch: bool) -> Reading:
        layout, mask = memory.layout, on(memory.values, memory.layout.view.mask)
        keys = Keys(layout.pad(self.focus.match.keys(memory.values)), mask)
        return Reading(keys, layout.pad(memory.values), self.focus.start(mask))

    def context(
        self, queries: Tensor, layout: Layout, state: Reading, bonus: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Reading]:
        """Contexts [N, D], weights [N, S] and the next state. `bonus` [N, S] is added to the scores."""
        keys = state.keys if bonus is None else state.keys._replace(bonus=layout.pad(bonus))
        queries = layout.pad(self.focus.match.asking(queries))
        weights, focus = self.focus(queries, layout.lengths, keys, state.focus)
        return layout.pack(weights @ state.values), layout.pack(weights), state._replace(focus=focus)

    def read(
        self, x: Tensor, queries: Tensor, norm: Norm, layout: Layout, state: Reading
    ) -> tuple[Tensor, tuple[Tensor, ...], Reading]:
        """x + W attention(norm(queries)), the weights as `Decoded` holds them, and the next state."""
        context, weights, state = self.context(norm(queries), layout, state)
        return self.output(context, residual=x), (weights[:, None],), state


class MultiheadReader(CrossAttention):
    """The Transformer's fused attention, with `Reader`'s methods."""

    def start(self, memory: Memory, watch: bool) -> Any:
        return [self.pairs(memory.values)], memory.layout.view, watch

    def read(
        self, x: Tensor, queries: Tensor, norm: Norm, layout: Layout, state: Any
    ) -> tuple[Tensor, tuple[Tensor, ...], Any]:
        (pairs,), view, watch = state
        seen: list[Tensor] = []
        return self(x, norm, layout, pairs, view, seen if watch else None, queries), tuple(seen), state
