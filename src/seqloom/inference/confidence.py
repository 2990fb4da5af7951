"""How far to trust an output: a logistic regression on what the search saw, fitted to the dev set."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from seqloom.errors import damaged
from seqloom.search.loop import Hypothesis

Evidence = tuple[float, float, float]
PRIOR = np.array([0, 0.5, 0, 0])  # where a small or flawless dev set leaves the weights
PULL = np.diag([0.01, 1, 1, 1])  # towards it


def evidence(h: Hypothesis) -> Evidence:
    """The closest call, the log-odds of the mean token, and the log of the length.

    The first says most. Label smoothing holds every sure token near 0.9, which hides its rivals from the score.
    """
    length = len(h.tokens) + 1
    mean = min(h.score / length, -1e-4)
    return h.lead, mean - math.log(-math.expm1(mean)), math.log(length)


class Calibration(NamedTuple):
    measure: Literal["exact_match", "chrf"]  # what a confidence is the expected value of, from 0 to 1
    weights: Sequence[float]

    @classmethod
    def fit(cls, measure: Literal["exact_match", "chrf"], seen: Sequence[Evidence], quality: np.ndarray) -> Self:
        x, weights = np.column_stack([np.ones(len(seen)), seen]), np.zeros(len(PRIOR))
        wanted = (quality * len(x) + 0.5) / (len(x) + 1)  # no finite set proves certainty (Platt 1999)
        for _ in range(60):  # Newton's method, in steps that move no logit by much
            chances = 0.5 + 0.5 * np.tanh(x @ weights / 2)
            slope = x.T @ (chances - wanted) + PULL @ (weights - PRIOR)
            step = np.linalg.solve((x.T * (chances * (1 - chances))) @ x + PULL, slope)
            weights -= step / max(1, np.abs(x @ step).max() / 4)
            if np.abs(step).max() < 1e-9:
                break
        return cls(measure, weights.round(6).tolist())

    @classmethod
    def restore(cls, saved: Any, place: object) -> Self:
        match saved:
            case [("exact_match" | "chrf") as measure, [*weights]] if len(weights) == len(PRIOR):
                if all(isinstance(weight, float) and abs(weight) < 1e6 for weight in weights):
                    return cls(measure, weights)
        raise damaged(place, "has a bad calibration of confidence")

    def __call__(self, seen: Evidence) -> float:
        bias, a, b, c = self.weights
        return 0.5 + 0.5 * math.tanh((bias + a * seen[0] + b * seen[1] + c * seen[2]) / 2)
