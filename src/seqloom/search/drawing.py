"""Writing an output that is numbers, such as sound or pen strokes."""

from typing import Protocol

import numpy as np

from seqloom.search.books import Books
from seqloom.search.constraints import UNCONSTRAINED
from seqloom.search.loop import Hypothesis
from seqloom.search.sampling import branch, uniforms


class FrameDistribution(Protocol):
    def draw(self, keys: np.ndarray, neatness: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A frame for each hypothesis, [H, F]; its log-density; and the logit of ending instead."""

    def attention(self) -> np.ndarray:
        """[H, S]: where the model looked."""


class Drawing(Books):
    """One output for each source. What is fed back is a frame, and no token.

    An output ends once its chance of having lasted so long falls below a bar. A random bar is the same as a coin at
    every step. `neatness` moves the bar towards a half, which gives the median length. With `patience`, an output
    also ends when attention has rested that many steps on the `lasts` position of its source, past the text.
    """

    def __init__(
        self,
        limits: np.ndarray,
        end: int,
        keys: np.ndarray,
        neatness: float,
        lasts: np.ndarray,
        patience: int | None = None,
    ) -> None:
        super().__init__(limits, end, 0.0, UNCONSTRAINED)
        self.keys, self.neatness, self.lasts, self.patience = keys, neatness, lasts, patience
        self.room = -np.log(0.5 + (uniforms(keys) - 0.5) * np.exp(-neatness))  # [B]: log-probability left to spend
        self.rested = np.zeros(len(limits), np.int64)
        self.frames: list[list[np.ndarray]] = [[] for _ in limits]

    def choose(self, distribution: FrameDistribution) -> tuple[np.ndarray, np.ndarray]:  # type: ignore[override]
        owners, time = self.owners, self.prefixes.shape[1]
        frames, densities, logits = distribution.draw(branch(self.keys[owners], time), self.neatness)
        going = -np.logaddexp(0, logits)
        self.room[owners] += going
        ending = (self.room[owners] < 0) & (time > 0)
        if self.patience:
            self.rested[owners] += distribution.attention().argmax(1) == self.lasts[owners]
            ending |= self.rested[owners] > self.patience
        for owner, frame in zip(owners[~ending].tolist(), frames[~ending], strict=True):
            self.frames[owner].append(frame)
        tokens, scores = np.where(ending, self.end, self.end + 1), going + np.where(ending, logits, densities)
        parents, _ = self.extend(np.arange(len(owners)), tokens, scores)
        return parents, frames[parents]

    def add(self, owner: int, hypothesis: Hypothesis) -> None:
        super().add(owner, hypothesis._replace(frames=np.stack(self.frames[owner])))
