"""Where to look: the ways from a match function to attention weights, some of which remember the last step."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.kernels import noise
from seqloom.kernels.layout import count_to, on
from seqloom.models.attention.matches import Match
from seqloom.models.interfaces import scan
from seqloom.models.layers import Linear, Readout

NEVER = -1e4  # the logarithm of "no chance". Minus infinity would turn gradients into NaN


class Keys(NamedTuple):
    vectors: Tensor  # [B, S, size]
    mask: Tensor  # [B, S]
    bonus: Tensor | float = 0.0  # [B, T, S], for a pointer: added to the scores of `Global` and `Covering`


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.float().masked_fill(~mask, -torch.inf).softmax(-1)


def _on_the_first(mask: Tensor) -> Tensor:
    return (mask.cumsum(1) == 1).logical_and(mask).float()


class Global(nn.Module):
    """a = softmax(match(q, k)) over the whole source.

    Like its subclasses, it takes queries [B, T, size], of which `lengths` are real, and a state, and gives
    weights [B, T, S] and the next state.
    """

    def __init__(self, match: Match) -> None:
        super().__init__()
        self.match = match

    def start(self, mask: Tensor) -> Any:
        return None

    def forward(self, queries: Tensor, lengths: np.ndarray, keys: Keys, state: Any) -> tuple[Tensor, Any]:
        return masked_softmax(self.match(queries, keys.vectors) + keys.bonus, keys.mask[:, None]), state


class Local(Global):
    """a = softmax(match(q, k) - (s - p)^2 / 2 sigma^2) within `window` = 2 sigma of a centre p (Luong et al. 2015).

    The monotonic centre is the step's number. The predicted one is (S - 1) sigmoid(v . tanh(W q)), with the
    source's own length, and learns through the Gaussian. Unlike the paper's, these weights sum to one.
    """

    def __init__(self, match: Match, window: int, predicted: bool) -> None:
        super().__init__(match)
        self.window, self.hidden = window, Linear(match.size, match.size) if predicted else None
        self.output = nn.Parameter(torch.randn(match.size) * 0.1 * match.size**-0.5) if predicted else None

    def start(self, mask: Tensor) -> Tensor:
        return mask.new_zeros(mask.shape[0], dtype=torch.int64)  # steps so far

    def forward(self, queries: Tensor, lengths: np.ndarray, keys: Keys, state: Any) -> tuple[Tensor, Any]:
        last = keys.mask.sum(1, keepdim=True) - 1
        if self.hidden is None:
            centres = (state[:, None] + count_to(queries.shape[1], state)).minimum(last)
        else:
            logits = (self.hidden(queries.flatten(0, 1)).tanh() * self.output).sum(1)
            centres = last * logits.view(queries.shape[:2]).sigmoid()
        distances = (torch.arange(keys.mask.shape[1], device=last.device) - centres[..., None]) / self.window
        scores = self.match(queries, keys.vectors) - 2 * distances**2
        return masked_softmax(scores, keys.mask[:, None] & (distances.abs() <= 1)), state + on(state, lengths)


class LocationAware(Global):
    """a_t = softmax(match(q, k + F * a_(t-1))): keys also show where the last step looked (Chorowski et al. 2015)."""

    def __init__(self, match: Match, window: int) -> None:
        super().__init__(match)
        self.window, self.filters = window, nn.Parameter(torch.randn(2 * window + 1, match.size))

    def start(self, mask: Tensor) -> Tensor:
        return _on_the_first(mask)

    def forward(self, queries: Tensor, lengths: np.ndarray, keys: Keys, state: Any) -> tuple[Tensor, Any]:
        def step(query: Tensor, before: Tensor) -> tuple[tuple[Tensor], Tensor]:
            around = F.pad(before, (self.window, self.window)).unfold(1, len(self.filters), 1)
            weights = masked_softmax(self.match(query[:, None], keys.vectors + around @ self.filters)[:, 0], keys.mask)
            return (weights,), weights

        (weights,), state = scan(step, queries, lengths, state)
        return weights, state


class Monotonic(Global):
    """From where the last step stopped, move right, stopping at s with chance p_s (Raffel et al. 2017).

    p = sigmoid(match(q, k) + offset), and the source's last position always stops. Decoding stops where p first
    passes a half. Training uses the expected weights, a_t[s] = p_s sum over r <= s of a_(t-1)[r] prod over
    r <= u < s of (1 - p_u), kept as logarithms, with noise in the sigmoid that drives p towards 0 or 1.

    Where many steps dwell on one position, p stays soft. Unless it is `hard`, decoding uses the expectation too.
    """

    def __init__(self, match: Match, noise: float, hard: bool = True) -> None:
        super().__init__(match)
        self.hard = hard
        self.noise, self.offset = noise, nn.Parameter(torch.full([1], -1.0))

    def start(self, mask: Tensor) -> Tensor:
        return NEVER * (1 - _on_the_first(mask))

    def forward(self, queries: Tensor, lengths: np.ndarray, keys: Keys, state: Any) -> tuple[Tensor, Any]:
        energies = self.match(queries, keys.vectors).float() + self.offset
        if self.training and self.noise:
            energies = energies + self.noise * on(energies, noise.generator().standard_normal(energies.shape, "f"))
        energies = energies.masked_fill(~F.pad(keys.mask[:, None, 1:], (0, 1)), 30)

        def hard(energy: Tensor, before: Tensor) -> tuple[tuple[Tensor], Tensor]:
            stops = (energy > 0) & (before.exp().cumsum(1) > 0.5)
            after = NEVER * (1 - _on_the_first(stops))
            return (after,), after

        def expected(terms: Tensor, before: Tensor) -> tuple[tuple[Tensor], Tensor]:
            stopping, passing = terms.unbind(1)
            after = stopping + passing + (before - passing).logcumsumexp(1)
            return (after,), after

        if self.training or not self.hard:
            passing = F.pad(F.logsigmoid(-energies[..., :-1]).cumsum(-1), (1, 0))
            (logs,), state = scan(expected, torch.stack([F.logsigmoid(energies), passing], 2), lengths, state)
        else:
            (logs,), state = scan(hard, energies, lengths, state)
        return logs.clamp(min=-60).exp() * keys.mask[:, None], state  # the floor keeps out slow subnormal numbers


class Window(Global):
    """a_t[s] goes as the sum over k of alpha_k exp(-beta_k (kappa_k - s)^2), where each centre kappa only moves
    forward (Graves 2013). The query alone sets all three.

    A centre moves at about this `pace` at first. Unlike the paper's, these weights sum to one, and s is not a token's
    number: tokens lie end to end, each with a breadth that its key gives, so that an m takes longer than an i.
    """

    def __init__(self, width: int, pace: float, components: int = 3) -> None:
        super().__init__(Match(width))
        self.pace, self.components, self.output = pace, components, Readout(width, 3 * components, gain=0.5)
        self.match.keys = Readout(width, 1)

    def start(self, mask: Tensor) -> Tensor:
        return mask.new_zeros(len(mask), self.components, dtype=torch.float32)

    def forward(self, queries: Tensor, lengths: np.ndarray, keys: Keys, state: Any) -> tuple[Tensor, Any]:
        log_alpha, log_beta, moves = self.output(queries.flatten(0, 1)).unflatten(0, queries.shape[:2]).chunk(3, 2)
        real = on(moves, np.arange(moves.shape[1]) < lengths[:, None])
        centres = state[:, None] + (self.pace * F.softplus(moves + 0.5) * real[..., None]).cumsum(1)
        breadths = F.softplus(keys.vectors[..., 0] + 0.5)
        distances = centres[..., None] - (breadths.cumsum(1) - breadths / 2)[:, None, None]
        scores = log_alpha[..., None] - F.softplus(log_beta[..., None] + 0.5) * distances**2
        scores = scores.masked_fill(~keys.mask[:, None, None], -torch.inf).flatten(2)
        scores = scores.maximum(scores.detach().amax(2, keepdim=True) - 30)  # keeps out slow subnormal numbers
        return scores.softmax(2).view_as(distances).sum(2) * keys.mask[:, None], centres[:, -1]


class Covering(Global):
    """a_t = softmax(match(q, k) + w c_t), where the coverage c_t is the sum of the weights so far (See et al. 2017).

    The paper feeds c_t into an additive match's hidden layer. Added to the score, it works with any match.
    """

    def __init__(self, match: Match) -> None:
        super().__init__(match)
        self.weight = nn.Parameter(torch.full([1], -0.5))

    def start(self, mask: Tensor) -> Tensor:
        return torch.zeros_like(mask, dtype=torch.float32)

    def forward(self, queries: Tensor, lengths: np.ndarray, keys: Keys, state: Any) -> tuple[Tensor, Any]:
        def step(scores: Tensor, coverage: Tensor) -> tuple[tuple[Tensor], Tensor]:
            weights = masked_softmax(scores + self.weight * coverage, keys.mask)
            return (weights,), coverage + weights

        (weights,), state = scan(step, self.match(queries, keys.vectors) + keys.bonus, lengths, state)
        return weights, state
