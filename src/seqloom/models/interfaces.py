"""What the parts pass to each other."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from seqloom.kernels.layout import Layout, on


class Memory(NamedTuple):
    """What an encoder makes of a batch of sources."""

    values: Tensor  # [N, D]
    layout: Layout
    summary: Tensor | None = None  # [B, D], from encoders that have a natural one


class Decoder(nn.Module):
    """`forward(inputs, state)` takes any number of inputs for each hypothesis and returns (features, state).

    Teacher forcing is one call with the whole target and decoding is one call for each token, so the two
    cannot disagree.
    """

    def start(self, memory: Memory, capacity: int) -> Any:
        """The state before the first input. `capacity` bounds the inputs to come; 0 leaves it open."""
        raise NotImplementedError


def reorder(state: Any, parents: np.ndarray) -> Any:
    """The state of the hypotheses numbered in `parents`.

    Arrays and tensors in a state, however deep in tuples, have the hypothesis first. Anything else, a list
    for instance, is shared by all hypotheses.
    """
    if isinstance(state, np.ndarray):
        return state[parents]
    if isinstance(state, Tensor):
        return state.index_select(0, on(state, parents))
    if isinstance(state, tuple):
        return getattr(state, "_make", tuple)(reorder(part, parents) for part in state)
    return state
