import ctranslate2
import pytest
import sentencepiece
import toy
from toy import TINY, run, sentences

import seqloom
from seqloom import SeqloomError
from seqloom.codecs.codec import Codec
from seqloom.codecs.tokenizers import Characters
from seqloom.codecs.vocabulary import Vocabulary
from seqloom.exporting import ctranslate2 as exporter


def trained(folder, steps=1, recipe="transformer", **settings):
    settings = TINY | {"source_tokenizer": "subwords", "target_tokenizer": "subwords"} | settings
    return seqloom.train(sentences(200), folder / "model", recipe=recipe, steps=steps, settings=settings, quiet=True)


def test_ctranslate2_writes_what_the_model_writes(model, pairs, tmp_path):
    run("export", model.path, "--format", "ctranslate2", "--out", tmp_path / "new/out")
    words = [word for word, _ in pairs[:40]]
    results = ctranslate2.Translator(str(tmp_path / "new/out")).translate_batch([*map(list, words)], beam_size=1)
    expected = seqloom.load(model.path, precision="float32").predict(words, beam=1)
    assert ["".join(r.hypotheses[0]).replace("▁", " ").strip() for r in results] == [p.output for p in expected]


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_the_tokenizer_beside_it_gives_the_same_scores(tmp_path, norm):
    model = seqloom.load(trained(tmp_path, 10, norm=norm, positions="sinusoidal").path, precision="float32")
    model.export(tmp_path / "out", format="ctranslate2")
    cutter, rows = sentencepiece.SentencePieceProcessor(str(tmp_path / "out/tokenizer.model")), sentences(5)
    sides = ([cutter.encode(text, out_type=str) for text in side] for side in zip(*rows, strict=True))
    theirs = [sum(each.log_probs) for each in ctranslate2.Translator(str(tmp_path / "out")).score_batch(*sides)]
    assert theirs == pytest.approx([each.score for each in model.score(rows)], abs=1e-3)


def test_no_two_tokens_share_a_name():
    codec = Codec([Characters()] * 2, Vocabulary(["▁", " ", "<s>", "a"], []), "NFC")
    assert exporter.token_names(codec)[5:] == ["<piece 5>", "▁", "<piece 7>", "a"]


def test_a_wrong_export_leaves_nothing(model, tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, "sinusoids", lambda positions, width, like: like.new_zeros(len(positions), width))
    with pytest.raises(SeqloomError, match="scores differ"):
        model.export(tmp_path, format="ctranslate2")
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"recipe": "attention-rnn"}, "another kind"), ({"copying": True}, "cannot copy"), ({"norm": "post"}, "rotary")],
)
def test_what_it_cannot_run_is_refused(tmp_path, options, message):
    with pytest.raises(SeqloomError, match=message):
        trained(tmp_path, **options).export(tmp_path / "out", format="ctranslate2")


def test_a_folder_with_files_is_left_alone(model):
    before = toy.contents(model.path)
    with pytest.raises(SeqloomError, match="not an empty folder"):
        model.export(model.path, format="ctranslate2")
    with pytest.raises(SeqloomError, match="Did you mean 'ctranslate2'"):
        model.export(model.path, format="ctranslate")
    assert toy.contents(model.path) == before
