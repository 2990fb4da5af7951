"""Multi-head attention (Vaswani et al. 2017): each head reads softmax(q k' / sqrt(d)) v in its own subspace."""

from torch import Tensor, nn

from seqloom.kernels.attention import attend, attention_weights
from seqloom.kernels.layout import Layout, View
from seqloom.kernels.pool import Pool
from seqloom.kernels.positions import Rotation
from seqloom.models.layers import Linear, Norm

OUTPUT_GAIN = 0.2  # a residual branch starts small, so that a deep stack starts near the identity


class SelfAttention(nn.Module):
    """A sequence reads itself. Given a pool, it reads only its past, which the pool keeps."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.project = Linear(width, 3 * width)
        self.output = Linear(width, width, dropout=dropout, gain=OUTPUT_GAIN)
        self.width, self.heads = width, heads

    def forward(
        self,
        x: Tensor,
        norm: Norm | None,
        layout: Layout,
        view: View,
        rotation: Rotation | None,
        pool: Pool | None = None,
        seen: list[Tensor] | None = None,
    ) -> Tensor:
        """x + attention(norm(x)). Without a pool, a list `seen` is given the weights."""
        fused = self.project(x, norm)
        if rotation is not None:
            fused = rotation.apply(fused)
        pairs = fused if pool is None else pool.append(fused, 2 * self.width)
        if seen is not None:
            seen.append(attention_weights(fused, layout, pairs, view, self.width, self.heads))
        context = attend(fused, layout, pairs, view, self.width, self.heads, causal=pool is not None)
        return self.output(context, residual=x)


class CrossAttention(nn.Module):
    """A sequence reads a memory. With one head this is Luong's bilinear match, h' W m, scaled."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.query = Linear(width, width)
        self.pairs = Linear(width, 2 * width)  # keys and values: apply it to the memory once
        self.output = Linear(width, width, dropout=dropout, gain=OUTPUT_GAIN)
        self.width, self.heads = width, heads

    def forward(
        self,
        x: Tensor,
        norm: Norm | None,
        layout: Layout,
        pairs: Tensor,
        view: View,
        seen: list[Tensor] | None = None,
        asking: Tensor | None = None,
    ) -> Tensor:
        """x + attention(norm(x), memory), or with other rows `asking`. A list `seen` is given the weights."""
        arguments = self.query(x if asking is None else asking, norm), layout, pairs, view, self.width, self.heads
        if seen is not None:
            seen.append(attention_weights(*arguments))
        return self.output(attend(*arguments), residual=x)
