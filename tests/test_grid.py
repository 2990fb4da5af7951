"""The properties that every recipe must have. A recipe joins by being in RECIPES."""

import signal
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from toy import CPU, TINY, build, random_pairs, reversal, same_weights

import seqloom
from seqloom.codecs.vocabulary import END, FIRST_PIECE
from seqloom.data.batches import Pairs, Sequences, Tokens
from seqloom.inference.decoding import Decoding
from seqloom.inference.searcher import Jobs, find
from seqloom.kernels.hardware import reference_kernels
from seqloom.kernels.layout import Layout
from seqloom.kernels.workers import Workers
from seqloom.recipes import RECIPES
from seqloom.training.objectives.glancing import Glancing
from seqloom.training.objectives.likelihood import Likelihood
from seqloom.training.stepping import gradients, learning
from seqloom.training.trainer import Trainer

CASES = [(recipe, variant) for recipe in RECIPES.values() for variant in ({}, *recipe.variants)]
PAIRS = random_pairs([5, 1, 19, 4, 8], [4, 7, 2, 18, 1])
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def case_name(case):
    return "-".join([case[0].name, *(f"{name}={value}" for name, value in case[1].items())])


@pytest.fixture(scope="module", params=CASES, ids=case_name)
def case(request):
    return request.param


@pytest.fixture(params=["fast", "reference", pytest.param("cuda", marks=NO_GPU)])
def device(request):
    with reference_kernels() if request.param == "reference" else nullcontext():
        yield torch.device("cuda") if request.param == "cuda" else CPU


@pytest.fixture
def built(case, device):
    network, _, objective = build(case[0].name, PAIRS, **case[1])
    return network.to(device), objective.to(device)


@pytest.fixture
def network(built):
    return built[0].eval()


@pytest.fixture
def steady(case, device):
    """A network in training, and an objective with its penalties but without anything random."""
    quiet = {"monotonic_noise": 0} if case[1].get("attention") == "monotonic" else {}
    network, _, objective = build(case[0].name, PAIRS, **case[1], **quiet)
    if isinstance(objective, Glancing):
        return network.to(device), Glancing(0.1, 0)
    return network.to(device), Likelihood(0.1, penalties=getattr(objective, "likelihood", objective).penalties)


@pytest.fixture(scope="module")
def trained(case, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("grid"), TINY | {"dropout": 0, "validations": 1} | case[1]
    return seqloom.train(reversal(12), folder, recipe=case[0].name, steps=200, settings=settings, quiet=True)


def needs(case, ability):
    if ability not in case[0].abilities:
        pytest.skip(f"{case[0].name} is not {ability}")


def scores_of(network, pairs, multiple=1):
    with torch.no_grad():
        return network.log_likelihood(pairs.batch(network.device, multiple)).tolist()[: len(pairs.sources)]


def gradient(network, objective, parts, precision="float32", multiple=1):
    batches = [part.batch(network.device, multiple) for part in parts]
    with Workers(network.device, 2) as workers:
        return gradients(network, objective, batches, 0.7, (0,), precision, workers)


@pytest.mark.parametrize("chunk", [1, 3])
@pytest.mark.parametrize("frozen", [False, True], ids=["training", "frozen"])
def test_whole_sequence_equals_step_by_step(case, steady, chunk, frozen):
    needs(case, "stepwise")
    network = steady[0].train(not frozen)
    batch = random_pairs([4, 9, 2], [6, 6, 6]).batch(network.device)
    stepper, pieces, weights = network.frozen("float32") if frozen else network, [], []
    with torch.no_grad():
        state = stepper.start(batch.source, 18 if frozen else 0, watch=True)
        for ids in batch.inputs.ids.view(3, 6).split(chunk, 1):
            decoded, state = stepper.decoder(Tokens(ids.flatten(), Layout(np.full(3, chunk))), state)
            pieces.append(stepper.head.log_probs(decoded).view(3, chunk, -1))
            weights += [decoded.alignment.view(3, chunk, -1)] if decoded.weights else []
        whole = network(batch, watch=True)
        log_probs = network.head.log_probs(whole)
    torch.testing.assert_close(torch.cat(pieces, 1).flatten(0, 1), log_probs, atol=2e-4, rtol=0)
    torch.testing.assert_close(log_probs.exp().sum(1).cpu(), torch.ones(18))
    assert bool(weights) == ("attends" in case[0].abilities)
    if weights:
        torch.testing.assert_close(torch.cat(weights, 1).flatten(0, 1), whole.alignment, atol=2e-4, rtol=0)


def test_attention_sums_to_one_over_the_real_source(case, steady):
    needs(case, "attends")
    network, batch = steady[0], PAIRS.take(np.array([3])).batch(steady[0].device, 32)
    first_row = network(batch, watch=True).alignment[0].detach().cpu()
    assert float(first_row[:4].sum()) == pytest.approx(1, abs=1e-4)
    assert not first_row[4:].any()


def test_an_example_alone_equals_it_among_junk(network):
    alone = [scores_of(network, PAIRS.take(np.array([index])))[0] for index in range(5)]
    assert np.isfinite(alone).all()
    assert scores_of(network, PAIRS, multiple=32) == pytest.approx(alone, abs=1e-3)


def test_later_targets_do_not_change_earlier_outputs(case, network):
    needs(case, "stepwise")
    source, start = Sequences.of([[9, 8, 7, END]]), [10, 11, 12]
    with torch.no_grad():
        batches = (Pairs(source, Sequences.of([[*start, *rest]])).batch(network.device) for rest in ([6, 7], [9, 7]))
        first, second = (network.head.log_probs(network(batch)) for batch in batches)
    torch.testing.assert_close(first[:4], second[:4], atol=1e-5, rtol=0)
    assert (first[4] - second[4]).abs().max() > 1e-3


@pytest.mark.parametrize(
    ("precision", "options"),
    [
        ("float32", {"beam": 1}),
        ("int8", {"beam": 1}),
        ("float32", {"beam": 4, "nbest": 4, "no_repeat": 2}),
        ("float32", {"top_p": 0.9}),
    ],
    ids=["greedy", "int8", "beam", "sample"],
)
def test_a_searchs_score_is_the_forced_score(case, network, precision, options):
    needs(case, "discrete" if options == {"beam": 1} else "stepwise")
    network, sources = network.frozen(precision), np.arange(5)
    with torch.no_grad():
        jobs = Jobs(PAIRS.sources, sources, np.array([6, 3, 9, 1, 5]), sources.astype(np.uint64))
        results = find(network, jobs, Decoding(**options))
    for index, found in enumerate(results):
        assert len(found) == options.get("nbest", 1)
        assert all(token >= FIRST_PIECE for hypothesis in found for token in hypothesis.tokens)
        outputs = Sequences.of(h.written(END) for h in found)
        forced = scores_of(network, Pairs(PAIRS.sources.take(np.full(len(found), index)), outputs))
        tolerance = 0.15 if precision == "int8" else 1e-3  # a last-digit difference can tip a value to the next byte
        assert [h.score for h in found] == pytest.approx(forced, abs=tolerance)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_every_parameter_gets_a_finite_gradient(built, precision):
    grads, loss, _ = gradient(*built, [PAIRS], precision, multiple=32)
    assert grads.keys() == learning(*built).keys()
    assert [name for name, grad in grads.items() if not (grad.isfinite().all() and grad.any())] == []
    assert np.isfinite(loss)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_kernels_precision_and_padding_do_not_change_the_gradient(steady, precision):
    grads, loss, _ = gradient(*steady, [PAIRS], precision, multiple=32)
    with reference_kernels():
        wanted, wanted_loss, _ = gradient(*steady, [PAIRS])
    tolerance = 1e-3 if precision == "float32" else 0.2
    assert loss == pytest.approx(wanted_loss, rel=tolerance / 10)
    for name, grad in grads.items():
        assert (grad - wanted[name]).norm() <= tolerance * max(wanted[name].norm(), 1), name


def test_accumulated_gradients_equal_one_large_batch(steady):
    pairs = random_pairs([7, 9], [2, 40])
    whole = gradient(*steady, [pairs])
    parts = gradient(*steady, [pairs.take(np.array([index])) for index in range(2)])
    assert whole[2] == parts[2] == 42
    torch.testing.assert_close(parts[0], whole[0], atol=1e-3, rtol=1e-3)


def test_a_tiny_size_overfits(trained):
    sources, targets = zip(*reversal(12), strict=True)
    assert tuple(prediction.output for prediction in trained.predict(sources)) == targets


def test_shuffling_the_source_raises_the_loss(case, trained):
    needs(case, "conditioned")
    sources, targets = zip(*reversal(12), strict=True)
    right = trained.score(list(zip(sources, targets, strict=True)))
    wrong = trained.score(list(zip(sources[1:] + sources[:1], targets, strict=True)))
    assert any(b.score for b in wrong)
    assert all(b.score is None or a.score > b.score + 1 for a, b in zip(right, wrong, strict=True))


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_lower_precisions_agree_with_float32(trained, precision):
    sources = [source for source, _ in reversal(12)]
    exact, rough = (
        seqloom.load(trained.path, precision=p, device="cpu").predict(sources) for p in ("float32", precision)
    )
    assert [p.output for p in rough] == [p.output for p in exact]
    assert [p.score for p in rough] == pytest.approx([p.score for p in exact], abs=0.1)
    assert [p.score for p in rough] != [p.score for p in exact]


def test_saving_changes_nothing_and_resuming_equals_an_unbroken_run(case, tmp_path, monkeypatch):
    options = {"recipe": case[0].name, "steps": 20, "settings": TINY | case[1], "quiet": True, "device": "cpu"}
    data, step, seen = reversal(300), Trainer._step, []

    def watched(trainer, workers):
        step(trainer, workers)
        seen.append(trainer)
        if len(seen) == 20 + 7:  # in the middle of the second run's first epoch
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Trainer, "_step", watched)
    unbroken = seqloom.train(data, tmp_path / "unbroken", **options)
    assert same_weights(unbroken.network.weights(), seen[0].best)
    with pytest.raises(KeyboardInterrupt):
        seqloom.train(data, tmp_path / "broken", **options)
    assert [record["step"] for record in seqloom.load(tmp_path / "broken").log] == [7]
    resumed = seqloom.train(data, tmp_path / "broken", resume=True, **options)
    assert len(seen) == 40
    assert same_weights(seen[-1].network.weights(), seen[0].network.weights())
    assert same_weights(resumed.network.weights(), unbroken.network.weights())
