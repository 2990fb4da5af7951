import errno
import math
import os
import shutil
from functools import partial

import pytest
import torch
from toy import TINY, contents, reversal, same_weights, write_rows

import seqloom
from seqloom import SeqloomError
from seqloom.recipes import RECIPES
from seqloom.recipes.defaults import Workload, choose_budget, choose_settings
from seqloom.storage.folder import Saved
from seqloom.storage.writer import locked
from seqloom.training import budget
from seqloom.training.budget import Budget, Clock, rate_factor
from seqloom.training.objectives.likelihood import Likelihood
from seqloom.training.optimizer import EPSILON, Adam, orthogonalise
from seqloom.training.trainer import Trainer
from seqloom.training.validation import Validator, Verdict


@pytest.fixture
def train(table, tmp_path):
    def train(name="m", data=table, settings=None, **options):
        options = {"steps": 5, "quiet": True, "device": "cpu"} | options
        return seqloom.train(data, tmp_path / name, settings=TINY | (settings or {}), **options)

    return train


def last_weights(folder):
    tensors, _ = Saved.open(folder).tensors("checkpoint.safetensors")
    return {name.removeprefix("weights/"): tensor for name, tensor in tensors.items() if name.startswith("weights/")}


def test_the_seed_alone_decides_the_result(train):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, second, other = train("a", seed=1), train("b", seed=1), train("c", seed=2)
    assert contents(first.path)["weights.safetensors"] == contents(second.path)["weights.safetensors"]
    assert not same_weights(first.network.weights(), other.network.weights())
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_20_steps_equal_7_and_13_even_on_other_threads(train):
    train = partial(train, settings={"batch_tokens": 1024})  # large enough to be shared between threads
    train("parts", steps=7, threads=2)
    parts, whole = train("parts", steps=20, resume=True, threads=1), train("whole", steps=20, threads=2)
    assert Saved.open(whole.path).tensors("checkpoint.safetensors")[1]["parts"] == 2
    assert same_weights(last_weights(parts.path), last_weights(whole.path))


def test_resuming_with_a_change_is_refused_with_the_difference(train):
    before = contents(train().path)
    for change, message in [
        ({"settings": {"dropout": 0.2}}, r"dropout was 0\.1 and is now 0\.2"),
        ({"seed": 4}, "seed was 0 and is now 4"),
        ({"data": reversal(500)}, "training data was 540 examples.* is now 450"),
        ({"recipe": "attention-rnn"}, "is a transformer model"),
        ({"steps": 3}, "already trained for 5 steps"),
    ]:
        with pytest.raises(SeqloomError, match=message):
            train(resume=True, **change)
    assert contents(train(resume=True).path) == before


def test_a_timed_run_ends_on_time_with_its_rate_annealed(monkeypatch):
    now = [110.0]
    monkeypatch.setattr(budget.time, "monotonic", lambda: now[0])
    clock, step, factors = Clock(Budget(minutes=2), started=100.0, spent=30, progress=0.25), 100, []
    clock.reserve = 3
    while clock.progress < 1:
        factors.append(rate_factor(step, clock.progress, 30, 0.6))
        now[0], step = now[0] + (5.1 if step in (200, 400) else 0.1), step + 1  # now and then, a validation
        clock.advance(step, 0.1)
    assert 117 <= clock.elapsed < 117.2
    assert factors == sorted(factors, reverse=True)
    assert factors[0] == 1
    assert factors[-1] < 0.01


def test_a_budget_too_short_for_a_step_still_leaves_a_model(train):
    assert train(steps=None, minutes=1e-6).log[-1]["step"] == 1


def test_the_best_model_is_kept_not_the_last(train, monkeypatch):
    merits, seen = iter([1, 3, 2]), []

    def judge(_, network, workers):
        seen.append({name: weight.clone() for name, weight in network.weights().items()})
        return Verdict({"bleu": 0}, [next(merits)], [], {})

    monkeypatch.setattr(Validator, "__call__", judge)
    trained = train(steps=75)
    assert [record["best"] for record in trained.log] == [True, True, False]
    assert same_weights(trained.network.weights(), seen[1])


def test_only_the_last_weights_get_the_benefit_of_the_doubt():
    verdict = Verdict({}, [60, -1], [], {}, noise=5)
    assert [verdict.beats([best, 0], final) for best, final in ((63, True), (63, False), (66, True))] == [
        True,
        False,
        False,
    ]


def test_one_word_targets_are_selected_by_a_metric_that_moves(train):
    log = train(data=[(word, word[::-1]) for word, _ in reversal(300)], steps=100).log
    assert "bleu" not in log[0]["dev"]
    assert log[-1]["dev"]["cer"] < log[0]["dev"]["cer"]
    assert any(record["best"] for record in log[1:])


@pytest.mark.parametrize("lasting", [False, True])
def test_a_loss_that_is_not_finite_never_replaces_a_good_model(train, monkeypatch, tmp_path, lasting):
    objective = Likelihood.forward

    def broken(self, network, batch, progress):
        loss, count = objective(self, network, batch, progress)
        return loss * (math.nan if 0.5 < progress < (1 if lasting else 0.55) else 1), count

    monkeypatch.setattr(Likelihood, "forward", broken)
    if lasting:
        with pytest.raises(SeqloomError, match=r"no longer finite.*learning_rate"):
            train(steps=60)
    else:
        train(steps=60)
    kept = seqloom.load(tmp_path / "m")
    assert kept.log[-1]["step"] == (25 if lasting else 60)
    assert all(weight.isfinite().all() for weight in last_weights(kept.path).values())
    assert math.isfinite(kept.predict(["abc"])[0].score)


def test_a_full_disk_leaves_the_last_checkpoint_to_resume_from(train, monkeypatch, tmp_path):
    save = Trainer._save

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def saving(trainer, *best):
        with monkeypatch.context() as patch:
            if trainer.state.step == 50:
                patch.setattr(os, "fsync", full)
            save(trainer, *best)

    whole = train("whole", steps=60)
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_save", saving)
        with pytest.raises(SeqloomError, match="No space left"):
            train(steps=60)
    assert seqloom.load(tmp_path / "m").log[-1]["step"] == 25
    assert not list((tmp_path / "m").glob("*partial*"))
    assert same_weights(train(steps=60, resume=True).network.weights(), whole.network.weights())


def test_an_occupied_folder_is_left_alone(train, tmp_path):
    folder = train().path
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    with pytest.raises(SeqloomError, match=r"already holds a model.*--resume.*--overwrite"):
        train(seed=1)
    with pytest.raises(SeqloomError, match="No such file"):
        train(data=tmp_path / "missing.tsv", overwrite=True)
    with locked(folder), pytest.raises(SeqloomError, match="Another run"):
        train(overwrite=True)
    assert contents(folder) == before
    after = contents(train(seed=1, overwrite=True).path)
    assert after["notes.txt"] == b"mine"
    assert after["weights.safetensors"] != before["weights.safetensors"]


@pytest.mark.parametrize(("name", "overwrite"), [("a.txt", False), ("model.json", True), ("tokenizer.model", True)])
def test_foreign_files_are_never_replaced(train, tmp_path, name, overwrite):
    (tmp_path / "m").mkdir()
    (tmp_path / "m" / name).write_text("{}")
    with pytest.raises(SeqloomError, match=name):
        train(overwrite=overwrite)
    assert contents(tmp_path / "m") == {name: b"{}"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"widht": 3}}, "Did you mean 'width'"),
        ({"settings": {"dropout": "lots"}}, "dropout='lots'"),
        ({"settings": {"heads": 5}}, "multiple of heads"),
        ({"settings": {"max_length": 2}}, "every example is longer than 2 tokens"),
        ({"recipe": "transfomer"}, "Did you mean 'transformer'"),
        ({"minutes": 1}, "not both"),
        ({"steps": 0}, "above 0"),
        ({"device": "tpu"}, "no device 'tpu'"),
        ({"init": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(train, tmp_path, options, message):
    with pytest.raises(SeqloomError, match=message):
        train(**options)
    assert not (tmp_path / "m").exists()


def test_what_was_left_out_or_overlaps_is_reported(train, tmp_path, pairs, capsys):
    data = write_rows(tmp_path / "data.tsv", [*pairs[:9], ("a" * 2000, "A"), ("abc", "")])
    train(data=data, dev=pairs[8:12], quiet=False, settings={"source_tokenizer": "characters"})
    printed = capsys.readouterr()
    for text in ("skipped line 10, longer than 1,024", "skipped line 11, where", "overlap with the training data"):
        assert text in printed.err
    assert printed.out == ""


def test_settings_come_from_a_file_and_the_caller_wins(train, tmp_path):
    (tmp_path / "s.toml").write_text('optimizer = "adamw"\ndropout = 0.4\n')
    settings = train(config=tmp_path / "s.toml").settings
    assert (settings["optimizer"], settings["dropout"]) == ("adamw", 0.1)


def test_any_width_works_though_the_fast_kernels_want_multiples_of_16(train):
    assert train(settings={"width": 24, "heads": 2, "feed_forward": 48}).predict(["abc"])[0].score < 0


def test_init_starts_from_the_weights_and_learns_new_symbols(train, model, pairs):
    data, slow = [*pairs[:40], ("a1", "1 A")], {"learning_rate": 1e-9}
    tuned = train(data=data, init=model.path, settings=slow)
    sources = [source for source, _ in pairs[100:130]]
    assert [p.output for p in tuned.predict(sources)] == [p.output for p in model.predict(sources)]
    assert tuned.score([("a1", "1 A")])[0].unknown == ()
    with pytest.raises(SeqloomError, match="width was 32 and is now 64"):
        train("wider", init=model.path, settings={"width": 64})


def test_a_moved_model_loads_and_a_damaged_file_is_refused_by_name(train, tmp_path):
    options = {"settings": {"source_tokenizer": "subwords"}}
    good, other = train("good", **options), train("other", data=[("xyz q", "Q"), ("w", "W")], **options)
    moved = shutil.copytree(good.path, tmp_path / "moved", ignore=shutil.ignore_patterns("checkpoint*"))
    assert seqloom.load(moved).predict(["abc"]) == good.predict(["abc"])
    for name in ("model.json", "vocabulary.json", "tokenizer.model", "weights.safetensors"):
        whole = (moved / name).read_bytes()
        flipped = whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]
        for content in (whole[: len(whole) // 2], flipped, (other.path / name).read_bytes(), None):
            (moved / name).unlink() if content is None else (moved / name).write_bytes(content)
            with pytest.raises(SeqloomError, match=name):
                seqloom.load(moved)
        (moved / name).write_bytes(whole)
    (moved / "model.json").write_text('{"seqloom_format": 99}')
    with pytest.raises(SeqloomError, match=r"format 99.*Upgrade"):
        seqloom.load(moved)


@pytest.mark.parametrize("shape", [(3, 32, 32), (3, 128, 32), (3, 32, 96)])
def test_orthogonalising_keeps_the_directions_and_evens_their_strength(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), False)
    result = orthogonalise(left * torch.logspace(0, -2, 32) @ right)
    assert (left.mT @ result @ right.mT - torch.eye(32)).abs().max() < 0.36


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_size_and_regularisation_grow_with_data_and_budget(recipe):
    def choose(tokens, minutes):
        work = Workload(tokens // 2, tokens // 2, 3000, 2e11)
        return choose_settings(recipe, {}, work, Budget(minutes=minutes) if minutes else choose_budget(work))

    def size(tokens, minutes):
        return sum(recipe.weights(choose(tokens, minutes)))

    assert size(10**7, 0.1) < size(10**7, 600)
    assert size(10**3, 60) < size(10**6, 60) <= size(10**8, 10**5)
    if recipe.name in ("transformer", "pointer", "nat", "seq2seq", "attention-rnn", "gnmt"):
        assert choose(10**6, 1).width < choose(10**6, 60).width < choose(10**8, 10**5).width
        assert choose(10**3, 60).width < choose(10**6, 60).width
    assert (
        choose(10**8, None).dropout
        < choose(10**6, 100 if recipe.name == "ntm" else 10).dropout
        < choose(10**4, 10).dropout
    )


def test_few_targets_that_repeat_their_sources_are_copied(train):
    def recipe(rows):
        return train(data=rows, steps=1, overwrite=True).recipe

    rows = [(word * 2, word * 2 + "ing") for word, _ in reversal(500)]
    assert [*map(recipe, (rows[:100], rows, reversal(100)))] == ["pointer", "transformer", "transformer"]


def test_a_short_run_on_text_has_less_momentum_unless_told(train):
    chosen = [train(overwrite=True, settings=given).settings["momentum"] for given in ({}, {"momentum": 0.95})]
    assert chosen[0] < chosen[1] == 0.95


def test_a_saved_model_does_not_depend_on_later_defaults(train, monkeypatch):
    path = train().path
    monkeypatch.setattr(RECIPES["transformer"].settings.model_fields["disguise"], "default", 0.5)
    assert seqloom.load(path).settings["disguise"] == 0.2


@pytest.mark.parametrize(("minutes", "asked", "left"), [(2, True, 80), (0.5, True, 15), (0.5, False, 30)])
def test_compiling_never_uses_up_the_budget(monkeypatch, minutes, asked, left):
    now = [100.0]
    monkeypatch.setattr(budget.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(budget, "compiling_seconds", lambda: now[0] - 93)
    clock = Clock(Budget(minutes=minutes), started=100.0, asked=asked)
    now[0] += 40
    assert clock.seconds_left(0) == left


def test_adam_is_pytorchs():
    ours = {"matrix": torch.randn(5, 7), "vector": torch.randn(19)}
    theirs, adam = [weight.clone() for weight in ours.values()], Adam(ours, 0.9)
    reference = torch.optim.Adam(theirs, 0.1, adam.betas, EPSILON, foreach=False)
    for step in (1, 2, 3):
        theirs[0].grad, theirs[1].grad = torch.randn(7, 5).t(), torch.randn(1).expand(19)
        adam.update([weight.grad for weight in theirs], torch.tensor(0.1), torch.tensor(float(step)))
        reference.step()
    torch.testing.assert_close([*ours.values()], theirs)
