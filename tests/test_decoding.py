"""The decoding options, on trained models."""

import math

import numpy as np
import pytest
from toy import TINY, run

import seqloom
from seqloom import SeqloomError
from seqloom.metrics.sentences import sentence_chrf

WORDS = ["abc", "", "hgfed", "abc", "dddd"]


@pytest.fixture(scope="module")
def exact(model):
    return seqloom.load(model.path, precision="float32")


@pytest.fixture(scope="module")
def unsure(tmp_path_factory, pairs):
    """Half trained, and with no attention."""
    folder = tmp_path_factory.mktemp("unsure")
    seqloom.train(pairs, folder, recipe="seq2seq", steps=40, settings=TINY, quiet=True)
    return seqloom.load(folder, precision="float32")


def outputs(predictions):
    return [prediction.output for prediction in predictions]


def forced(model, source, predictions):
    return [score.score for score in model.score([(source, each.output) for each in predictions])]


@pytest.mark.parametrize(
    "options", [{"temperature": 1.5}, {"top_k": 4}, {"top_p": 0.95}, {"noise": 2, "beam": 2}], ids=str
)
def test_draws_follow_from_the_seed_and_the_line_alone(unsure, options):
    def draw(**more):
        return [outputs(p.samples) for p in unsure.predict(WORDS, **{"count": 6, "seed": 1} | options | more)]

    first = draw()
    assert first == draw() == draw(batch_size=1) != draw(seed=2)
    assert draw(seed=None) != draw(seed=None)
    assert first[1] == []
    assert first[0] != first[3]
    assert len(set(first[2])) > 1
    how = unsure.decoding(count=6, seed=1, **options)
    assert [outputs(p.samples) for p in unsure.answer(WORDS[2:], how, first=2)] == first[2:]


@pytest.mark.parametrize("options", [{"temperature": 0.7}, {"noise": 1}, {"soft": True}], ids=str)
def test_a_draws_score_is_the_undisturbed_models(exact, options):
    samples = [
        each for each in exact.predict(["abcd"], count=9, seed=0, **options)[0].samples if each.finished and each.output
    ]
    assert [each.score for each in samples] == pytest.approx(forced(exact, "abcd", samples), abs=1e-3)


def test_exhaustive_search_is_at_least_as_good_as_any_beam(unsure):
    words = ["abc", "hgfed", "dddd", "ahah"]
    best, wide, greedy = (
        unsure.predict(words, length_penalty=0, **o) for o in ({"exhaustive": True}, {"beam": 1000}, {"beam": 1})
    )
    assert outputs(best) == outputs(wide) != outputs(greedy)
    listed = unsure.predict(["ab"], exhaustive=True, nbest=7, length_penalty=0)[0].nbest
    assert outputs(listed) == outputs(unsure.predict(["ab"], beam=1000, nbest=7, length_penalty=0)[0].nbest)
    (refused,) = unsure.predict(["abcdefgh" * 3], exhaustive=True, length_penalty=3)
    assert "exhaustive search would follow over" in refused.error


def test_a_prefix_and_blocked_repeats(exact):
    predictions = exact.predict(["abc", "", "fed"], prefix=["H H", "A", ""])
    assert predictions[0].output.startswith("H H")
    assert predictions[0].score == pytest.approx(forced(exact, "abc", predictions[:1])[0], abs=1e-3)
    assert outputs(predictions[1:]) == ["", "D E F"]
    assert exact.predict(["ababab"])[0].output.count("B A") > 1
    assert exact.predict(["ababab"], no_repeat=2)[0].output.count("B A") == 1


def test_the_coverage_penalty_is_gnmts(exact):
    best = exact.predict(["abcd"], coverage_penalty=0.3, length_penalty=0)[0]
    read = exact.explain("abcd", target=best.output).attention.sum(0)
    assert best.ranking_score == pytest.approx(best.score + 0.3 * np.log(np.minimum(read, 1)).sum(), abs=1e-3)


def test_minimum_bayes_risk_picks_the_sample_most_like_the_others(unsure):
    options = {"count": 12, "seed": 3, "temperature": 0.8}
    samples = unsure.predict(["hgfed"], **options)[0].samples
    utility = {
        each.output: sentence_chrf([each.output] * 12, outputs(samples)).mean() for each in samples if each.finished
    }
    best = unsure.predict(["hgfed"], mbr="chrf", **options)[0]
    assert (best.output, best.ranking_score) == (max(utility, key=utility.get), pytest.approx(max(utility.values())))
    longest = unsure.predict(["hgfed"], beam=9, mbr=lambda outputs, references: list(map(len, outputs)))[0]
    assert len(longest.output) == max(map(len, outputs(unsure.predict(["hgfed"], nbest=9)[0].nbest)))


def test_an_ensemble_averages_probabilities(exact, unsure):
    both, twins = (seqloom.load([exact.path, other.path], precision="float32") for other in (unsure, exact))
    assert twins.predict(["abcd"])[0].score == pytest.approx(exact.predict(["abcd"])[0].score, abs=1e-4)
    first = [
        {node.token: math.exp(node.score) for node in each.explain("abc", beam=20).tree if len(node.prefix) == 1}
        for each in (both, exact, unsure)
    ]
    assert first[0] == pytest.approx({token: (first[1][token] + first[2][token]) / 2 for token in first[1]}, abs=1e-5)
    found = both.predict(["abcd"], nbest=3)[0].nbest
    assert [each.score for each in found] == pytest.approx(forced(both, "abcd", found), abs=1e-3)


def test_models_that_cannot_agree_on_tokens_make_no_ensemble(model, tmp_path):
    other = seqloom.train([("x", "Y Z")], tmp_path, steps=1, settings=TINY, quiet=True)
    with pytest.raises(SeqloomError, match="its tokens differ"):
        seqloom.load([model.path, other.path])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": True, "beam": 3}, "sampling does not search"),
        ({"top_k": 3, "nbest": 2}, "Use --count"),
        ({"count": 3, "beam": 3}, "Use --nbest"),
        ({"exhaustive": True, "noise": 1}, "one answer"),
        ({"top_p": 0}, "--top-p must be"),
        ({"top_k": 2.5}, "whole number"),
        ({"mbr": "rouge"}, "Unknown mbr measure"),
        ({"mbr": "chrf", "beam": 1}, "among 2 to"),
        ({"length_scale": 2}, "for `nat` models"),
        ({"coverage_penalty": 1}, "this model has none"),
        ({"prefix": "A Ω"}, "cannot write 'Ω'"),
        ({"prefix": ["A", "B"]}, "2 prefixes for 1 inputs"),
        ({"temprature": 1}, "Did you mean 'temperature'"),
    ],
)
def test_options_that_cannot_work_are_refused(unsure, options, message):
    with pytest.raises(SeqloomError, match=message):
        unsure.predict(["abc"], **options)


def test_the_command_line_draws_what_the_library_draws(model, unsure):
    flags = "--count", 3, "--top-p", 0.9, "--seed", 5, "--prefix", "A", "--ensemble", unsure.path
    printed = run("predict", model.path, *flags, stdin="abc\nfed\n").stdout
    wanted = seqloom.load([model.path, unsure.path]).predict(["abc", "fed"], count=3, top_p=0.9, seed=5, prefix="A")
    assert [line.split("\t")[1] for line in printed.splitlines()] == [s.output for p in wanted for s in p.samples]
