"""Fixed shapes. On a CPU a graph is its function run again, on the same tensors; on a GPU it is recorded."""

import numpy as np
import pytest
import torch
import toy
from cases import CASES
from test_grid import NO_GPU

import seqloom
from seqloom.inference.decoding import Decoding
from seqloom.inference.graphed import GraphStepper, runs_as_graph
from seqloom.inference.jobs import Jobs
from seqloom.inference.searcher import find
from seqloom.kernels.hardware import reference_kernels
from seqloom.kernels.workers import Workers
from seqloom.models.graphs import takes_padding
from seqloom.training.graphed import GradientGraphs, fixed_batch
from seqloom.training.objectives.likelihood import Likelihood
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
        graphs = GradientGraphs(device)
        for seed, lengths in enumerate(([5, 1, 8], [7, 3, 2, 6], [2, 2, 8], [9, 4])):
            pairs = case.pairs(lengths, lengths[::-1], seed)
            ours, wanted = (
                gradients(network, objective, [batch], 0, (0,), "float32", workers, None, using)
                for batch, using in ((fixed_batch(pairs, device), graphs), (pairs.batch(device), None))
            )
            torch.testing.assert_close(ours, wanted, atol=1e-3, rtol=1e-3)
    assert len(graphs.graphs) == 2


@pytest.mark.parametrize("case", PLAIN, ids=str)
def test_graphs_find_the_same_outputs(case, device):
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
        batch, stepper = fixed_batch(pairs, meta), GraphStepper(network, pairs.sources.tokens(meta), np.arange(2), 3, 9)
        monkeypatch.delattr(torch, "from_numpy")
        assert len(torch.autograd.grad(Likelihood(0.1)(network, batch, 0)[0], [*network.parameters()])) > 1
        with torch.no_grad():
            assert stepper.graph().shape == (6, 32)


def test_a_run_in_graphs_learns(table, pairs, tmp_path, device):
    with reference_kernels(graphs=True):
        settings = toy.TINY | {"batch_tokens": 512, "dropout": 0.02}
        model = seqloom.train(table, tmp_path, steps=150, settings=settings, device=device.type, quiet=True)
        assert model.evaluate(pairs[:50])["exact_match"] > 70


def test_what_does_not_fit_stays_as_it_is():
    assert fixed_batch(toy.random_pairs([900, *[3] * 50], [3] * 51), toy.CPU) is None
    assert not any(takes_padding(toy.build(name)[0]) for name in ("nat", "ntm"))
    with reference_kernels(graphs=True):
        network, _, objective = toy.build(feed="sample")
        assert GradientGraphs.of(network, objective) is None
        assert GradientGraphs.of(network, Likelihood(0))
