"""Scaled dot-product attention between packed rows."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.kernels.cpu.attention import attend_many, attend_one
from seqloom.kernels.cpu.simd import LANES
from seqloom.kernels.hardware import array, is_fast
from seqloom.kernels.layout import Layout, View, count_to, gather, on
from seqloom.kernels.packed import Spans
from seqloom.kernels.tracing import Traced

MOST_SPANS = 65_535  # the height of a CUDA grid


def attend(
    queries: Tensor, layout: Layout, pairs: Tensor, view: View, width: int, heads: int, causal: bool = False
) -> Tensor:
    """softmax(q k' / sqrt(d)) v for each head, [N, width].

    Queries are the first `width` columns of `queries`. Keys and values are the last two such blocks of
    `pairs`, so that one fused projection can be passed as both. Sequence b of `layout` sees the rows that
    `view` lists for b. If `causal`, its queries stand at the end of those rows and see none beyond their own.
    """
    if isinstance(queries, Traced):
        return queries.attend(pairs, width)
    if isinstance(view, Spans) and queries.is_cuda and width // heads % 8 == 0 and len(layout) <= MOST_SPANS:
        return _in_place(queries, layout, pairs, view, width, heads, causal)
    if not is_fast(queries, width // heads):
        return _reference(queries, layout, pairs, view, width, heads, causal)
    if torch.is_grad_enabled():
        return _Attend.apply(queries.contiguous(), pairs.contiguous(), layout, view, width, heads, causal)
    if layout.size > len(layout):
        return _forward(queries.contiguous(), pairs.contiguous(), width, (layout.offsets, *view, heads, causal))
    context, vectors = queries.new_empty(layout.size, width), (0,) * (width // heads // LANES)
    attend_one(array(queries.contiguous()), array(pairs.contiguous()), *view, vectors, array(context))
    return context


def attention_weights(queries: Tensor, layout: Layout, pairs: Tensor, view: View, width: int, heads: int) -> Tensor:
    """The weights that `attend` never holds, [N, heads, S]. They are zero beyond a sequence's rows."""
    q, k = layout.pad(queries[:, :width]), gather(pairs[:, -2 * width : -width], view.rows)
    q, k = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (q, k))
    scores = layout.pack((q @ k.mT).transpose(1, 2)).float() * (width // heads) ** -0.5
    return scores.masked_fill(on(scores, ~view.mask[layout.owners, None]), -torch.inf).softmax(-1)


def _reference(
    queries: Tensor, layout: Layout, pairs: Tensor, view: View, width: int, heads: int, causal: bool
) -> Tensor:
    q = layout.pad(queries[:, :width])
    k, v = gather(pairs[:, -2 * width :], view.rows).chunk(2, -1)
    mask = view.mask[:, None, :]
    if causal:
        own = (view.counts - layout.lengths)[:, None] + count_to(q.shape[1], view.counts)
        mask = mask & (count_to(k.shape[1], own) <= own[:, :, None])
    q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (q, k, v))
    context = F.scaled_dot_product_attention(q, k, v, on(q, mask)[:, None])
    return layout.pack(context.transpose(1, 2).flatten(2))


def _in_place(queries: Tensor, layout: Any, pairs: Tensor, view: Any, width: int, heads: int, causal: bool) -> Tensor:
    """By the GPU kernel that PyTorch has for nested tensors. Its gradient needs spans that follow one another."""
    q = queries.view(1, len(queries), -1, heads, width // heads).unbind(2)
    k, v = (q if pairs is queries else pairs.view(1, len(pairs), -1, heads, width // heads).unbind(2))[-2:]
    starts, learning = F.pad(view.rows[:, 0], (0, 1), value=len(pairs)), torch.is_grad_enabled()
    spans = layout.offsets.int(), starts, layout.steps, view.rows.shape[1]
    context = torch.ops.aten._efficient_attention_forward(
        q[0], k, v, None, *spans, 0.0, int(causal), learning, seqlen_k=None if learning else view.counts
    )[0]
    return context.view(-1, width)


def _forward(queries: Tensor, pairs: Tensor, width: int, shape: tuple[Any, ...]) -> Tensor:
    context = queries.new_empty(len(queries), width)
    result = array(context)
    attend_many(array(queries), array(pairs), *shape, result, result[:0], result[:0])
    return context


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, pairs: Tensor, layout: Layout, view: View, width: int, heads: int, causal: bool
    ) -> Tensor:
        ctx.save_for_backward(queries, pairs)
        ctx.fused, ctx.shape = queries is pairs, (layout.offsets, *view, heads, causal)
        return _forward(queries, pairs, width, ctx.shape)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        queries, pairs = ctx.saved_tensors
        query_grads = torch.empty_like(queries) if ctx.fused else torch.zeros_like(queries)
        pair_grads = query_grads if ctx.fused else torch.zeros_like(pairs)
        grads = array(upstream.contiguous()), array(query_grads), array(pair_grads)
        attend_many(array(queries), array(pairs), *ctx.shape, *grads)
        return query_grads, None if ctx.fused else pair_grads, None, None, None, None, None
