"""Matches, ways to focus, and costs on attention, against their definitions."""

import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from toy import TINY, reversal

import seqloom
from seqloom import SeqloomError
from seqloom.kernels.layout import Layout
from seqloom.models.attention.focus import Global, Keys, Local, LocationAware, Monotonic
from seqloom.models.attention.matches import MATCHES, Custom, Dot
from seqloom.models.attention.readers import Reader
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Recurrent
from seqloom.training.objectives import penalties


def fixed(scores):
    """A match that gives these scores [B, T, S], whatever it is asked."""
    return Custom(4, lambda queries, keys: scores)


def weigh(focus, lengths, steps):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    queries = torch.randn(len(lengths), steps, 4, generator=torch.Generator().manual_seed(0))
    keys = Keys(torch.zeros(*mask.shape, 4), mask)
    return focus(queries, np.full(len(lengths), steps), keys, focus.start(mask))[0]


def test_weights_of_a_half_on_two_states_give_their_mean():
    reader, states = Reader(Global(fixed(torch.tensor([[[9.0, 9, -99, -99]]]))), 4, 0), torch.randn(4, 4)
    reading = reader.start(Memory(states, Layout(np.array([4]))), True)
    context, weights, _ = reader.context(torch.zeros(1, 4), Layout.singles(1), reading)
    assert weights.tolist() == [[0.5, 0.5, 0, 0]]
    torch.testing.assert_close(context[0], states[:2].mean(0))


def test_a_trained_model_looks_at_the_chinese_word_that_it_translates(tmp_path):
    words = {
        "机器": "machine",
        "学习": "learning",
        "深度": "deep",
        "语言": "language",
        "模型": "model",
        "网络": "network",
    }
    rows = [("".join(p), " ".join(map(words.get, p))) for n in (2, 3) for p in itertools.product(words, repeat=n)]
    settings = TINY | {"match": "bilinear", "start": "learned", "decoder_layers": 1, "target_tokenizer": "symbols"}
    model = seqloom.train(rows, tmp_path, dev=rows, recipe="attention-rnn", steps=250, settings=settings, quiet=True)
    seen = model.explain("机器学习")
    assert (seen.output, seen.source_tokens[:4]) == ("machine learning", list("机器学习"))
    assert seen.attention[0, :2].sum() > 0.5
    assert seen.attention[1, 2:4].sum() > 0.5


@pytest.mark.parametrize("name", MATCHES)
def test_each_match_is_its_equation(name):
    match, query, key = MATCHES[name](16), torch.randn(16), torch.randn(16)
    wanted = {
        "dot": lambda: query @ key / 4,
        "cosine": lambda: 4 * F.cosine_similarity(query, key, 0),
        "bilinear": lambda: query @ match.keys.weight @ key / 4,
        "additive": lambda: (
            match.output
            @ sum(
                F.layer_norm(side[0].weight @ x, [16]) for side, x in ((match.asking, query), (match.keys, key))
            ).tanh()
        ),
    }[name]()
    found = match(match.asking(query[None])[None], match.keys(key[None])[None])
    torch.testing.assert_close(found[0, 0, 0], wanted, atol=1e-5, rtol=1e-4)


def test_local_attention_is_a_gaussian_window_that_stops_at_the_sources_end():
    weights = weigh(Local(fixed(torch.zeros(2, 9, 8)), 2, predicted=False), [8, 3], 9)
    bell = torch.tensor([0, math.exp(-2), math.exp(-0.5), 1, math.exp(-0.5), math.exp(-2), 0, 0])
    torch.testing.assert_close(weights[0, 3], bell / bell.sum())
    assert weights.argmax(2).tolist() == [[0, 1, 2, 3, 4, 5, 6, 7, 7], [0, 1, 2, 2, 2, 2, 2, 2, 2]]


def test_a_predicted_centre_follows_the_real_length_and_learns():
    focus = Local(Dot(4), 2, predicted=True)
    weights = weigh(focus, [41, 9], 1)
    assert weights[:, 0].argmax(1).tolist() == pytest.approx([20, 4], abs=2)
    (weights * torch.arange(41)).sum().backward()
    assert focus.output.grad.abs().sum() > 0.1


def test_location_aware_attention_can_step_right_with_no_help_from_content():
    focus = LocationAware(Custom(4, lambda queries, keys: keys.sum(2)[:, None]), 1)
    focus.filters.data = torch.tensor([[9.0], [0], [0]]).expand(3, 4)
    assert weigh(focus, [6], 4).argmax(2).tolist() == [[1, 2, 3, 4]]


def test_monotonic_weights_are_the_expectation_of_the_hard_process():
    energies = torch.randn(1, 3, 4, generator=torch.Generator().manual_seed(1)) * 2
    chances, wanted = (energies[0] - 1).sigmoid(), torch.zeros(3, 4)
    chances[:, 3] = 1
    for path in itertools.combinations_with_replacement(range(4), 3):
        moves = zip(chances, (0, *path[:2]), path, strict=True)
        wanted[range(3), path] += math.prod((1 - p[start:stop]).prod() * p[stop] for p, start, stop in moves)
    torch.testing.assert_close(weigh(Monotonic(fixed(energies), 0), [4], 3)[0], wanted)


def test_monotonic_decoding_is_hard_and_has_no_noise():
    focus = Monotonic(fixed(torch.tensor([[[0.9, 1.1, 9, 0], [9, 1.1, 9, 0], [9, 0.9, 0.9, -9]]])), 99).eval()
    assert weigh(focus, [4], 3)[0].round(decimals=6).tolist() == [[0, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]


def test_monotonic_attention_survives_a_thousand_frames():
    energies = (3 * torch.randn(1, 200, 1000, generator=torch.Generator().manual_seed(0)) - 3).requires_grad_()
    weights = weigh(Monotonic(fixed(energies), 0), [1000], 200)
    torch.testing.assert_close(weights.sum(2), torch.ones(1, 200), atol=2e-3, rtol=0)
    assert weights[0, -1].argmax() > 20
    (weights * torch.arange(1000)).sum().backward()
    assert energies.grad.isfinite().all()


@pytest.mark.parametrize(("w", "wanted"), [(1.01, 2.68), (0.99, 0.37)])
def test_a_linear_rnn_raises_its_weight_to_the_99th_power(w, wanted):
    layer, inputs = Recurrent("rnn", 1, 1), torch.zeros(100, 1)
    layer.gates.weight.data[:], layer.recurrent.data[:], inputs[0] = 1, w, 1e-4  # so small that tanh is linear
    assert layer(inputs, Layout(np.array([100])))[0][-1].item() / 1e-4 == pytest.approx(wanted, abs=0.005)


def masks(weights):
    return weights, weights.sum(2) > 0, torch.ones(len(weights), weights.shape[2], dtype=torch.bool)


def test_attention_piled_on_one_frame_costs_more_than_even_attention():
    piled, even = torch.eye(4)[[1, 1, 1, 1]], torch.full((4, 4), 0.25)
    assert penalties.regulariser(*masks(torch.stack([piled, even]))).tolist() == [12, 0]
    assert penalties.coverage(*masks(torch.stack([piled, torch.eye(4)]))).tolist() == [3, 0]


def test_the_regularisers_gradient_does_not_depend_on_its_target():
    scores = torch.randn(1, 3, 5, requires_grad=True)
    low, high = (torch.autograd.grad(penalties.regulariser(*masks(scores.softmax(2)), tau), scores) for tau in (0, 7))
    torch.testing.assert_close(low, high, atol=1e-4, rtol=0)


def test_guided_attention_uses_each_examples_own_lengths():
    weights = torch.rand(3, 5).softmax(1)
    costs = [[1 - math.exp(-((n / 5 - t / 3) ** 2) / 0.08) for n in range(5)] for t in range(3)]
    padded = F.pad(weights, (0, 4, 0, 2))[None], torch.arange(5)[None] < 3, torch.arange(9)[None] < 5
    torch.testing.assert_close(penalties.guided(*padded)[0], 3 * (weights * torch.tensor(costs)).mean())


class Distance(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(width))

    def forward(self, queries, keys):
        return -(torch.cdist(queries * self.scale, keys))


def test_a_users_match_and_penalty_train_and_only_the_match_is_needed_again(tmp_path):
    def look_first(weights, steps, sources):
        return 3 * weights[:, :, 1:].sum((1, 2))

    options = {"recipe": "attention-rnn", "steps": 90, "quiet": True}
    settings = TINY | {"match": Distance, "attention_penalty": look_first}
    model = seqloom.train(reversal(99), tmp_path, settings=settings, **options)
    assert model.explain("abcd").attention[:, 0].mean() > 0.6
    assert model.network.weights()["decoder.attention.focus.match.function.scale"].std() > 0
    assert seqloom.load(tmp_path, match=f"{__file__}:Distance").predict(["abc"]) == model.predict(["abc"])
    with pytest.raises(SeqloomError, match=r"your own function Distance\(\).*--match"):
        seqloom.load(tmp_path)
    with pytest.raises(SeqloomError, match=r"your own function look_first\(\)"):
        seqloom.train(reversal(99), tmp_path, settings=TINY | {"match": Distance}, resume=True, **options)
    seqloom.train(reversal(99), tmp_path, settings=settings, resume=True, **options | {"steps": 91})


def test_saved_settings_never_import_code(tmp_path):
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(SeqloomError, match="Unknown match"):
        seqloom.recipes.RECIPES["attention-rnn"].parse({"match": f"{tmp_path / 'code.py'}:f"})
    assert not (tmp_path / "ran").exists()
