"""The `nat` recipe, and distillation."""

import itertools
import math

import numpy as np
import pytest
import torch
from toy import CPU, TINY, build, random_pairs, sentences

import seqloom
from seqloom import SeqloomError
from seqloom.codecs.vocabulary import END, FIRST_PIECE
from seqloom.data.batches import Pairs, Sequences
from seqloom.kernels import noise
from seqloom.training.objectives.glancing import Glancing

A, B = FIRST_PIECE, FIRST_PIECE + 1


@pytest.mark.parametrize("target", [[A], [A, A], [A, B, A], [B, B, A]])
def test_ctc_sums_over_every_path_that_spells_the_target(target):
    network = build("nat", pieces=2, stretch=2)[0]
    batch = Pairs(Sequences.of([[A, END]]), Sequences.of([[*target, END]])).batch(CPU)
    log_probs = network.head.log_probs(network(batch))
    paths = [
        path
        for path in itertools.product([END, A, B], repeat=4)
        if [token for token, _ in itertools.groupby(path) if token != END] == target
    ]
    wanted = torch.stack([log_probs[range(4), path].sum() for path in paths]).logsumexp(0)
    loss, _ = Glancing(0, 0)(network, batch, 0)
    torch.testing.assert_close(network.log_likelihood(batch)[0], wanted)
    torch.testing.assert_close(loss, -wanted, atol=1e-4, rtol=0)
    grads = ([g.to_dense() for g in torch.autograd.grad(each, network.parameters())] for each in (loss, -wanted))
    torch.testing.assert_close(*grads, atol=1e-4, rtol=1e-3)


def test_predicted_lengths_are_a_distribution():
    network = build("nat", length="predicted", stretch=2)[0]
    network.slots.spread.data[:] = 0
    memory, state, layout, _ = network.prepare(random_pairs([5], [1]).batch(CPU))
    filled = network.fill(memory, state, layout)
    chances = [
        network.slots._length_scores(filled._replace(layout=type(layout)(np.array([n])))).exp().item()
        for n in range(1, 99)
    ]
    assert sum(chances) == pytest.approx(1, abs=1e-3)
    assert np.argmax(chances) + 1 == pytest.approx(network.slots.count(memory)[0], abs=1)


@pytest.mark.parametrize("length", ["ctc", "predicted", "end"])
def test_glancing_shows_a_share_of_the_labels_that_falls(length, monkeypatch):
    network, shares = build("nat", length=length, stretch=2)[0], []
    fill = network.fill

    def watched(memory, state, layout, shown=None):
        shares.append(0 if shown is None else (shown > 0).mean())
        return fill(memory, state, layout, shown)

    monkeypatch.setattr(network, "fill", watched)
    for progress in (0, 1):
        with noise.seeded(0):
            Glancing(0.1, 0.5)(network, random_pairs([20] * 50, [30] * 50).batch(CPU), progress)
    assert shares == pytest.approx([0, 0.45, 0, 0.22], abs=0.07)


@pytest.mark.parametrize("length", ["ctc", "predicted", "end"])
def test_it_generalises_and_its_length_can_be_scaled(tmp_path, length):
    settings = TINY | {
        "length": length,
        "dropout": 0,
        "batch_tokens": 1024,
        "source_tokenizer": "symbols",
        "target_tokenizer": "symbols",
    }
    settings |= {"stretch": 2} if length == "end" else {}
    model = seqloom.train(sentences(900), tmp_path, recipe="nat", steps=200, settings=settings, quiet=True)
    unseen = sentences(40, seed=7)
    assert model.evaluate(unseen)["wer"] < 15
    sources = [source for source, _ in unseen]
    short, usual, long = (
        sum(len(p.output.split()) for p in model.predict(sources, length_scale=s)) for s in (0.7, 1, 1.3)
    )
    assert short / usual == pytest.approx(0.7, abs=0.05)
    assert long / usual > 1.1
    with pytest.raises(SeqloomError, match="--beam cannot be used here: this model writes all positions at once"):
        model.predict(sources, beam=3)
    (score,) = model.score([(sources[0], " ".join([unseen[0][1]] * 9))])
    assert math.isfinite(score.score) if length == "predicted" else "too long or short" in score.error


def test_a_student_learns_the_teachers_outputs_from_the_teachers_weights(model, pairs, tmp_path, capsys):
    misleading = [(source, "A") for source, _ in pairs]
    student = seqloom.train(misleading, tmp_path, recipe="nat", teacher=model.path, dev=pairs[:60], steps=200)
    assert "Starting from the weights of" in capsys.readouterr().err
    assert student.settings["width"] == 32
    assert student.evaluate(pairs[:99])["wer"] < 25


def test_targets_too_long_for_the_slots_are_reported(tmp_path, capsys):
    rows, settings = [("ab", "A"), ("a", "A B C D E")], TINY | {"stretch": 1}
    seqloom.train(rows, tmp_path / "some", recipe="nat", steps=1, settings=settings)
    assert "Nothing is learned from 1 of 2 examples" in capsys.readouterr().err
    with pytest.raises(SeqloomError, match="Every example has a target too long"):
        seqloom.train(rows[1:], tmp_path / "all", recipe="nat", steps=1, settings=settings)
