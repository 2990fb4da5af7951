"""The properties that every recipe's network must have. A recipe joins by being in RECIPES."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
import toy
from cases import CASES
from toy import CPU

from seqloom.codecs.vocabulary import FIRST_PIECE
from seqloom.data.batches import Pairs, Tokens
from seqloom.inference.decoding import Decoding
from seqloom.inference.jobs import Jobs
from seqloom.inference.rescoring import as_targets
from seqloom.inference.searcher import find
from seqloom.kernels.hardware import reference_kernels
from seqloom.kernels.layout import Layout
from seqloom.kernels.workers import Workers
from seqloom.training.objectives.glancing import Glancing
from seqloom.training.objectives.likelihood import Likelihood
from seqloom.training.stepping import gradients, learning

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module", params=CASES, ids=str)
def case(request):
    return request.param


@pytest.fixture
def pairs(case):
    return case.pairs([5, 1, 19, 4, 8], [4, 7, 2, 18, 1])


@pytest.fixture(params=["fast", "reference", pytest.param("cuda", marks=NO_GPU)])
def device(request):
    with reference_kernels() if request.param == "reference" else nullcontext():
        yield torch.device("cuda") if request.param == "cuda" else CPU


@pytest.fixture
def built(case, device):
    network, _, objective = case.build()
    return network.to(device), objective.to(device)


@pytest.fixture
def network(built):
    return built[0].eval()


@pytest.fixture
def steady(case, device):
    """A network in training, and an objective with its penalties but without anything random."""
    quiet = {"monotonic_noise", "gaps"}.intersection(case.recipe.settings.model_fields)
    network, _, objective = case.build(**dict.fromkeys(quiet, 0))
    if isinstance(objective, Glancing):
        return network.to(device), Glancing(0.1, 0)
    return network.to(device), Likelihood(0.1, penalties=getattr(objective, "likelihood", objective).penalties)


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
    case.needs("stepwise")
    network = steady[0].train(not frozen)
    batch, count = case.pairs([4, 9, 2], [9, 9, 9]), 27
    batch = batch._replace(
        targets=toy.random_pairs([1], [9, 9, 9]).targets if case.structure.labelled else batch.targets
    ).batch(network.device)
    stepper, pieces, weights = network.frozen("float32") if frozen else network, [], []

    def answer(head, decoded):
        return head.log_probs(decoded) if "discrete" in case.abilities else torch.column_stack(head.answer(decoded))

    with torch.no_grad():
        state, (ids, _, _, frames) = stepper.start(batch.source, count * frozen, watch=True), batch.inputs
        for rows in torch.arange(count).view(3, 9).split(chunk, 1):
            inputs = Tokens(
                ids[rows.flatten()], Layout(np.full(3, chunk)), None, None if frames is None else frames[rows.flatten()]
            )
            decoded, state = stepper.decoder(inputs, state)
            pieces.append(answer(stepper.head, decoded).view(3, chunk, -1))
            weights += [decoded.alignment.view(3, chunk, -1)] if decoded.weights else []
        whole = network(batch, watch=True)
        answers = answer(network.head, whole)
    torch.testing.assert_close(torch.cat(pieces, 1).flatten(0, 1), answers, atol=2e-4, rtol=1e-4)
    if "discrete" in case.abilities:
        torch.testing.assert_close(answers.exp().sum(1).cpu(), torch.ones(count))
    assert bool(weights) == ("attends" in case.abilities)
    if weights:
        torch.testing.assert_close(torch.cat(weights, 1).flatten(0, 1), whole.alignment, atol=2e-4, rtol=0)


def test_attention_sums_to_one_over_the_real_source(case, steady, pairs):
    case.needs("attends")
    network, batch = steady[0], pairs.take(np.array([3])).batch(steady[0].device, 32)
    first_row = network(batch, watch=True).alignment[0].detach().cpu()
    assert float(first_row[:4].sum()) == pytest.approx(1, abs=1e-4)
    assert not first_row[4:].any()


def test_an_example_alone_equals_it_among_junk(network, pairs):
    alone = [scores_of(network, pairs.take(np.array([index])))[0] for index in range(5)]
    assert np.isfinite(alone).all()
    assert scores_of(network, pairs, multiple=32) == pytest.approx(alone, abs=1e-3)


def test_later_targets_do_not_change_earlier_outputs(case, network):
    case.needs("stepwise")
    if case.structure.labelled or case.variant.get("feedback") is False:
        pytest.skip("it does not go by its earlier targets")
    (source, target, _), other = case.pairs([4], [9]), case.pairs([4], [9], seed=1).targets
    other.ids[:3] = target.ids[:3]
    if other.frames is not None:
        other.frames[:3] = target.frames[:3]
    with torch.no_grad():
        first, second = (network(Pairs(source, each).batch(network.device)).features for each in (target, other))
    torch.testing.assert_close(first[:4], second[:4], atol=1e-5, rtol=0)
    assert (first[4:] - second[4:]).abs().max() > 1e-3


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
def test_a_searchs_score_is_the_forced_score(case, network, pairs, precision, options):
    for ability in () if options == {"beam": 1} else ("stepwise", "discrete"):
        case.needs(ability)
    network, sources = network.frozen(precision), np.arange(5)
    with torch.no_grad():
        jobs = Jobs(pairs.sources, sources, np.array([6, 3, 9, 1, 5]), sources.astype(np.uint64))
        results = find(network, jobs, Decoding(**options))
    for index, found in enumerate(results):
        assert len(found) == options.get("nbest", 1)
        assert all(token >= FIRST_PIECE for hypothesis in found for token in hypothesis.tokens)
        outputs = as_targets(found)
        forced = scores_of(network, Pairs(pairs.sources.take(np.full(len(found), index)), outputs))
        tolerance = 0.15 if precision == "int8" else 1e-3  # a last-digit difference can tip a value to the next byte
        relative = 0 if "discrete" in case.abilities else tolerance / 10  # densities run into the thousands
        assert [h.score for h in found] == pytest.approx(forced, abs=tolerance, rel=relative)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_every_parameter_gets_a_finite_gradient(built, pairs, precision):
    grads, loss, _ = gradient(*built, [pairs], precision, multiple=32)
    assert grads.keys() == learning(*built).keys()
    assert [name for name, grad in grads.items() if not (grad.isfinite().all() and grad.any())] == []
    assert np.isfinite(loss)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_kernels_precision_and_padding_do_not_change_the_gradient(steady, pairs, precision):
    grads, loss, _ = gradient(*steady, [pairs], precision, multiple=32)
    with reference_kernels():
        wanted, wanted_loss, _ = gradient(*steady, [pairs])
    tolerance = 1e-3 if precision == "float32" else 0.25 if pairs.sources.frames is not None else 0.2
    assert loss == pytest.approx(wanted_loss, rel=tolerance / 10)
    for name, grad in grads.items():
        assert (grad - wanted[name]).norm() <= tolerance * max(wanted[name].norm(), 1), name


def test_accumulated_gradients_equal_one_large_batch(case, steady):
    pairs = case.pairs([7, 9], [2, 40])
    whole = gradient(*steady, [pairs])
    parts = gradient(*steady, [pairs.take(np.array([index])) for index in range(2)])
    assert whole[2] == parts[2] == pairs.targets.layout.size
    torch.testing.assert_close(parts[0], whole[0], atol=1e-3, rtol=1e-3)
