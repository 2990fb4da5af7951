"""The properties that every recipe must have. A recipe joins by being in RECIPES."""

import signal
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from toy import CPU, TINY, random_pairs, reversal, same_weights

import seqloom
from seqloom.codecs.vocabulary import END, FIRST_PIECE, Vocabulary
from seqloom.data.batches import Pairs, Sequences, Tokens
from seqloom.inference.stepper import NetworkStepper
from seqloom.kernels.hardware import reference_kernels
from seqloom.kernels.layout import Layout
from seqloom.kernels.workers import Workers
from seqloom.recipes import RECIPES
from seqloom.recipes.defaults import Workload, choose_settings
from seqloom.search.beam import Beam
from seqloom.search.loop import search
from seqloom.training.budget import Budget
from seqloom.training.stepping import gradients
from seqloom.training.trainer import Trainer

CASES = [(recipe, variant) for recipe in RECIPES.values() for variant in ({}, *recipe.variants)]
PAIRS = random_pairs([5, 1, 19, 3, 8], [4, 7, 2, 18, 1])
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
def settings(case):
    return choose_settings(case[0], TINY | {"dropout": 0} | case[1], Workload(99, 99, 25, 1e9), Budget(steps=9))


@pytest.fixture
def network(case, settings, device):
    network = case[0].build(settings, Vocabulary(map(str, range(20)), []))
    generator = torch.Generator().manual_seed(0)
    for weight in network.weights().values():  # so that no branch is too faint to notice
        weight += 0.1 * torch.randn(weight.shape, generator=generator)
    return network.to(device)


@pytest.fixture(scope="module")
def trained(case, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("grid"), TINY | {"dropout": 0} | case[1]
    return seqloom.train(reversal(12), folder, recipe=case[0].name, steps=120, settings=settings, quiet=True)


def needs(case, ability):
    if ability not in case[0].abilities:
        pytest.skip(f"{case[0].name} is not {ability}")


def token_scores(network, pairs, multiple=1):
    batch = pairs.batch(network.device, multiple)
    with torch.no_grad():
        scores = network.head.log_probs_of(network(batch), batch.labels)
    return scores.cpu().split(batch.inputs.layout.lengths.tolist())


def gradient(case, settings, network, parts, precision="float32", multiple=1):
    batches = [part.batch(network.device, multiple) for part in parts]
    with Workers(network.device, 2) as workers:
        return gradients(network, case[0].objective(settings), batches, 0.5, (0,), precision, workers)


@pytest.mark.parametrize("chunk", [1, 3])
@pytest.mark.parametrize("frozen", [False, True], ids=["training", "frozen"])
def test_whole_sequence_equals_step_by_step(case, network, chunk, frozen):
    needs(case, "stepwise")
    batch = random_pairs([4, 9, 2], [6, 6, 6]).batch(network.device)
    stepper, pieces = network.frozen("float32") if frozen else network, []
    with torch.no_grad():
        state = stepper.start(batch.source, 18 if frozen else 0)
        for ids in batch.inputs.ids.view(3, 6).split(chunk, 1):
            features, state = stepper.decoder(Tokens(ids.flatten(), Layout(np.full(3, chunk))), state)
            pieces.append(stepper.head.log_probs(features).view(3, chunk, -1))
        whole = network.head.log_probs(network(batch))
    torch.testing.assert_close(torch.cat(pieces, 1).flatten(0, 1), whole, atol=2e-4, rtol=0)


def test_an_example_alone_equals_it_among_junk(network):
    together = token_scores(network, PAIRS, multiple=32)
    for index in range(5):
        (alone,) = token_scores(network, PAIRS.take(np.array([index])))
        torch.testing.assert_close(alone, together[index], atol=2e-4, rtol=0)


def test_later_targets_do_not_change_earlier_outputs(case, network):
    needs(case, "stepwise")
    source, start = Sequences.of([[9, 8, 7, END]]), [10, 11, 12]
    first, second = (
        token_scores(network, Pairs(source, Sequences.of([[*start, *rest]])))[0] for rest in ([6, 7], [9, 7])
    )
    torch.testing.assert_close(first[:3], second[:3], atol=1e-5, rtol=0)
    assert abs(first[4] - second[4]) > 1e-3


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("width", [1, 4])
def test_a_searchs_score_is_the_forced_score(case, network, precision, width):
    needs(case, "discrete")
    network, limits = network.frozen(precision), np.array([6, 3, 9, 1, 5])
    with torch.no_grad():
        stepper = NetworkStepper(network, PAIRS.sources.tokens(network.device), int(limits.sum()) * width)
        results = search(stepper, Beam(limits, END, width, 1.0))
    for index, found in enumerate(results):
        assert len(found) == width
        assert all(token >= FIRST_PIECE for hypothesis in found for token in hypothesis.tokens)
        outputs = Sequences.of([*h.tokens, END] if h.finished else h.tokens for h in found)
        forced = token_scores(network, Pairs(PAIRS.sources.take(np.full(width, index)), outputs))
        tolerance = 0.1 if precision == "int8" else 1e-3  # a last-digit difference can tip a value to the next byte
        assert [h.score for h in found] == pytest.approx([float(s.sum()) for s in forced], abs=tolerance)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_every_parameter_gets_a_finite_gradient(case, settings, network, precision):
    grads, loss, _ = gradient(case, settings, network, [PAIRS], precision, multiple=32)
    assert grads.keys() == network.weights().keys()
    assert all(grad.isfinite().all() and grad.any() for grad in grads.values())
    with reference_kernels():
        wanted, wanted_loss, _ = gradient(case, settings, network, [PAIRS])
    tolerance = 1e-3 if precision == "float32" else 0.15
    assert loss == pytest.approx(wanted_loss, rel=tolerance / 10)
    for name, grad in grads.items():
        assert (grad - wanted[name]).norm() <= tolerance * wanted[name].norm(), name


def test_accumulated_gradients_equal_one_large_batch(case, settings, network):
    pairs = random_pairs([7, 5], [2, 40])
    whole = gradient(case, settings, network, [pairs])
    parts = gradient(case, settings, network, [pairs.take(np.array([index])) for index in range(2)])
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
    assert all(a.score > b.score + 1 for a, b in zip(right, wrong, strict=True))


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
    options = {"recipe": case[0].name, "steps": 60, "settings": TINY | case[1], "quiet": True, "device": "cpu"}
    data, step, seen = reversal(300), Trainer._step, []

    def watched(trainer, workers):
        step(trainer, workers)
        seen.append(trainer)
        if len(seen) == 60 + 7:  # in the middle of the second run's first epoch
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Trainer, "_step", watched)
    unbroken = seqloom.train(data, tmp_path / "unbroken", **options)
    assert same_weights(unbroken.network.weights(), seen[0].best)
    with pytest.raises(KeyboardInterrupt):
        seqloom.train(data, tmp_path / "broken", **options)
    assert [record["step"] for record in seqloom.load(tmp_path / "broken").log] == [7]
    resumed = seqloom.train(data, tmp_path / "broken", resume=True, **options)
    assert len(seen) == 120
    assert same_weights(seen[-1].network.weights(), seen[0].network.weights())
    assert same_weights(resumed.network.weights(), unbroken.network.weights())
