"""The properties that every recipe must have when it is trained, saved and used."""

import signal

import numpy as np
import pytest
from cases import CASES
from toy import same_weights

import seqloom
from seqloom.api.inputs import item_of
from seqloom.training.trainer import Trainer

# Variants that change how a model learns. Those of the other recipes only swap parts, which test_grid.py covers.
LEARNING = ("transformer", "pointer", "nat", "seq2seq", "attention-rnn", "gnmt")


@pytest.fixture(scope="module", params=[c for c in CASES if not c.variant or c.recipe.name in LEARNING], ids=str)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def rows(case):
    return case.rows(12)


@pytest.fixture(scope="module")
def trained(case, rows, request, tmp_path_factory):
    options = case.options(request, dropout=0, validations=1, augment=0, token_dropout=0)
    steps = 120 if case.source == case.recipe.target == "text" else 200
    return seqloom.train(rows, tmp_path_factory.mktemp("grid"), steps=steps, **options)


def outline(model, given):
    """Media as rows of one length, so that two can be compared."""
    item = item_of(given)
    rows = model.codec.writes.rows(item.read(), item, 999, None)
    return rows[np.linspace(0, len(rows) - 1, 200).round().astype(int)]


def test_a_tiny_size_overfits(case, trained, rows):
    if case.source == "nothing":
        assert len({(each.output,) for each in trained.predict(count=200, seed=0)[0].samples} & set(rows)) == 12
        return
    sources, targets = zip(*rows, strict=True)
    if case.recipe.target == "text":
        assert tuple(prediction.output for prediction in trained.predict(sources)) == targets
        return
    steady = {"image": {"beam": 1}, "audio": {}, "strokes": {"neatness": 20}}[case.recipe.target]
    made = np.stack([outline(trained, each.media) for each in trained.predict(sources, seed=0, **steady)])
    distances = np.abs(made[:, None] - [outline(trained, target) for target in targets]).mean((2, 3))
    assert (distances.argmin(1) == np.arange(12)).sum() >= (12 if case.recipe.target == "image" else 9)


def test_shuffling_the_source_raises_the_loss(case, trained, rows):
    case.needs("conditioned")
    sources, targets = zip(*rows, strict=True)
    right, wrong = trained.score(rows), trained.score(list(zip(sources[1:] + sources[:1], targets, strict=True)))
    assert any(b.score for b in wrong)
    assert all(b.score is None or a.score > b.score + 1 for a, b in zip(right, wrong, strict=True))


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_lower_precisions_agree_with_float32(case, trained, rows, precision):
    models = [seqloom.load(trained.path, precision=p, device="cpu") for p in ("float32", precision)]
    if case.recipe.target == "text" and case.source != "nothing":
        exact, rough = (model.predict([source for source, _ in rows]) for model in models)
        assert [p.output for p in rough] == [p.output for p in exact]
        assert [p.score for p in rough] == pytest.approx([p.score for p in exact], abs=0.1)
    else:  # a density that has been overfitted is so narrow that rounding shows: compare each value's share
        exact, rough = (model.score(rows) for model in models)
        width = trained.codec.writes.width if trained.codec.writes else 1
        shares = [(a.score - b.score) / a.tokens / width for a, b in zip(exact, rough, strict=True)]
        assert np.abs(shares).mean() < 0.1
    assert [p.score for p in rough] != [p.score for p in exact]


def test_saving_changes_nothing_and_resuming_equals_an_unbroken_run(case, request, tmp_path, monkeypatch):
    options = case.options(request) | {"steps": 8, "device": "cpu"}
    data, step, seen = case.rows(300 if case.source == case.recipe.target == "text" else 60), Trainer._step, []

    def watched(trainer, workers):
        step(trainer, workers)
        seen.append(trainer)
        if len(seen) == 8 + 3:  # in the middle of one of the second run's epochs
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Trainer, "_step", watched)
    unbroken = seqloom.train(data, tmp_path / "unbroken", **options)
    assert same_weights(unbroken.network.weights(), seen[0].best)
    with pytest.raises(KeyboardInterrupt):
        seqloom.train(data, tmp_path / "broken", **options)
    assert [record["step"] for record in seqloom.load(tmp_path / "broken").log] == [3]
    resumed = seqloom.train(data, tmp_path / "broken", resume=True, **options)
    assert len(seen) == 16
    assert same_weights(seen[-1].network.weights(), seen[0].network.weights())
    assert same_weights(resumed.network.weights(), unbroken.network.weights())
