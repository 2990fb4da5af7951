"""Fixed shapes. On a CPU a graph is its function run again, on the same tensors; on a GPU it is recorded."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import toy
from cases import CASES
from test_grid import NO_GPU

import seqloom
from seqloom.inference import graphed
from seqloom.inference.decoding import Decoding
from seqloom.inference.graphed import GraphStepper, runs_as_graph
from seqloom.inference.jobs import Jobs
from seqloom.inference.searcher import find
from seqloom.kernels.hardware import reference_kernels
from seqloom.kernels.workers import Workers
from seqloom.models.graphs import takes_padding
from seqloom.training.graphed import GradientGraphs
from seqloom.training.objectives.likelihood import Likelihood
from seqloom.training.optimizer import Optimizer
from seqloom.training.stepping import gradients

NAMES = ("transformer", "seq2seq", "attention-rnn", "gnmt")
PLAIN = [c for c in CASES if c.recipe.name in NAMES and c.source == "text" and not c.variant.get("copying")]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NO_GPU)])
def device(request):
    return torch.device(request.param)


@pytest.mark.parametrize("case", PLAIN, ids=str)
def test_graphs_give_the_same_gradients(case, device):
    if case.variant.get("attention") == "monotonic":
        pytest.skip("its noise is drawn on the host, so it never trains in a graph")
    network, objective = case.build()[0].to(device), Likelihood(0.1)
    with reference_kernels(graphs=True), Workers(device, 1) as workers:
        graphs = GradientGraphs(network)
        for seed, lengths in enumerate(([5, 1, 8], [7, 3, 4], [2, 4, 8], [29, 24, 19, 39, 70])):
            pairs = case.pairs(lengths, lengths[::-1], seed)
            ours, wanted = (
                gradients(network, objective, [batch], 0, (0,), "float32", workers, None, using)
                for batch, using in ((graphs.batch(pairs), graphs), (pairs.batch(device), None))
            )
            torch.testing.assert_close(ours, wanted, atol=1e-3, rtol=1e-3)
    assert len(graphs.graphs) == 2


@pytest.mark.parametrize("case", PLAIN, ids=str)
def test_graphs_find_the_same_outputs(case, device, monkeypatch):
    monkeypatch.setattr(graphed, "LEAST_ROOM", 3)  # so it makes room three times
    monkeypatch.setattr(graphed, "SPARE_ROWS", 0)
    network, owners = case.build()[0].to(device).frozen("bfloat16"), np.arange(3)  # which packs no weights
    jobs, found = Jobs(case.pairs([5, 1, 9], [1] * 3).sources, owners, np.array([6, 3, 9]), owners), []
    for graphs in (True, False):
        with reference_kernels(graphs), torch.inference_mode():
            assert runs_as_graph(network) == graphs
            found.append([h for each in find(network, jobs, Decoding(beam=3, nbest=3)) for h in each])
    assert [h.tokens for h in found[0]] == [h.tokens for h in found[1]]
    assert [h.score for h in found[0]] == pytest.approx([h.score for h in found[1]], abs=1e-3)


@pytest.mark.parametrize("case", [PLAIN[0], next(c for c in PLAIN if c.recipe.name == "gnmt")], ids=str)
def test_nothing_in_a_graph_passes_through_the_host(case, monkeypatch):
    """A recording would freeze any such value. Reading a tensor on the device "meta" raises."""
    network, pairs, meta = case.build(dropout=0.1)[0].to("meta"), case.pairs([5, 1], [4, 7]), torch.device("meta")
    with reference_kernels(graphs=True):
        batch = GradientGraphs(network).batch(pairs)
        stepper = GraphStepper(network, pairs.sources.tokens(meta), np.arange(2), 3, 9)
        stepper.make_room(np.arange(2))
        monkeypatch.delattr(torch, "from_numpy")
        assert len(torch.autograd.grad(Likelihood(0.1)(network, batch, 0)[0], [*network.parameters()])) > 1
        with torch.no_grad():
            assert stepper.graph()[0].shape == (6, 32)


def test_a_run_in_graphs_learns(table, pairs, tmp_path, device):
    with reference_kernels(graphs=True):
        settings = toy.TINY | {"batch_tokens": 512, "dropout": 0.02}
        model = seqloom.train(table, tmp_path, steps=150, settings=settings, device=device.type, quiet=True)
        assert model.evaluate(pairs[:50])["exact_match"] > 70
        groups = [[source for source, _ in pairs[start : 2 * start]] for start in range(1, 13)]
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(model.predict, groups)) == list(map(model.predict, groups))


def test_dropout_in_a_graph_follows_from_the_seed(device):
    network, pairs = PLAIN[0].build(dropout=0.3)[0].to(device), PLAIN[0].pairs([5, 1, 8], [8, 1, 5])
    with reference_kernels(graphs=True), Workers(device, 1) as workers:
        graphs = GradientGraphs(network)
        losses = [
            gradients(network, Likelihood(0), [graphs.batch(pairs)], 0, (seed,), "bfloat16", workers, None, graphs)[1]
            for seed in (0, 1, 0, 1)
        ]
    assert losses[0] == losses[2] != losses[1] == losses[3]


def test_an_update_in_a_graph_follows_the_rate_and_the_step(device):
    results = []
    for graphs in (True, False):
        network, settings, _ = toy.build(precision="float32")
        weights, random = network.to(device).weights(), torch.Generator().manual_seed(0)
        with reference_kernels(graphs), Workers(device, 1) as workers:
            optimizer = Optimizer(weights, settings)
            for step in range(1, 5):
                grads = {name: torch.randn(x.shape, generator=random).to(device) for name, x in weights.items()}
                optimizer.step(grads, 0.1 / step, step, workers)
        results.append(weights)
    torch.testing.assert_close(*results)


def test_what_does_not_fit_stays_as_it_is():
    assert GradientGraphs(toy.build("gnmt")[0]).batch(toy.random_pairs([900, *[3] * 50], [3] * 51)) is None
    assert not any(takes_padding(toy.build(name)[0]) for name in ("nat", "ntm"))
    with reference_kernels(graphs=True):
        network, _, objective = toy.build(feed="sample")
        assert GradientGraphs.of(network, objective) is None
        assert GradientGraphs.of(network, Likelihood(0))
        assert GradientGraphs.of(toy.build("pointer")[0], Likelihood(0)) is None
