"""Search on tables of probabilities, where the right answer can be worked out."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqloom.search.beam import Beam
from seqloom.search.loop import search

END, A, B = 0, 1, 2


class Rows(NamedTuple):
    probabilities: np.ndarray

    def top(self, k):
        ids = np.argsort(-self.probabilities, 1, kind="stable")[:, :k]
        with np.errstate(divide="ignore"):
            return np.log(np.take_along_axis(self.probabilities, ids, 1)), ids


class Table:
    """A model in which `lookup(source, prefix)` gives the next token's probabilities."""

    def __init__(self, lookup, sources):
        self.lookup, self.sources, self.steps = lookup, sources, 0

    def _answer(self, state):
        return Rows(np.array([self.lookup(*hypothesis) for hypothesis in state], float)), state

    def start(self):
        return self._answer([(source, ()) for source in self.sources])

    def step(self, state, parents, tokens):
        self.steps += 1
        return self._answer([(state[p][0], (*state[p][1], t)) for p, t in zip(parents, tokens.tolist(), strict=True)])


def run(lookup, sources, limits, width, penalty=0.0, only_best=False):
    return search(Table(lookup, sources), Beam(np.array(limits), END, width, penalty, only_best))


def lecture(_, prefix):
    if len(prefix) == 3:
        return [1, 0, 0]
    return [0, 0.6, 0.4] if not prefix else [0, 0.4, 0.6] if prefix[0] == A else [0, 0.1, 0.9]


def drawn(source, prefix):
    return np.random.default_rng([source, len(prefix), *prefix]).dirichlet([0.7] * 3)


def exhaustive(lookup, source, limit, penalty):
    """Every finished output with its score and ranking score, best first."""
    outputs = []
    for length in range(limit):
        for tokens in itertools.product([A, B], repeat=length):
            if chance := math.prod(lookup(source, tokens[:i])[token] for i, token in enumerate((*tokens, END))):
                outputs.append((list(tokens), math.log(chance), math.log(chance) / (length + 1) ** penalty))
    return sorted(outputs, key=lambda output: -output[2])


def test_greedy_misses_what_a_beam_of_two_finds():
    greedy, beam = (run(lecture, [0], [9], width)[0][0] for width in (1, 2))
    assert (greedy.tokens, math.exp(greedy.score)) == ([A, B, B], pytest.approx(0.6**3))
    assert (beam.tokens, math.exp(beam.score)) == ([B, B, B], pytest.approx(0.4 * 0.9 * 0.9))
    assert exhaustive(lecture, 0, 9, 0)[0][0] == [B, B, B]


cases = st.lists(st.tuples(st.integers(0, 999), st.integers(1, 6)), min_size=1, max_size=4)
penalties = st.sampled_from([0, 0.6, 1, 2])


@given(cases, penalties)
def test_a_wide_beam_equals_exhaustive_search(cases, penalty):
    sources, limits = zip(*cases, strict=True)
    for source, limit, found in zip(sources, limits, run(drawn, sources, limits, 200, penalty), strict=True):
        finished, wanted = [h for h in found if h.finished], exhaustive(drawn, source, limit, penalty)
        assert found[: len(finished)] == finished
        assert [h.tokens for h in finished] == [tokens for tokens, *_ in wanted]
        np.testing.assert_allclose([h[1:3] for h in finished], [output[1:] for output in wanted])


@given(cases, st.integers(1, 7), penalties)
def test_batch_mates_and_stopping_early_change_nothing(cases, width, penalty):
    sources, limits = zip(*cases, strict=True)
    together = run(drawn, sources, limits, width, penalty)
    assert together == [run(drawn, [source], [limit], width, penalty)[0] for source, limit in cases]
    assert run(drawn, sources, limits, width, penalty, only_best=True) == [found[:1] for found in together]


def test_search_stops_once_nothing_can_overtake_the_best():
    model = Table(lambda _, prefix: [0, 0.5, 0.5] if prefix else [0.9, 0.1, 0], [0])
    assert search(model, Beam(np.array([500]), END, 3, 0, only_best=True))[0][0].tokens == []
    assert model.steps == 0


def test_a_beam_wider_than_the_space_has_no_fillers_or_duplicates():
    (found,) = run(lecture, [0], [9], 50)
    assert len({tuple(h.tokens) for h in found}) == len(found) == 8
    assert sum(math.exp(h.score) for h in found) == pytest.approx(1)


def test_an_output_cut_at_the_limit_is_unfinished():
    (found,) = run(lecture, [0], [2], 2)
    assert sorted((h.tokens, h.finished) for h in found) == [([A, B], False), ([B, B], False)]
