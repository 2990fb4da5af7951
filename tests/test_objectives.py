"""Ways to train beyond teacher forcing."""

import itertools
import math

import numpy as np
import pytest
import torch
from toy import CPU, TINY, build, letters, random_pairs, reversal

import seqloom
from seqloom import SeqloomError
from seqloom.codecs.vocabulary import END, FIRST_PIECE, START
from seqloom.data.batches import Pairs, Sequences
from seqloom.data.limits import Limits
from seqloom.kernels import noise
from seqloom.metrics.sentences import edit_similarity
from seqloom.training.objectives.disturbances import Corruption, Disguise
from seqloom.training.objectives.feeding import SCHEDULES, OwnOutput
from seqloom.training.objectives.rewards import Judge, MinimumRisk, PolicyGradient

A, B = FIRST_PIECE, FIRST_PIECE + 1
BACKBONES = pytest.mark.parametrize("recipe", ["transformer", "attention-rnn"])


def test_the_schedules_are_bengios():
    n, f, steps = 1000, 0.3, np.array([0, 137, 600, 1000])
    k = 100
    wanted = {
        "linear": 1 - 0.0007 * steps,
        "exponential": (f ** (1 / n)) ** steps,
        "inverse-sigmoid": k / (k + np.exp(steps * (k * math.log(k / f - k) / n) / k)),
    }
    for name, chances in wanted.items():
        assert [SCHEDULES[name](step / n, f) for step in steps] == pytest.approx(chances)
        assert (chances[0], chances[-1]) == pytest.approx((1, f), abs=0.01)


def fed(network, feeding, batch):
    """The ids of the last pass that `feeding` makes."""
    seen = []
    hook = network.decoder.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0].ids))
    with noise.seeded(0):
        feeding(network, batch, 0.5, False)
    hook.remove()
    return seen[-1]


@BACKBONES
def test_own_output_is_the_best_token_after_what_was_fed_or_after_the_reference(recipe):
    network, batch = build(recipe)[0], random_pairs([4, 6, 3], [9, 1, 7]).batch(CPU)
    ids = fed(network, OwnOutput("best", "constant", 0), batch)
    history = batch._replace(inputs=batch.inputs._replace(ids=ids)) if recipe == "attention-rnn" else batch
    wanted = network.head.log_probs(network(history))[:, END:].argmax(1).roll(1) + END
    wanted[batch.inputs.layout.offsets[:-1]] = START
    assert ids.tolist() == wanted.tolist()


@BACKBONES
def test_there_is_one_coin_for_each_token(recipe):
    network, batch = build(recipe)[0], random_pairs([3] * 20, [41] * 20).batch(CPU)
    kept = (fed(network, OwnOutput("sample", "linear", 0.4), batch) == batch.inputs.ids).view(20, 41)[:, 1:].float()
    assert float(kept.mean()) == pytest.approx(0.7 + 0.3 / 20, abs=0.05)
    assert 0.4 < kept.mean(1).min() < kept.mean(1).max() < 1
    assert 0.3 < kept.mean(0).min() < 0.7


@BACKBONES
def test_a_distribution_passes_gradients_back_to_the_step_that_made_it(recipe):
    network, batch = build(recipe)[0].double(), random_pairs([3, 4], [4, 2]).batch(CPU)
    gain = network.decoder.norm.gain

    def value():
        with noise.seeded(0):
            return OwnOutput("distribution", "constant", 0)(network, batch, 0, False).features[3, 0]

    (grad,), before = torch.autograd.grad(value(), gain), value().item()
    gain.data[5] += 1e-6  # which reaches column 0 only through the distributions that were fed
    assert abs(grad[5]) > 1e-5
    assert float(grad[5]) == pytest.approx((value().item() - before) / 1e-6, rel=1e-2)


def test_feeding_the_chosen_token_keeps_two_replies_apart_and_the_other_ways_cross_them(tmp_path):
    rows, crossed = [("你好", "高兴想笑"), ("你好", "难过想哭")], {"高兴想哭", "难过想笑"}

    def trained(name, recipe="seq2seq", **settings):
        settings = TINY | {"dropout": 0, "label_smoothing": 0, "metric": "perplexity", "validations": 1} | settings
        return seqloom.train(rows, tmp_path / name, recipe=recipe, steps=100, settings=settings, quiet=True)

    def share(model, **options):
        samples = model.predict(["你好"], count=400, seed=0, **options)[0].samples
        return np.mean([each.output in crossed for each in samples])

    assert share(trained("chosen")) < 0.02
    assert share(trained("soft", feed="distribution", schedule="constant", reference_share=0), soft=True) > 0.08
    parallel = trained("parallel", "nat", length="end", glancing=0)
    chances = [math.exp(each.score) for each in parallel.score([*rows, *(("你好", text) for text in crossed)])]
    assert chances == pytest.approx([1 / 8] * 4, abs=0.02)


def test_corruption_changes_inputs_only_and_a_disguise_changes_both_sides_alike():
    sequences = random_pairs([30] * 30, [1] * 30).sources
    batch = Pairs(sequences, sequences).batch(CPU, 32)
    with noise.seeded(0):
        corrupted, disguised = Corruption(0.3, 25)(batch), Disguise(0.3, 25)(batch)
    changed = corrupted.inputs.ids != batch.inputs.ids
    assert float(changed.float().mean()) == pytest.approx(0.27, abs=0.04)
    assert torch.equal(corrupted.labels, batch.labels)
    assert (batch.inputs.ids[changed] >= FIRST_PIECE).all()
    assert torch.equal(disguised.source.ids, disguised.labels)
    assert float((disguised.labels != batch.labels).float().mean()) == pytest.approx(0.27, abs=0.06)
    assert disguised.labels.max() >= 25


class Space:
    """Every output of up to three tokens from two letters, for one source, so that expectations are exact."""

    def __init__(self):
        self.network, self.judge = build(pieces=2)[0], Judge(edit_similarity, letters(2), Limits(99, 0, 3))
        table, unwritable = self.network.embedding.table.data[: B + 1], torch.arange(B + 1) < END
        self.network.decoder.norm.shift.data -= 20 * torch.linalg.pinv(table) @ unwritable.float()  # as training would
        self.pair = Pairs(Sequences.of([[A, B, END]]), Sequences.of([[B, A, END]]))
        texts = [tokens for length in range(4) for tokens in itertools.product([A, B], repeat=length)]
        self.outputs = [[*tokens, END][:3] for tokens in texts]
        self.rewards = torch.tensor(edit_similarity([letters(2).decode(t) for t in texts], ["ba"] * len(texts)))

    def scores(self):
        pairs = Pairs(self.pair.sources.take(np.zeros(len(self.outputs), int)), Sequences.of(self.outputs))
        return self.network.log_likelihood(pairs.batch(CPU))

    def gradient(self, loss):
        return torch.cat([grad.to_dense().flatten() for grad in torch.autograd.grad(loss, self.network.parameters())])

    def found(self, objective, copies, progress=1.0):
        with noise.seeded(0):
            loss, count = objective(self.network, self.pair.take(np.zeros(copies, int)).batch(CPU, 32), progress)
        return self.gradient(loss) / copies, float(loss.detach()) / count


@pytest.mark.parametrize("options", [{}, {"self_critical": True}, {"mixer": True}], ids=str)
def test_the_policy_gradient_is_that_of_full_enumeration(options):
    space = Space()
    expected = (space.scores().softmax(0) * space.rewards).sum()
    wanted, objective = space.gradient(-expected), PolicyGradient(space.judge, 20, 32, **options)
    found, loss = space.found(objective, 1000)
    assert (found - wanted).norm() < 0.1 * wanted.norm()
    assert loss == pytest.approx(1 - expected.item(), abs=0.01)


def test_mixer_starts_as_cross_entropy():
    space = Space()
    found, _ = space.found(PolicyGradient(space.judge, 2, 32, mixer=True), 3, progress=0)
    torch.testing.assert_close(found, space.gradient(-space.network.log_likelihood(space.pair.batch(CPU))[0]))


def test_minimum_risk_with_every_candidate_is_the_gradient_of_the_risk():
    space = Space()
    wanted = space.gradient(-((0.3 * space.scores()).softmax(0) * space.rewards).sum()) / 0.3
    torch.testing.assert_close(space.found(MinimumRisk(space.judge, 99, 0.3), 2)[0], wanted, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("objective", ["reinforce", "mixer", "self-critical", "minimum-risk"])
def test_fine_tuning_raises_a_users_reward(model, pairs, tmp_path, objective):
    def brevity(outputs, references):
        return [1 / (1 + len(output) / 4) for output in outputs]

    settings = {
        "objective": objective,
        "reward": brevity,
        "learning_rate": 0.004,
        "validations": 1,
        "batch_tokens": 256,
    }
    tuned = seqloom.train(pairs, tmp_path, init=model.path, steps=60, settings=settings, quiet=True)
    before, after = (
        np.mean([len(p.output) for p in m.predict([s for s, _ in pairs[:99]], beam=1)]) for m in (model, tuned)
    )
    assert after < (0.97 if objective == "mixer" else 0.8) * before  # MIXER spends part of its run on the references


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("nat", {"feed": "sample"}, "feed cannot work with nat, which writes all positions at once"),
        ("nat", {"objective": "mixer"}, "objective cannot work with nat"),
        ("seq2seq", {"guided_attention": 1}, "seq2seq, which has no attention"),
        ("seq2seq", {"copying": True}, "seq2seq, which has no attention"),
        ("seq2seq", {"shared": True, "bidirectional": "all"}, "cannot read its output backwards"),
        ("seq2seq", {"shared": True}, "equal encoder_layers and decoder_layers"),
        ("attention-rnn", {"attention": "location", "match": "multihead"}, "needs another match"),
        ("attention-rnn", {"match": "dot", "heads": 2}, "has one head"),
        ("attention-rnn", {"match": "cosin"}, "Did you mean 'cosine'"),
        ("attention-rnn", {"match": "none.py:f"}, "there is no file none.py"),
        ("attention-rnn", {"match": lambda queries, keys: queries}, "must return a tensor of shape"),
        ("attention-rnn", {"window": 2}, "window has no effect here"),
        ("transformer", {"coverage": 1}, "coverage has no effect here"),
        ("transformer", {"reward": "chrf"}, "needs another objective than likelihood"),
        ("transformer", {"objective": "reinforce"}, "fine-tune it with --init"),
        ("transformer", {"objective": "mixer", "feed": "sample"}, "feed changes the cross-entropy"),
        ("transformer", {"objective": "mixer", "reward": lambda a, b: [math.nan] * len(a)}, "a finite number for each"),
        ("transformer", {"objective": "minimum-risk", "samples": 1}, "samples=2 or more"),
        ("transformer", {"feed": "best", "reference_share": 0}, "never reaches"),
        ("transformer", {"attention_penalty": lambda *_: 1}, "a cost for each example"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(tmp_path, recipe, settings, message):
    with pytest.raises(SeqloomError, match=message):
        seqloom.train(reversal(9), tmp_path, recipe=recipe, steps=2, settings=TINY | settings, quiet=True)
    assert not list(tmp_path.glob("[!.]*"))
