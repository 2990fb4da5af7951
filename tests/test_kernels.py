"""Each fast kernel against its PyTorch reference."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from toy import CPU

from seqloom.kernels import hardware, noise
from seqloom.kernels.additive import additive_scores
from seqloom.kernels.attention import attend, attention_weights
from seqloom.kernels.cpu import target
from seqloom.kernels.cpu.packing import DEEPEST
from seqloom.kernels.grid import Sweep, sweep
from seqloom.kernels.hardware import autocast, reference_kernels
from seqloom.kernels.layout import Layout, View
from seqloom.kernels.linear import PackedWeight, linear, weight_gradient
from seqloom.kernels.positions import Rotation
from seqloom.kernels.recurrence import GATES, lstm_cell, recur
from seqloom.kernels.softmax import best_of, cross_entropy, log_softmax, top_k

PRECISIONS = pytest.mark.parametrize("precision", ["float32", "bfloat16"])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def assert_close(actual, expected, tolerance=2e-5):
    assert actual.shape == expected.shape
    assert (actual.float() - expected).abs().max() <= tolerance * max(1, expected.abs().max())


def steps(output):
    """The names of our own operations that led to a tensor."""
    nodes = [output.grad_fn]
    for node in nodes:
        nodes += [parent for parent, _ in node.next_functions if parent is not None and parent not in nodes]
    return {node.name() for node in nodes if node.name().startswith("_")}


def compare(function, tensors, precision="float32"):
    """Outputs and gradients of the fast path in `precision`, against the reference in float32."""

    def run(precision):
        inputs = [tensor.clone().requires_grad_() for tensor in tensors]
        with autocast(CPU, precision):
            outputs = function(getattr(torch, precision), *inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        total = sum((out.float() * torch.arange(out.numel()).view(out.shape).cos()).sum() for out in outputs)
        return [*outputs, *torch.autograd.grad(total, inputs)]

    fast = run(precision)
    with reference_kernels():
        slow = run("float32")
    for actual, expected in zip(fast, slow, strict=True):
        assert_close(actual, expected, 3e-5 if precision == "float32" else 4e-2)
    assert steps(fast[0]) != steps(slow[0]), "the fast path did not run"


@pytest.mark.parametrize("rows", [1, 2, 3, 6, 7, 48, 101])
@pytest.mark.parametrize(("inputs", "outputs"), [(16, 16), (48, 80), (128, 197)])
@pytest.mark.parametrize("int8", [False, True], ids=["float32", "int8"])
def test_packed_product(rows, inputs, outputs, int8):
    x, weight, bias = torch.randn(rows, inputs) + 1, torch.randn(outputs, inputs), torch.randn(outputs)
    packed, tolerance = PackedWeight(weight, bias, int8=int8), 0.03 if int8 else 2e-5
    assert_close(packed.apply(x), F.linear(x, weight, bias), tolerance)
    if outputs % 16 == 0:
        norm, residual = torch.randn(2, inputs), torch.randn(rows, outputs)
        expected = F.linear(F.layer_norm(x, [inputs], *norm), weight, bias).relu() + residual
        assert_close(packed.apply(x, norm.numpy(), True, residual), expected, tolerance)


def test_int8_is_exact_on_the_largest_values():
    """A sum that overflowed 16 bits would be far off here. Each input is greatest where one column has one sign."""
    weight = torch.cat([torch.ones(1, 64), 1 + torch.rand(15, 64) / 20, torch.randn(48, 64), torch.eye(64)])
    weight[::2] *= -1
    packed, x = PackedWeight(weight, int8=True), torch.cat([weight > 0, weight < 0]).float()
    rounded = packed.apply(torch.eye(64))
    assert_close(rounded, weight.t(), 0.04)
    assert_close(packed.apply(x), x @ rounded, 1e-5)


@pytest.mark.parametrize("int8", [False, True], ids=["float32", "int8"])
def test_a_row_does_not_depend_on_its_batch(int8):
    x, packed = torch.randn(60, 64) * torch.rand(60, 1) * 100, PackedWeight(torch.randn(96, 64), int8=int8)
    x[3], x[4] = 0, 5
    together = packed.apply(x)
    assert together.isfinite().all()
    assert torch.equal(together, torch.cat([packed.apply(row[None]) for row in x]))


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(64, 48, 80), (DEEPEST + 48, 96, 16), (64, 16, 208), (70, 16, 32)]
)
def test_int8_training_product(rows, inputs, outputs):
    tensors = [torch.randn(shape, requires_grad=True) for shape in [(rows, inputs), (outputs, inputs), (outputs,)]]
    with autocast(CPU, "int8"):
        fast = linear(*tensors)
    upstream = torch.randn(rows, outputs)
    results = [[y, *torch.autograd.grad(y, tensors, upstream)] for y in (fast, F.linear(*tensors))]
    errors = [((actual - expected).norm() / expected.norm()).item() for actual, expected in zip(*results, strict=True)]
    assert min(errors[:2]) > 1e-4, "it did not run in int8"
    assert max(errors) < 0.025


def test_int8_gradients_that_are_mostly_zero_have_no_bias():
    upstream, x = torch.randn(2048, 16) * (torch.rand(2048, 1) < 0.01), torch.rand(2048, 32) + 1
    expected = upstream.t() @ x
    assert (weight_gradient(upstream, x, int8=True) - expected).norm() < 0.025 * expected.norm()


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch was built without oneDNN")
@pytest.mark.parametrize("outputs", [24, 200])
def test_onednn_product(monkeypatch, outputs):
    monkeypatch.setattr(hardware, "ONEDNN_FLOAT32", True)
    tensors = [torch.randn(shape, requires_grad=True) for shape in [(33, 48), (outputs, 48), (outputs,)]]
    fast, slow = linear(*tensors), F.linear(*tensors)
    assert fast.grad_fn.name() != slow.grad_fn.name()
    results = [[y, *torch.autograd.grad(y.square().sum(), tensors)] for y in (fast, slow)]
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected)


@PRECISIONS
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("width", "heads"), [(32, 2), (64, 2), (48, 1)])
def test_self_attention(precision, causal, width, heads):
    layout = Layout(np.array([1, 16, 5, 17, 40, 2]))

    def function(dtype, fused):
        fused = fused.to(dtype)
        return attend(fused, layout, fused, layout.view, width, heads, causal)

    compare(function, [torch.randn(layout.size, 3 * width)], precision)


@PRECISIONS
@pytest.mark.parametrize("causal", [False, True])
def test_attention_to_shared_rows(precision, causal):
    layout = Layout(np.array([3, 1, 20]))
    view = View(np.random.default_rng(0).integers(30, size=(3, 35)), np.array([4, 35, 21]))

    def function(dtype, queries, pairs):
        return attend(queries.to(dtype), layout, pairs.to(dtype), view, 32, 2, causal)

    compare(function, [torch.randn(layout.size, 32), torch.randn(30, 64)], precision)


@pytest.mark.parametrize(("width", "heads"), [(32, 2), (128, 4), (192, 1)])
def test_attention_with_one_query_each(width, heads):
    counts = np.array([1, 2, 15, 16, 17, 32, 47])
    view = View(np.random.default_rng(0).integers(50, size=(7, 47)), counts)
    arguments = 3 * torch.randn(7, 3 * width), Layout(np.ones(7, int)), torch.randn(50, 2 * width), view, width, heads
    with torch.no_grad():
        fast = attend(*arguments, causal=True)
        with reference_kernels():
            assert_close(fast, attend(*arguments, causal=True))


@PRECISIONS
@pytest.mark.parametrize("size", [16, 48])
def test_rotation(precision, size):
    rotation = Rotation.of(np.array([0, 5, 200, 1]), size)
    compare(lambda dtype, fused: rotation.apply(fused.to(dtype) * 1), [torch.randn(4, 6 * size)], precision)


def test_rotated_queries_and_keys_match_by_their_distance():
    queries, keys, _ = Rotation.of(np.array([3, 7, 103, 107]), 16).apply(torch.randn(48).repeat(4, 1)).chunk(3, 1)
    assert_close(queries[0] @ keys[1], queries[2] @ keys[3])
    assert abs(queries[0] @ keys[1] - queries[0] @ keys[3]) > 0.01


@PRECISIONS
@pytest.mark.parametrize(("size", "smoothing"), [(7, 0.0), (32, 0.1), (203, 0.3)])
def test_fused_cross_entropy(precision, size, smoothing):
    labels = torch.randint(size, (300,))
    weights = torch.randn(300) * (torch.arange(300) % 9 > 0)
    tensors = [torch.randn(300, 32), torch.randn(224, 32) / 2]
    compare(lambda _, x, table: cross_entropy(x, table, size, labels, weights, smoothing), tensors, precision)


def test_int8_cross_entropy_keeps_the_gradient_of_unlikely_tokens():
    """No chance here reaches half a step of int8, yet together they cancel what all the embeddings have in common."""
    x, table = torch.randn(272, 128).requires_grad_(), (torch.randn(3008, 128) / 40 + 0.05).requires_grad_()
    labels, weights = torch.randint(2995, (272,)), torch.rand(272)
    with autocast(CPU, "int8"):
        fast = torch.autograd.grad(cross_entropy(x, table, 2995, labels, weights, 0.1), (x, table))
    with reference_kernels():
        slow = torch.autograd.grad(cross_entropy(x, table, 2995, labels, weights, 0.1), (x, table))
    assert (fast[0] - slow[0]).norm() < 0.15 * slow[0].norm()
    assert 0.01 < (fast[1] - slow[1]).norm() / slow[1].norm() < 0.08  # the noise of rounding shows that it was int8
    assert not fast[1][2995:].any()


@pytest.mark.parametrize(("size", "k"), [(9, 5), (32, 1), (500, 5), (3001, 40)])
def test_fused_top_k_and_log_softmax(size, k):
    x, weight = torch.randn(53, 32), torch.randn(size, 32)
    weight[:4] *= 3  # the ids that may not be written would often win
    (scores, ids), (wanted_scores, wanted_ids) = top_k(x, PackedWeight(weight), k, 4), top_k(x, weight, k, 4)
    assert (ids == wanted_ids).all()
    np.testing.assert_allclose(scores, wanted_scores, atol=1e-4)
    assert_close(log_softmax(x, PackedWeight(weight)), log_softmax(x, weight))


@PRECISIONS
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("cell", GATES)
def test_recurrence(precision, reverse, cell):
    layout, gates = Layout(np.array([3, 9, 1, 9, 4, 2, 7, 5])), 32 * GATES[cell]
    tensors = [torch.randn(layout.size, gates), torch.randn(gates, 32) / 6, torch.randn(8, 32), torch.randn(8, 32)]

    def function(dtype, x, weight, hidden, own=None):
        return recur(x.to(dtype), layout, weight, hidden, hidden if own is None else own, reverse)

    compare(function, tensors[: 4 if cell == "lstm" else 3], precision)
    with torch.no_grad(), reference_kernels():
        expected = recur(tensors[0], layout, *tensors[1:], reverse)
    packed = recur(tensors[0], layout, PackedWeight(tensors[1]), *tensors[2:], reverse)
    for actual, wanted in zip(packed, expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("cell", GATES)
def test_the_reference_cells_are_pytorchs(cell):
    theirs, x = getattr(torch.nn, cell.upper())(8, 8, bias=False), torch.randn(5, 8)
    ours = recur(x @ theirs.weight_ih_l0.t(), Layout(np.array([5])), theirs.weight_hh_l0, *torch.zeros(2, 1, 8))
    assert_close(ours[0], theirs(x)[0])


@PRECISIONS
def test_additive_scores(precision):
    tensors = [torch.randn(3, 4, 32), torch.randn(3, 7, 32), torch.randn(32)]
    compare(lambda dtype, queries, *rest: additive_scores(queries.to(dtype), *rest), tensors, precision)


def test_attention_weights_are_the_ones_that_attend_uses():
    layout, view = Layout(np.array([3, 2])), Layout(np.array([2, 5])).view
    queries, pairs = torch.randn(5, 32), torch.randn(7, 64)
    weights = attention_weights(queries, layout, pairs, view, 32, 2)
    values = pairs[view.rows[layout.owners], 32:].unflatten(2, (2, 16))
    assert_close(attend(queries, layout, pairs, view, 32, 2), torch.einsum("nhs,nshd->nhd", weights, values).flatten(1))


@pytest.mark.parametrize(("size", "k"), [(9, 50), (100, 1), (1001, 7)])
def test_best_of_a_whole_distribution(size, k):
    log_probs = torch.randn(20, size).log_softmax(1)
    with reference_kernels():
        wanted = best_of(log_probs, k, 4)
    np.testing.assert_equal(best_of(log_probs, k, 4), wanted)


@pytest.mark.parametrize("width", [64, 63], ids=["fast", "reference"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout(width, dtype):
    x = (torch.rand(2000, width) + 1).to(dtype).requires_grad_()
    residual = torch.randn(2000, width, requires_grad=True)
    with noise.seeded(1):
        y, other = noise.dropout(x, 0.25, residual), noise.dropout(x, 0.25)
    with noise.seeded(1):
        assert torch.equal(y, noise.dropout(x, 0.25, residual))
    kept = (y != residual).float()
    assert_close(y, x.float() * kept / 0.75 + residual, 1e-2)
    assert (kept.mean(0) - 0.75).abs().max() < 0.05
    for neighbour in (kept.roll(1, 0), kept.roll(1, 1), (other != 0).float()):
        assert abs((kept * neighbour).mean() - 0.75**2) < 0.01
    x_grad, residual_grad = torch.autograd.grad(y.sum(), [x, residual])
    assert_close(x_grad, kept / 0.75, 1e-2)
    assert (residual_grad == 1).all()


@PRECISIONS
def test_the_grid_sweep(precision):
    plan = Sweep.of(Layout(np.array([11, 1, 7])), np.array([0, 5, 2]), 4)
    tensors = torch.randn(19, 128), torch.randn(128, 32) / 6, torch.randn(3, 4, 32), torch.randn(3, 4, 32)
    compare(lambda dtype, inputs, *rest: sweep(inputs.to(dtype), plan, *rest), tensors, precision)


@PRECISIONS
def test_one_lstm_step(precision):
    compare(
        lambda dtype, gates, cell: lstm_cell(gates.to(dtype), cell), (torch.randn(7, 64), torch.randn(7, 16)), precision
    )


def _doubled(x):
    return 2 * x


def test_a_kept_kernel_is_dropped_when_any_kernel_file_changes(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    hits = []
    for sources in ("old", "old", "new"):
        monkeypatch.setattr(target, "SOURCES", sources)
        kernel, before = target.compiled(_doubled), target.compiling_seconds()
        hits.append((kernel(2), kernel.stats.cache_hits.total(), target.compiling_seconds() > before))
    assert hits == [(4, 0, True), (4, 1, False), (4, 0, True)]
