"""Costs on where a model looks.

A penalty takes weights [B, T, S], which are zero at padding, and the masks [B, T] and [B, S]. It gives each
example's cost, [B], which is added to the example's summed cross-entropy.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from seqloom.data.batches import Batch
from seqloom.errors import SeqloomError
from seqloom.kernels.layout import on
from seqloom.models.interfaces import Decoded

Penalty = Callable[[Tensor, Tensor, Tensor], Tensor]


def regulariser(weights: Tensor, steps: Tensor, sources: Tensor, target: float = 1.0) -> Tensor:
    """sum over s of (target - sum over t of a[t, s])^2: all inputs should get the same attention (Xu et al. 2015).

    Each step's weights sum to one, so `target` only shifts the cost by a constant: the gradient does not depend on it.
    """
    return ((target - weights.sum(1)).square() * sources).sum(1)


def guided(weights: Tensor, steps: Tensor, sources: Tensor, width: float = 0.2) -> Tensor:
    """The mean of a[t, s] (1 - exp(-(s/S - t/T)^2 / 2 width^2)): keep near the diagonal (Tachibana et al. 2018).

    S and T are each example's own lengths. The mean is counted once for each step, like the cross-entropy.
    """
    t, s = ((mask.cumsum(1) - 1) / mask.sum(1, keepdim=True) for mask in (steps, sources))
    costs = 1 - torch.exp(-((s[:, None] - t[:, :, None]) ** 2) / (2 * width**2))
    return (weights * costs).sum((1, 2)) / sources.sum(1)


def pacing(weights: Tensor, steps: Tensor, sources: Tensor) -> Tensor:
    """sum over t and s of a[t, s] |s/S - t/T|, counting from 1: write each token when its share of the source is over.

    A causal model that has learned to guess a token early never sees what it is missing. Unlike the guided cost,
    this one keeps pulling from afar.
    """
    t, s = (mask.cumsum(1) / mask.sum(1, keepdim=True) for mask in (steps, sources))
    return (weights * (s[:, None] - t[:, :, None]).abs()).sum((1, 2))


def coverage(weights: Tensor, steps: Tensor, sources: Tensor) -> Tensor:
    """sum over t and s of min(a[t, s], the attention that s had before t): do not look twice (See et al. 2017)."""
    return torch.minimum(weights, weights.cumsum(1) - weights).sum((1, 2))


def total_penalty(penalties: Sequence[tuple[float, Penalty]], decoded: Decoded, batch: Batch) -> Tensor:
    """The weighted sum of the penalties over a batch's real examples."""
    count, layout, alignment = len(batch.pairs.sources), batch.inputs.layout, decoded.alignment.float()
    steps, sources = (on(alignment, side.view.mask[:count]) for side in (layout, batch.source.layout))
    weights, total = layout.pad(alignment)[:count] * steps[..., None], alignment.new_zeros(())
    for weight, penalty in penalties:
        costs = penalty(weights, steps, sources)
        if not isinstance(costs, Tensor) or costs.shape != (count,):
            raise SeqloomError(
                f"Your attention_penalty function got weights {list(weights.shape)}. It must return a tensor with "
                f"a cost for each example, of shape [{count}], not {getattr(costs, 'shape', costs)!r:.60}."
            )
        total = total + weight * costs.sum()
    return total
