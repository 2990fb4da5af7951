"""`explain` and `compare`."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread
from toy import TINY, flags, run, write_rows

import seqloom
from seqloom import SeqloomError


def test_an_explanation_is_of_the_prediction(model):
    seen, best = model.explain("abcd", beam=3), model.predict(["abcd"], beam=3)[0]
    assert (seen.output, seen.source_tokens) == (best.output, [*"abcd", "⟨end⟩"])
    assert [layer.shape for layer in seen.weights] == [(2, len(seen.output_tokens), 5)] * 2
    path = [node for node in seen.tree if node.chosen]
    assert [node.token for node in path] == seen.output_tokens
    assert path[-1].score == best.score
    assert sum(len(node.prefix) == 1 for node in seen.tree) == 3
    assert model.explain("abcd", target="A A").output_tokens == [" A", " A", "⟨end⟩"]


def test_chinese_labels_are_drawn_each_in_its_own_way(model, tmp_path, caplog):
    seen, pictures = model.explain("ab"), []
    for name in "机器":  # a font without them would draw the same box for both
        replace(seen, source_tokens=[name, "$x^$", "\x1b"]).save(tmp_path / "a.png")
        pictures.append(imread(tmp_path / "a.png"))
    assert not np.array_equal(*pictures)
    assert not caplog.records
    replace(seen, source_tokens=["\U00016a40", "b", "c"]).save(tmp_path / "a.png")
    assert "No font on this machine has" in caplog.text


def test_a_page_is_self_contained_and_shows_markup_as_text(model, tmp_path):
    model.explain('<script>"a</script>').save(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;&quot;a" in page
    assert "<script" not in page
    assert [link[:18] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/svg+xml"] * 2


def test_explain_from_the_command_line(model, tmp_path):
    assert run("explain", model.path, "abc", "--tree", "--out", tmp_path / "a.svg").stdout == "C B A\n"
    assert "<svg" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_what_cannot_be_drawn_is_refused(model, pairs, tmp_path):
    blind = seqloom.train(pairs, tmp_path / "m", recipe="seq2seq", steps=1, settings=TINY, quiet=True)
    parallel = seqloom.train(pairs, tmp_path / "n", recipe="nat", steps=1, settings=TINY, quiet=True)
    for attempt, message in [
        (lambda: blind.explain("abc").save(tmp_path / "a.png"), "no attention. Add --tree"),
        (lambda: parallel.explain("abc").save(tmp_path / "a.png", tree=True), "no tree"),
        (lambda: model.explain("abc").save(tmp_path / "a.txt"), r"\.png, \.svg or \.html"),
        (lambda: model.explain(" "), "it is empty"),
        (lambda: model.explain("a" * 2000), "longer than"),
    ]:
        with pytest.raises(SeqloomError, match=message):
            attempt()
    assert not list(tmp_path.glob("a.*"))


def test_compare_reports_what_evaluate_finds(table, pairs, tmp_path):
    test, out = write_rows(tmp_path / "test.tsv", pairs[:80]), tmp_path / "out"
    systems = "--recipe", "attention-rnn match=dot", "--recipe", "nat", "--metric", "cer"
    printed = run("compare", table, "--test", test, "--out", out, "--steps", 30, *systems, *flags(TINY)).stdout
    assert printed in (out / "report.md").read_text(encoding="utf-8")
    first, second = json.loads((out / "results.json").read_text(encoding="utf-8"))["results"]
    assert (first["name"], first["steps"], second["steps"]) == ("attention-rnn match=dot", 30, 30)
    trained = seqloom.load(out / first["folder"])
    assert trained.settings["match"] == "dot"
    assert first["by_beam"]["1"] == trained.evaluate(test, beam=1)["cer"]
    assert first["interval"][0] < first["score"] == trained.evaluate(test)["cer"] < first["interval"][1]
    assert second["gain"][0] < second["score"] - first["score"] < second["gain"][1]
    assert first["by_length"]["6"] == trained.evaluate([pair for pair in pairs[:80] if len(pair[0]) == 6])["cer"]
    assert all(imread(out / f"{name}.png").std() > 0 for name in ("scores", "speed", "beam", "length"))
    with pytest.raises(SeqloomError, match="is taken"):
        seqloom.compare(table, out, steps=1)


def test_compare_refuses_a_bad_system_before_it_trains_any(table, tmp_path):
    with pytest.raises(SeqloomError, match="--init"):
        seqloom.compare(
            table, tmp_path / "out", recipes=["gnmt", {"objective": "reinforce"}], settings=TINY, quiet=True
        )
    assert not (tmp_path / "out").exists()
