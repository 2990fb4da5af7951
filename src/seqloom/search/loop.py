"""The one left-to-right loop. What to feed next is up to a rule."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np


class Distribution(Protocol):
    """The next token's probabilities, for each live hypothesis."""

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities and ids of each hypothesis's best tokens, [H, k or fewer], best first."""

    def log_probs(self) -> np.ndarray:
        """[H, V] in float32, with minus infinity for what may not be written. The caller may change it."""

    def attention(self) -> np.ndarray:
        """[H, S]: where the model looked."""


class Stepper(Protocol):
    """A model with a batch of sources."""

    def start(self) -> tuple[Any, Any]:
        """The first token's distribution, one hypothesis for each source, and a state."""

    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[Any, Any]:
        """Make a new hypothesis i by adding `tokens[i]` to the old hypothesis `parents[i]`."""


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end symbol
    score: float  # log-probability, with the end symbol if finished
    ranking_score: float
    finished: bool
    lead: float = 0.0  # its closest call: the least by which a token's log-probability beat that of any other
    frames: np.ndarray | None = None  # [T, F], for an output that is numbers

    def order(self) -> tuple[bool, float]:
        """The key that sorts the best first."""
        return not self.finished, -self.ranking_score

    def written(self, end: int) -> list[int]:
        """The tokens that `score` is the log-probability of."""
        return [*self.tokens, end] if self.finished else self.tokens


Found = list[list[Hypothesis]]  # for each source, best first


class Rule(Protocol):
    def choose(self, distribution: Any) -> tuple[np.ndarray, np.ndarray]:
        """The parents and tokens of the hypotheses that go on."""

    def results(self) -> list[list[Hypothesis]]:
        """For each source, best first."""


def steps(model: Stepper, rule: Rule) -> Iterator[np.ndarray]:
    """The tokens that go on, as soon as they are chosen."""
    distribution, state = model.start()
    while True:
        parents, tokens = rule.choose(distribution)
        if len(tokens) == 0:
            return
        yield tokens
        distribution, state = model.step(state, parents, tokens)


def search(model: Stepper, rule: Rule) -> list[list[Hypothesis]]:
    for _ in steps(model, rule):
        pass
    return rule.results()
