"""Models of media, as a user meets them."""

import io
import itertools
import json
import shutil
import wave
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image
from toy import CPU, build, reversal, run, write_rows
from toy_media import bits, encoded, item, picture, save_backbone, strokes, video

import seqloom
from seqloom import SeqloomError
from seqloom.codecs.codec import Codec
from seqloom.codecs.media.pixels import Pixels
from seqloom.codecs.vocabulary import END, FIRST_PIECE
from seqloom.data.batches import Pairs, Sequences

WORDS = [word for word, _ in reversal(12)]
SMALL = {"width": 32, "batch_tokens": 256, "validations": 1}


def write_media(folder, kind, written=False):
    """Files of the words, and their table."""
    cells = [item(kind, word, written) for word in WORDS]
    for cell in cells if kind != "strokes" else ():
        (folder / cell).write_bytes(cell.read())
    return write_rows(folder / "data.tsv", [(w, c) if written else (c, w) for w, c in zip(WORDS, cells, strict=True)])


def train(data, steps=150, recipe=None, source=None, **settings):
    out = Path(data).parent / "model"
    return seqloom.train(data, out, recipe=recipe, steps=steps, source=source, settings=SMALL | settings, quiet=True)


@pytest.fixture(scope="module")
def captioner(tmp_path_factory):
    return train(write_media(tmp_path_factory.mktemp("pictures"), "image"), dropout=0)


def test_predict_takes_files_or_lines_of_paths(captioner):
    folder, names = captioner.path.parent, [f"{word}.png" for word in WORDS[:2]]
    (folder / "list.txt").write_text(f"{names[0]}\n\ngone.png\n{names[1]}\n")
    listed = run("predict", captioner.path, folder / names[1], folder / "list.txt")
    assert listed.stdout.splitlines() == [WORDS[1], WORDS[0], "", "", WORDS[1]]
    assert "list.txt, line 3: 'gone.png' is missing" in listed.stderr
    assert "is missing" in run("predict", captioner.path, "gone.png", status=2).stderr


def test_the_library_takes_a_picture_in_any_form(captioner):
    path = captioner.path.parent / f"{WORDS[0]}.png"
    forms = [path, str(path), path.read_bytes(), Image.open(path), 7] * 60
    answers = captioner.predict(forms)
    assert [p.output for p in answers] == [*[WORDS[0]] * 4, ""] * 60
    assert "is no path" in answers[-1].error


def test_rank_finds_the_picture(captioner):
    lines = run("rank", captioner.path, WORDS[3], captioner.path.parent, "gone.png", "--top", 2)
    assert [Path(line.split("\t")[0]).stem for line in lines.stdout.splitlines()][:1] == [WORDS[3]]
    assert (len(lines.stdout.splitlines()), "gone.png" in lines.stderr) == (2, True)


def test_pictures_are_scored_as_captions(captioner):
    results = captioner.evaluate(captioner.path.parent / "data.tsv")
    assert results["bleu_1"] == results["rouge_l"] == pytest.approx(100)
    with pytest.raises(SeqloomError, match="goes from text to text, but the model goes from pictures to text"):
        captioner.evaluate(reversal(3))


def test_bad_files_are_named_before_training(tmp_path):
    data = write_media(tmp_path, "audio")
    (tmp_path / f"{WORDS[1]}.wav").unlink()
    (tmp_path / f"{WORDS[4]}.wav").write_bytes(item("audio", WORDS[4]).read()[:999])
    with pytest.raises(SeqloomError, match=r"(?s)data.tsv, line 2: .* is missing.*data.tsv, line 5: .* is cut off"):
        train(data)
    assert not (tmp_path / "model").exists()


def test_a_recipe_or_setting_for_other_data_is_refused(tmp_path):
    data = write_media(tmp_path, "audio")
    with pytest.raises(SeqloomError, match=r"goes from sound to text, and gnmt .* speech-to-text"):
        train(data, recipe="gnmt")
    with pytest.raises(SeqloomError, match="grid cannot work with speech-to-text, which reads sound"):
        train(data, grid=3)
    assert train(data, 1, source_tokenizer="characters", target_tokenizer="characters").codec.kinds == ("text", "text")


def test_resuming_notices_a_changed_file(tmp_path):
    data = write_media(tmp_path, "image")
    model = train(data, 2)
    (tmp_path / f"{WORDS[0]}.png").write_bytes(encoded(picture("hh")))
    with pytest.raises(SeqloomError, match="media was checksum"):
        seqloom.train(data, model.path, resume=True, steps=4, quiet=True)


def test_a_backbone_may_move_but_not_change(tmp_path):
    model = train(write_media(tmp_path, "image"), 2, "top-down", backbone=save_backbone(tmp_path / "net", 3), grid=2)
    inputs = [tmp_path / f"{WORDS[0]}.png"]
    shutil.copytree(tmp_path / "net", tmp_path / "moved")
    assert seqloom.load(model.path, backbone=tmp_path / "moved").predict(inputs) == model.predict(inputs)
    with pytest.raises(SeqloomError, match="its files have changed"):
        seqloom.load(model.path, backbone=save_backbone(tmp_path / "other", 4)).predict(inputs)


def test_top_down_attends_over_the_given_boxes(tmp_path, backbone):
    write_media(tmp_path, "image")
    rows = [{"image": f"{word}.png", "caption": word, "boxes": [[0, 0, 8, 8], [8, 0, 48, 8]]} for word in WORDS]
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = train(tmp_path / "data.jsonl", 2, "top-down", backbone=backbone, grid=6)
    explanation = model.explain(rows[0] | {"image": tmp_path / rows[0]["image"]})
    assert explanation.scene.boxes[1:].ravel() == pytest.approx([0, 0, 1 / 6, 1, 1 / 6, 0, 1, 1], abs=1e-3)
    assert explanation.attention.shape[1] == 3


def test_cider_is_a_reward(tmp_path):
    data = write_media(tmp_path, "image")
    write_rows(data, [(f"{word}.png", " ".join(word)) for word in WORDS])
    start, settings = (
        train(data, 25, dropout=0),
        {"objective": "self-critical", "reward": "cider", "learning_rate": 0.003},
    )
    tuned = seqloom.train(data, tmp_path / "tuned", init=start.path, steps=60, settings=settings, quiet=True)
    before, after = (model.evaluate(data, metrics=["cider"], beam=1)["cider"] for model in (start, tuned))
    assert after > before


@pytest.mark.parametrize(
    ("kind", "written"), [("image", 0), ("video", 0), ("audio", 0), ("strokes", 0), ("audio", 1), ("strokes", 1)]
)
def test_explain_draws_over_the_media(tmp_path, kind, written):
    model = train(write_media(tmp_path, kind, written), 3)
    given, other = (WORDS[0], item(kind, WORDS[0])) if written else (item(kind, WORDS[0]), WORDS[0])
    explanation = model.explain(given, target=other)
    assert explanation.attention.shape == (len(explanation.output_tokens), len(explanation.source_tokens))
    explanation.save(tmp_path / "a.png")
    model.explain(given, beam=1).save(tmp_path / "a.html")
    assert np.asarray(Image.open(tmp_path / "a.png")).std() > 10
    assert '<img alt="Attention"' in (tmp_path / "a.html").read_text()


def test_live_commentary_is_early_and_equals_greedy_search(tmp_path):
    model = train(write_media(tmp_path, "video"), 250, live=True, dropout=0, augment=0)
    model, word = seqloom.load(model.path, precision="float32"), max(WORDS, key=len)
    for each in WORDS:
        path = tmp_path / f"{each}.mp4"
        assert "".join(piece.text for piece in model.live(path)) == model.predict([path], beam=1)[0].output
    pieces = list(model.live(io.BytesIO(video(word, "matroska"))))
    assert "".join(piece.text for piece in pieces) == word
    assert pieces[0].seconds < 0.4 * len(word)
    assert run("predict", model.path, tmp_path / f"{word}.mp4", "--live").stdout == word + "\n"


def test_speech_is_written_as_numbered_files(tmp_path):
    model, out = train(write_media(tmp_path, "audio", written=True), 20), tmp_path / "spoken"
    assert "--out" in run("predict", model.path, stdin="abc\n", status=2).stderr
    first = model.predict(["abc"], out=out, seed=0)[0]
    lines = run("predict", model.path, "--out", out, "--seed", 0, stdin="abc\n\nabc\n").stdout.splitlines()
    assert [first.output, *lines] == [str(out / "0001.wav"), str(out / "0002.wav"), "", str(out / "0003.wav")]
    assert (out / "0001.wav").read_bytes() == first.media.content
    assert (out / "0002.wav").read_bytes() != (out / "0003.wav").read_bytes()
    with wave.open(first.output) as sound:
        assert (sound.getframerate(), sound.getnframes()) == (8000, len(first.media.data))
    with pytest.raises(SeqloomError, match="writes numbers"):
        model.predict(["abc"], beam=3)


def test_free_handwriting_has_a_neatness_dial(tmp_path):
    model = train(write_media(tmp_path, "strokes", written=True), 60, source="none")

    def spread(neatness):
        samples = model.predict(count=30, seed=0, neatness=neatness)[0].samples
        return np.std([sum(map(len, each.media.data)) for each in samples])

    assert spread(10) < spread(0) / 2
    paths = run("predict", model.path, "--count", 2, "--out", tmp_path / "ink").stdout.split()
    assert [ElementTree.parse(path).getroot().tag[-3:] for path in paths] == ["svg", "svg"]
    assert model.predict(["abc"])[0].error


def test_strokes_are_a_source_as_lists_or_as_lines(tmp_path):
    model = train(write_media(tmp_path, "strokes"), dropout=0, augment=0)
    inputs = [strokes(WORDS[0]), np.array(strokes(WORDS[1])), json.dumps(strokes(WORDS[2])), "[[1, 2]]"]
    assert [p.output for p in model.predict(inputs)] == [*WORDS[:3], ""]


@pytest.mark.parametrize("colours", ["binary", "grey", "colour"])
def test_half_a_picture_is_completed(tmp_path, colours):
    for word in WORDS:
        pixels = bits(word).T
        pixels = {"binary": pixels, "grey": pixels // 2 + 9, "colour": np.dstack([pixels, ~pixels, pixels // 3])}[
            colours
        ]
        (tmp_path / f"{word}.png").write_bytes(encoded(pixels))
    model = seqloom.train(tmp_path, tmp_path / "model", steps=5, settings=SMALL, quiet=True)
    pixels = np.atleast_3d(pixels)
    completed = model.predict([tmp_path / f"{word}.png", encoded(np.squeeze(pixels[:2])), ""], seed=0)
    assert np.array_equal(completed[0].media.data[:3], pixels[:3])
    assert np.array_equal(completed[1].media.data[:2], pixels[:2])
    assert {each.media.data.shape for each in completed} == {pixels.shape}
    assert len({each.media.content for each in model.predict(count=4, seed=0)[0].samples}) == 4


def three_by_three(recipe, **settings):
    codec = Codec.fit([], [], writes=Pixels(down=3, across=3, channels=1, shades=2))
    pictures = Sequences.of([*(FIRST_PIECE + np.array(ink)), END] for ink in itertools.product((0, 1), repeat=9))
    return build(recipe, codec=codec, **settings)[0], Pairs(Sequences.of([[END]] * 512), pictures).batch(CPU)


@pytest.mark.parametrize("recipe", ["pixel-rnn", "pixel-grid"])
def test_all_pictures_together_have_probability_one(recipe):
    network, batch = three_by_three(recipe)
    assert float(network.log_likelihood(batch).detach().exp().sum()) == pytest.approx(1, abs=1e-4)


def test_the_grid_has_a_direct_path_from_the_pixel_above():
    """Only the cells above and to the left reach a cell, whereas a flat sentence passes through all before it."""
    for recipe, wanted in (("pixel-grid", [0, 3, 6]), ("pixel-rnn", [*range(7)])):
        network, batch = three_by_three(recipe, reach=0)
        stack, x = network.decoder.stack, torch.randn(10, 32, requires_grad=True)
        layout = batch.pairs.take(np.arange(1)).targets.layout
        stack(x, layout, np.zeros(1, np.int64), stack.start(x[:1]))[0][6].square().sum().backward()
        assert x.grad.any(1).nonzero().ravel().tolist() == wanted
