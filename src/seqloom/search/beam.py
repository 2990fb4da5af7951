"""Beam search. Greedy search is a beam of one."""

import numpy as np

from seqloom.search.loop import Distribution, Hypothesis


class Beam:
    """Keep each source's `width` most probable prefixes.

    A hypothesis that ends keeps its place, so the beam narrows and every source gets `width` results.
    They are ranked by log-probability / length^penalty, the end symbol counted, finished ones first.
    `limits` holds the most tokens, end symbol included, for each source; a hypothesis that gets there
    without ending is returned as unfinished. With `only_best`, a source stops as soon as no live
    hypothesis could overtake its best result.
    """

    def __init__(self, limits: np.ndarray, end: int, width: int, penalty: float, only_best: bool = False) -> None:
        self.limits, self.end, self.width, self.penalty, self.only_best = limits, end, width, penalty, only_best
        self.owners = np.arange(len(limits))  # [H]: each live hypothesis's source, in rising order
        self.scores = np.zeros(len(limits))
        self.prefixes = np.zeros((len(limits), 0), np.int64)
        self.places = np.full(len(limits), width)  # [B]: results still to find
        self.best = np.full(len(limits), -np.inf)  # [B]: the best finished ranking score
        self.found: list[list[Hypothesis]] = [[] for _ in limits]

    def choose(self, distribution: Distribution) -> tuple[np.ndarray, np.ndarray]:
        log_probs, ids = distribution.top(self.width)
        totals = self.scores[:, None] + log_probs
        parents, ranks = self._fittest(totals)
        owners, scores, tokens = self.owners[parents], totals[parents, ranks], ids[parents, ranks]
        prefixes = np.concatenate([self.prefixes[parents], tokens[:, None]], 1)
        leaving = (tokens == self.end) | (self.limits[owners] <= prefixes.shape[1])
        if leaving.any():
            self._record(owners[leaving], scores[leaving], prefixes[leaving])
        staying = ~leaving
        if self.only_best:
            # Scores only fall, so the most that a prefix can reach is its score now over the longest length.
            hopeful = np.zeros(len(self.limits), bool)
            hopeful[owners[staying & (scores / self.limits[owners] ** self.penalty > self.best[owners])]] = True
            staying &= hopeful[owners]
        self.owners, self.scores, self.prefixes = owners[staying], scores[staying], prefixes[staying]
        return parents[staying], tokens[staying]

    def _fittest(self, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row and column of each source's best candidates, as many as it has places."""
        k = totals.shape[1]
        counts = np.bincount(self.owners)
        sources = counts.nonzero()[0]
        counts = counts[sources]
        firsts, group = counts.cumsum() - counts, np.arange(len(sources)).repeat(counts)
        costs = np.full((len(sources), counts.max(), k), np.inf)
        costs[group, np.arange(len(group)) - firsts[group]] = -totals
        costs = costs.reshape(len(sources), -1)
        order = costs.argsort(1, kind="stable")[:, : self.width]
        group, rank = (np.arange(order.shape[1]) < self.places[sources, None]).nonzero()
        picked = order[group, rank]
        possible = costs[group, picked] < np.inf
        return (firsts[group] + picked // k)[possible], (picked % k)[possible]

    def _record(self, owners: np.ndarray, scores: np.ndarray, prefixes: np.ndarray) -> None:
        divisor = prefixes.shape[1] ** self.penalty
        for owner, score, tokens in zip(owners.tolist(), scores.tolist(), prefixes.tolist(), strict=True):
            finished = tokens[-1] == self.end
            self.found[owner].append(Hypothesis(tokens[:-1] if finished else tokens, score, score / divisor, finished))
            self.places[owner] -= 1
            if finished:
                self.best[owner] = max(self.best[owner], score / divisor)

    def results(self) -> list[list[Hypothesis]]:
        ranked = [sorted(found, key=lambda h: (not h.finished, -h.ranking_score)) for found in self.found]
        return [found[:1] for found in ranked] if self.only_best else ranked
