"""What the parts pass to each other."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from seqloom.kernels.layout import Layout, on


class Memory(NamedTuple):
    """What an encoder makes of a batch of sources."""

    values: Tensor  # [N, D]
    layout: Layout
    summary: Tensor | None = None  # [B, D], from encoders that have a natural one
    ids: Tensor | None = None  # [N]: the tokens behind the values, for copying


class Pointed(NamedTuple):
    """What a step could copy."""

    gate: Tensor  # [N]: the logit of generating rather than copying
    weights: Tensor  # [N, S]
    ids: Tensor  # [N, S]


class Decoded(NamedTuple):
    """What a decoder makes of its inputs, a row for each."""

    features: Tensor  # [N, D]
    weights: tuple[Tensor, ...] = ()  # [N, heads, S] for each layer that attends, if they were asked for
    pointed: Pointed | None = None
    over: Tensor | None = None  # [N]: whether an output of a fixed length is complete

    @property
    def alignment(self) -> Tensor:
        """[N, S]: the last attention, its heads averaged."""
        return self.weights[-1].mean(1)


class Decoder(nn.Module):
    """`forward(inputs, state)` takes any number of inputs for each hypothesis and returns (Decoded, state).

    Teacher forcing is one call with the whole target and decoding is one call for each token, so the two
    cannot disagree.
    """

    recurrent = False  # whether a target takes as many steps in training as in decoding

    def start(self, memory: Memory, capacity: int, watch: bool) -> Any:
        """The state before the first input.

        `capacity` bounds the inputs to come; 0 leaves it open. `watch` asks for the attention weights.
        """
        raise NotImplementedError


def _each(function: Callable[..., Any], state: Any, *others: Any) -> Any:
    if isinstance(state, np.ndarray | Tensor):
        return function(state, *others)
    if isinstance(state, tuple):
        return getattr(state, "_make", tuple)(_each(function, *parts) for parts in zip(state, *others, strict=True))
    return state


def reorder(state: Any, parents: np.ndarray) -> Any:
    """The state of the hypotheses numbered in `parents`.

    Arrays and tensors in a state, however deep in tuples, have the hypothesis first. Anything else, a list
    for instance, is shared by all hypotheses.
    """
    return _each(lambda x: x[parents] if isinstance(x, np.ndarray) else x.index_select(0, on(x, parents)), state)


def concatenate(parts: Sequence[Any]) -> Any:
    """The rows of several like tuples of tensors, one after another."""
    return _each(lambda *tensors: torch.cat(tensors), *parts)


def scan(
    step: Callable[[Tensor, Any], tuple[tuple[Tensor, ...], Any]], inputs: Tensor, lengths: np.ndarray, state: Any
) -> tuple[list[Tensor], Any]:
    """Call `step(input, state)` along `inputs` [B, T, ...]: its outputs stacked likewise, and the last state.

    A sequence's state stands still once its `lengths` steps are done.
    """

    def advance(new: Any, old: Any) -> Any:
        if new is old:
            return old
        mask = (lengths > time).reshape(-1, *[1] * (new.ndim - 1))
        return np.where(mask, new, old) if isinstance(new, np.ndarray) else torch.where(on(new, mask), new, old)

    outputs, shortest = [], lengths.min() if isinstance(lengths, np.ndarray) else 1
    for time, now in enumerate(inputs.unbind(1)):
        output, after = step(now, state)
        state = after if time < shortest else _each(advance, after, state)
        outputs.append(output)
    return [torch.stack(series, 1) for series in zip(*outputs, strict=True)], state
