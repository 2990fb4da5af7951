"""Beam search whose outputs must contain given phrases."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqloom.kernels.cpu.selection import greatest
from seqloom.search.books import Books
from seqloom.search.constraints import UNCONSTRAINED, Constraints
from seqloom.search.loop import Distribution, Hypothesis

WAITING = 2  # places in each bank but the last


class Phrase(NamedTuple):
    tokens: tuple[int, ...]
    opening: tuple[int, ...]  # its spelling at the start of an output
    closed: bool  # whether it ends a word, so that no letter may follow


class Progress(NamedTuple):
    missing: tuple[Phrase, ...]
    rest: tuple[int, ...] = ()  # of the phrase that is being written
    closed: bool = False
    spent: float = 0  # the log-probability of those rests so far

    @property
    def bank(self) -> int:
        """The tokens still to write."""
        return len(self.rest) + sum(len(phrase.tokens) for phrase in self.missing)


def room(phrases: Sequence[Phrase], width: int) -> int:
    """The most hypotheses that a source has at once."""
    return width + WAITING * sum(max(len(phrase.tokens), len(phrase.opening)) for phrase in phrases)


class Placing(Books):
    """Grid beam search (Hokamp and Liu 2017): hypotheses compete only with those that have as many tokens of their
    `phrases` still to write, and may end only with none.

    A phrase, once begun, is written to its end. Only its first token counts in the ranking: the cost of a spelling
    that the model does not know is the same anywhere, and a length penalty would reward burying it in a longer output.
    `joining` [V] marks the tokens that go on with a word.
    """

    def __init__(
        self,
        limits: np.ndarray,
        end: int,
        width: int,
        penalty: float,
        phrases: Sequence[Sequence[Phrase]],
        joining: np.ndarray,
        constraints: Constraints = UNCONSTRAINED,
    ) -> None:
        super().__init__(limits, end, penalty, constraints)
        self.places, self.joining = np.full(len(limits), width), np.flatnonzero(joining)
        self.progress = [Progress(tuple(each)) for each in phrases]

    def choose(self, distribution: Distribution) -> tuple[np.ndarray, np.ndarray]:
        log_probs = self.constraints.apply(distribution, self.owners, self.prefixes).log_probs()
        for row, progress in zip(log_probs, self.progress, strict=True):
            if progress.closed and not progress.rest:
                row[self.joining] = -np.inf
        banks: dict[tuple[int, int], list[tuple[float, int, int, Progress]]] = {}
        best = greatest(log_probs, int(self.places.max()) + 1, 0)[1].tolist()
        for h, (owner, score) in enumerate(zip(self.owners.tolist(), self.scores.tolist(), strict=True)):
            for token, after in self._moves(self.progress[h], best[h], log_probs[h]):
                if log_probs[h, token] > -np.inf:
                    cost = after.spent - score - float(log_probs[h, token])
                    banks.setdefault((owner, after.bank), []).append((cost, h, token, after))
        chosen = [
            move
            for (owner, bank), moves in sorted(banks.items())
            for move in sorted(moves)[: WAITING if bank else self.places[owner]]
        ]
        parents, tokens = (np.array([move[i] for move in chosen], np.int64) for i in (1, 2))
        self.progress = [move[3] for move in chosen]
        return self.extend(parents, tokens, log_probs[parents, tokens], log_probs)

    def _moves(self, now: Progress, best: list[int], log_probs: np.ndarray) -> Iterator[tuple[int, Progress]]:
        if now.rest:
            yield now.rest[0], now._replace(rest=now.rest[1:], spent=now.spent + float(log_probs[now.rest[0]]))
            return
        free, whole = now._replace(closed=False), set()
        for phrase in dict.fromkeys(now.missing):
            first, *rest = phrase.tokens if self.prefixes.shape[1] else phrase.opening
            place = now.missing.index(phrase)
            yield first, Progress(now.missing[:place] + now.missing[place + 1 :], tuple(rest), phrase.closed, now.spent)
            whole |= set() if rest else {first}
        for token in best:
            if token not in whole and (token > self.end or (token == self.end and not now.missing)):
                yield token, free

    def ranking_scores(self, chosen: np.ndarray) -> np.ndarray:
        spent = np.array([each.spent for each in self.progress])
        return (self.scores - spent)[chosen] / self.prefixes.shape[1] ** self.penalty

    def add(self, owner: int, hypothesis: Hypothesis) -> None:
        super().add(owner, hypothesis)
        self.places[owner] -= hypothesis.finished

    def keep(self, parents: np.ndarray, staying: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        staying &= self.places[self.owners] > 0
        self.progress = [each for each, stays in zip(self.progress, staying.tolist(), strict=True) if stays]
        return super().keep(parents, staying)
