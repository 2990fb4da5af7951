"""Search on tables of probabilities, where the right answer can be worked out."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqloom.kernels.cpu.selection import draw
from seqloom.search.beam import Beam, Coverage
from seqloom.search.constraints import FREE, Constraints
from seqloom.search.exhaustive import Exhaustive
from seqloom.search.loop import search
from seqloom.search.parallel import collapsed, up_to_the_end
from seqloom.search.sampling import Sampler, branch

END, A, B = 0, 1, 2


class Rows(NamedTuple):
    probabilities: np.ndarray
    state: list

    def top(self, k):
        ids = np.argsort(-self.probabilities, 1, kind="stable")[:, :k]
        with np.errstate(divide="ignore"):
            return np.log(np.take_along_axis(self.probabilities, ids, 1)), ids

    def log_probs(self):
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities).astype(np.float32)

    def attention(self):
        """On a source of two: the first position after an A, and the second after anything else."""
        return np.array([[1.0, 0] if prefix[-1:] == (A,) else [0, 1.0] for _, prefix in self.state])


class Table:
    """A model in which `lookup(source, prefix)` gives the next token's probabilities."""

    def __init__(self, lookup, sources):
        self.lookup, self.sources, self.steps = lookup, sources, 0

    def _answer(self, state):
        return Rows(np.array([self.lookup(*hypothesis) for hypothesis in state], float), state), state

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
    assert search(Table(lecture, [0]), Exhaustive(np.array([9]), END, 1, 0, np.array([-np.inf])))[0][0].tokens == [
        B,
        B,
        B,
    ]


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


@given(cases, penalties, st.integers(1, 4))
def test_exhaustive_search_from_a_beams_floor_equals_brute_force(cases, penalty, count):
    sources, limits = zip(*cases, strict=True)
    beams = [[h.ranking_score for h in found if h.finished] for found in run(drawn, sources, limits, count, penalty)]
    floors = np.array([scores[-1] if len(scores) == count else -np.inf for scores in beams])
    results = search(Table(drawn, sources), Exhaustive(np.array(limits), END, count, penalty, floors))
    for source, limit, found in zip(sources, limits, results, strict=True):
        wanted = exhaustive(drawn, source, limit, penalty)[:count]
        assert [h.tokens for h in found if h.finished] == [tokens for tokens, *_ in wanted]


def test_exhaustive_search_gives_up_on_a_large_space():
    model = Table(lambda *_: [0, 0.5, 0.5], [0])
    assert search(model, Exhaustive(np.array([99]), END, 1, 0, np.array([-np.inf]))) == [[]]
    assert model.steps == 10


def sample(lookup, count, limit=9, **options):
    keys = branch(np.zeros(count, np.uint64), np.arange(count))
    return [
        found[0] for found in search(Table(lookup, [0] * count), Sampler(np.full(count, limit), END, keys, **options))
    ]


def test_samples_come_as_often_as_their_scores_say():
    found = sample(lecture, 4000)
    for hypothesis in {tuple(h.tokens): h for h in found}.values():
        assert found.count(hypothesis) / 4000 == pytest.approx(math.exp(hypothesis.score), abs=0.02)


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"temperature": 0}, [0, 1, 0, 0]),
        ({"top_k": 3}, [0, 4, 2, 3]),
        ({"top_p": 0.65}, [0, 4, 0, 3]),
        ({"top_p": 0.75}, [0, 4, 2, 3]),
        ({"top_k": 2, "top_p": 0.5}, [0, 1, 0, 0]),
    ],
)
def test_temperature_top_k_and_top_p(options, wanted):
    found = sample(lambda *_: [0.1, 0.4, 0.2, 0.3], 3000, 1, **options)
    shares = np.bincount([h.written(END)[0] for h in found], minlength=4) / 3000
    np.testing.assert_allclose(shares, np.array(wanted) / sum(wanted), atol=0.025)
    assert list(shares > 0) == list(np.array(wanted) > 0)


@given(st.integers(0, 999), st.integers(1, 70), st.floats(0.01, 0.99))
def test_the_nucleus_is_the_smallest_set_that_holds_p(seed, size, p):
    chances = np.random.default_rng(seed).dirichlet([0.5] * size)
    order = np.argsort(-chances)
    nucleus = order[: np.searchsorted(chances[order].cumsum(), p) + 1]
    rows = np.tile(np.log(chances), (5000, 1)).astype(np.float32)
    assert set(draw(rows, 1.0, p, (np.arange(5000) + 0.5) / 5000).tolist()) == set(nucleus.tolist())


@given(st.integers(0, 999), st.integers(1, 3), st.lists(st.sampled_from([A, B, FREE]), max_size=2))
def test_constraints_equal_filtering_all_outputs(source, size, forced):
    def allowed(tokens):
        runs = [tuple(tokens[i : i + size]) for i in range(len(tokens) - size + 1)]
        repeats = [i + size - 1 for i, each in enumerate(runs) if each in runs[:i]]
        starts = all(want in (FREE, token) for want, token in zip(forced, [*tokens, END], strict=False))
        return starts and all(i < len(forced) and forced[i] != FREE for i in repeats)

    constraints = Constraints(np.array([forced], np.int64), size)
    (found,) = search(Table(drawn, [source]), Beam(np.array([6]), END, 200, 1, constraints=constraints))
    wanted = [output for output in exhaustive(drawn, source, 6, 1) if allowed(output[0])]
    assert [h.tokens for h in found if h.finished] == [tokens for tokens, *_ in wanted]
    assert [h.score for h in found if h.finished] == pytest.approx([score for _, score, _ in wanted], abs=1e-5)


def test_the_coverage_penalty_prefers_an_output_that_read_everything():
    (found,) = search(Table(lecture, [0]), Beam(np.array([9]), END, 8, 0, coverage=Coverage(0.2, np.array([2]))))
    assert [found[0].tokens, found[-1].tokens] == [[A, B, B], [B, A, A]]
    for h in found:
        assert h.ranking_score == pytest.approx(h.score + (0 if A in h.tokens else 0.2 * math.log(1e-6)))


def test_reading_slots():
    words, margins = np.array([7, 7, 7, 7, 8, 9, 6]), np.array([3, 2, -4, 1, 0.5, -1, -9])
    assert [collapsed(words, margins, scale)[0] for scale in (1, 0.7, 1.3)] == [[7, 7, 8], [7, 7], [7, 7, 8, 9]]
    assert [up_to_the_end(words, margins, scale) for scale in (1, 0.5, 9)] == [
        ([7, 7], True),
        ([7], True),
        (words.tolist(), False),
    ]
