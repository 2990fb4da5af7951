"""Language models, dialogue, reading, classifying and tagging, as a user meets them."""

import json
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from toy import reversal, run, write_rows
from toy_media import GLYPHS, item

import seqloom
from seqloom import SeqloomError
from seqloom.models.decoders.turing import address, write

EXAMPLES = Path(__file__).parent.parent / "examples"


def train(rows, out, recipe=None, steps=150, dev=None, **settings):
    settings = {"width": 32, "batch_tokens": 512, "validations": 1, "dropout": 0} | settings
    return seqloom.train(rows, out / "model", recipe=recipe, steps=steps, dev=dev, settings=settings, quiet=True)


def drawn(explanation, path, **options):
    explanation.save(path / "a.png", **options)
    explanation.save(path / "a.html")
    assert np.asarray(Image.open(path / "a.png")).std() > 10
    return (path / "a.html").read_text()


@pytest.mark.parametrize(
    ("network", "tokenizer"), [("transformer", "characters"), ("recurrent", "words"), ("recurrent", "subwords")]
)
def test_a_language_model_recites_and_continues(tmp_path, network, tokenizer):
    (tmp_path / "poem.txt").write_text("床前明月光\n" * 9 + "the moon is bright\n" * 3)
    model = train(tmp_path / "poem.txt", tmp_path, "language-model", 80, network=network, target_tokenizer=tokenizer)
    assert model.predict(beam=1)[0].output == "床前明月光"
    continued, refused = model.predict(["the moon", "☃"], beam=1)
    assert (continued.output, refused.output, "'☃'" in refused.error) == ("the moon is bright", "", True)
    assert model.evaluate(tmp_path / "poem.txt")["perplexity"] < 1.3
    if network == "transformer":
        assert {*run("predict", model.path, "--count", 30, "--seed", 0).stdout.split("\n")} >= {
            "床前明月光",
            "the moon is bright",
        }
        assert run("predict", model.path, "--beam", 1, stdin="the\n").stdout == "the moon is bright\n"


def test_with_history_the_bot_does_not_greet_twice(tmp_path):
    dialogues = [["Hi", "Hello"], ["Hey", "Hello", "Hi", "How are you"]]
    model = train(dialogues, tmp_path, "hred")
    assert [p.output for p in model.predict([["Hi"], ["Hey", "Hello", "Hi"], "Hey\tHello\tHi"])] == [
        "Hello",
        *["How are you"] * 2,
    ]
    assert run("chat", model.path, stdin="Hey\nHi\n\nHi\n").stdout.splitlines() == ["Hello", "How are you", "", "Hello"]
    forgetful = train(dialogues, tmp_path / "other", "hred", history=1)
    assert len({p.output for p in forgetful.predict([["Hi"], ["Hey", "Hello", "Hi"]])}) == 1


def test_a_memory_network_reads_the_supporting_sentence(tmp_path):
    rng, rows = random.Random(0), []
    for _ in range(1500):
        places = {name: rng.choice(["hall", "yard", "shed"]) for name in rng.sample(["Ann", "Bob", "Cy", "Dee"], 3)}
        asked = rng.choice(list(places))
        context = " ".join(f"{name} is in the {place}." for name, place in places.items())
        rows.append({"context": context, "question": f"Where is {asked}?", "answer": places[asked]})
    model = train(rows, tmp_path, steps=400, hops=1)
    explanation = model.explain(("Bob is in the shed. Cy is in the hall. Ann is in the yard.", "Where is Cy?"))
    assert (model.recipe, explanation.output) == ("memory-network", "hall")
    assert explanation.inside.sentences[explanation.inside.weights[0].argmax()] == "Cy is in the hall."
    assert "<img" in drawn(explanation, tmp_path)
    odd = [("", "Where is Cy?"), ("Cy is in the yard. " * 900, "Where is Cy?"), json.dumps(rows[0])]
    assert all(np.isfinite(p.score) for p in model.predict(odd))


def reviews(count, seed=0):
    rng = random.Random(seed)
    for label in rng.choices(["good", "bad"], k=count):
        sentences = [" ".join(rng.choices(["the", "film", "was", "<b>", "long"], k=4)) for _ in range(3)]
        sentences[rng.randrange(3)] += {"good": " superb", "bad": " awful"}[label]
        yield "\n".join(sentences), label


@pytest.mark.parametrize(
    ("recipe", "settings"), [("han", {"guided": True}), (None, {"pooling": "attention"}), (None, {"pooling": "max"})]
)
def test_a_classifier_finds_the_telling_word(tmp_path, recipe, settings):
    dev = [*reviews(20, 1), ("the film", "unheard of")]
    model = train(list(reviews(200)), tmp_path, recipe, dev=dev, token_dropout=0, source_tokenizer="words", **settings)
    results = model.evaluate(dev)
    assert (results["accuracy"], sum(results["confusion"]["unheard of"].values())) == (pytest.approx(2000 / 21), 1)
    assert model.score(dev[-1:])[0].error
    assert sum(np.exp(each.score) for each in model.predict(["film"], nbest=2)[0].nbest) == pytest.approx(1)
    blank, long = model.predict(["", "film " * 20_000])
    assert (blank.output, blank.score, "limit of 16,384" in long.error) == ("", None, True)
    explanation = model.explain("the <b> film\nwas long awful\nthe film")
    weights, words = (np.concatenate(each) for each in (explanation.inside.word_weights, explanation.inside.sentences))
    assert explanation.output == "bad"
    assert weights[words == " awful"] > weights.mean()
    assert "<b>" not in drawn(explanation, tmp_path)


def test_a_tagger_streams_what_it_would_say_of_the_whole(tmp_path):
    rows = [
        (" ".join(word), " ".join(a + b for a, b in zip("_" + word, word, strict=False))) for word, _ in reversal(300)
    ]
    model = train(rows, tmp_path, "tagger", 250, live=True, token_dropout=0)
    stream, words = model.stream(), random.Random(0).choices("abcdefgh", k=40)
    assert [*map(stream, words)] == model.predict([" ".join(words)], beam=1)[0].output.split()
    assert run("predict", model.path, "--live", stdin="a\nb c\n\nc\n").stdout == "_a\nab bc\n\n_c\n"
    printed = run("evaluate", model.path, write_rows(tmp_path / "test.tsv", rows[:2]), "--no-header").stdout
    assert printed.split()[:2] == ["accuracy", "100.00"]
    assert "a column for each output" in printed
    with pytest.raises(SeqloomError, match="line 2: found another number of tags"):
        train([("a b", "X Y"), ("a b", "X")], tmp_path / "other", "tagger")


def test_a_tagger_labels_frames_as_they_arrive(tmp_path):
    rows = [(item("video", word), " ".join(f"{c} {c} {c} -" for c in word)) for word, _ in reversal(12)]
    model = train(rows, tmp_path, "tagger", 60, live=True)
    assert "".join(piece.text for piece in model.live(item("video", "ha"))) == "h h h - a a a -"
    assert model.stream()(GLYPHS[2].repeat(2, 0).repeat(2, 1)) == "c"


def test_addressing_and_writing():
    tape, before = torch.eye(4)[None], torch.tensor([[[0.0, 0, 0, 1]]])
    key, strong = torch.tensor([[[0.0, 1, 0, 0]]]), torch.full([1, 1, 1], 20.0)

    def place(*moving):
        return address(tape, before, key, strong, torch.tensor([[moving]]) if moving else None)[0, 0].round().tolist()

    assert place() == place(9.0, 0, 9, 0, 9) == [0, 1, 0, 0]  # by content
    assert place(-9.0, 0, 0, 9, 9) == [1, 0, 0, 0]  # one to the right, round the end
    erase, add = torch.tensor([[1.0, 0, 0, 0.5], [7, 0, 0, 1]])[:, None, :, None]
    assert write(tape, before, erase, add)[0, :, 3].tolist() == [7, 0, 0, 1.5]


def test_explain_shows_a_turing_machines_heads_and_an_encoders_self_attention(tmp_path, model):
    explanation = train(reversal(12), tmp_path, "ntm", 3, slots=8).explain("abc", target="C B A")
    assert explanation.inside.heads.sum(2) == pytest.approx(np.ones((8, 2)), abs=1e-4)
    drawn(explanation, tmp_path)
    with pytest.raises(SeqloomError, match="no Transformer encoder"):
        explanation.save(tmp_path / "b.png", encoder=True)
    explanation = model.explain("abc")
    assert explanation.self_attention[0].sum(2) == pytest.approx(np.ones((2, 4)), abs=1e-4)
    drawn(explanation, tmp_path, encoder=True)


def test_the_examples_run(tmp_path, capsys):
    def main(name, *arguments):
        runpy.run_path(EXAMPLES / f"{name}.py")["main"](*map(str, arguments), "0.01")
        return capsys.readouterr().out.splitlines()

    assert len(main("pinyin", write_rows(tmp_path / "cmn.txt", [("x", "我喜欢学习。")]), tmp_path / "pinyin")) == 5
    assert len(main("frame_labels", tmp_path / "clips")) == 21
    rows = [
        {"source": "<s> Al <p> born <o> Texas", "target": "Al was born in Texas .", "seen": seen}
        for seen in (True, False)
    ]
    for split in ("train", "dev", "test"):
        (tmp_path / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert main("relations", tmp_path, tmp_path / "relations")[0].startswith("Triple F1")
    assert runpy.run_path(EXAMPLES / "relations.py")["triple_f1"](["<s> a <s> b"], ["<s> b <s> c <s> d"]) == 40
