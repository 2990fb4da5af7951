import random

import pytest
import torch
from toy import TINY, build

import seqloom
from seqloom.models.interfaces import Decoded, Pointed


def test_the_mixture_adds_up_repeated_tokens_and_has_room_for_unseen_ones():
    head, features = build("pointer")[0].head, torch.randn(2, 32, requires_grad=True)
    gate, scores = torch.tensor([0.3, -1], requires_grad=True), torch.randn(2, 4, requires_grad=True)
    ids, weights = torch.tensor([[7, 9, 7, 26], [5, 6, 26, 26]]), scores.softmax(1)
    decoded = Decoded(features, pointed=Pointed(gate, weights, ids))
    wanted = torch.zeros(2, 27)
    wanted[:, :25] = gate.sigmoid()[:, None] * head.generator.log_probs(decoded).exp()
    for row in range(2):
        for token, weight in zip(ids[row], weights[row], strict=True):
            wanted[row, token] += (1 - gate[row].sigmoid()) * weight
    torch.testing.assert_close(head.log_probs(decoded).exp(), wanted)

    labels, inputs = torch.tensor([7, 26]), [features, gate, scores, head.generator.embedding.table]
    fused, plain = head.loss(decoded, labels, 0.0), -wanted[[0, 1], labels].log().sum()
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs, retain_graph=True) for loss in (fused, plain)))


@pytest.mark.parametrize(
    ("recipe", "settings"), [("pointer", {}), ("attention-rnn", {"copying": True, "coverage": 0.1})]
)
def test_names_and_numbers_never_seen_come_through_the_beam(tmp_path, recipe, settings):
    rng = random.Random(0)
    names = ["".join(rng.choices("bcdfgpqvw", k=rng.randint(2, 5))) for _ in range(600)]
    rows = [(f"I am {name}.", f"Hi {name}!") for name in names]
    settings = TINY | {"dropout": 0, "batch_tokens": 768, "source_tokenizer": "characters"} | settings
    model = seqloom.train(rows, tmp_path, recipe=recipe, steps=250, settings=settings, quiet=True, device="cpu")
    unseen = ["Zoë", "李白", "b47", "10001"]
    predictions = model.predict([f"I am {name}." for name in unseen], nbest=5)
    assert [p.output for p in predictions] == [f"Hi {name}!" for name in unseen]
    assert predictions[1].unknown == ("李", "白")
    (forced,) = model.score([("I am 李白.", "Hi 李白!")])
    assert forced.score == pytest.approx(predictions[1].score, abs=0.1)
    assert model.predict(["I am 李白.", ""], prefix="Hi 白")[0].output.startswith("Hi 白")
    assert model.explain("I am 李白.").output_tokens[3:5] == ["李", "白"]
