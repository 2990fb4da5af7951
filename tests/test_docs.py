"""The manual's commands and programs run, on made-up data and with budgets of two steps."""

import json
import re
import runpy
import shlex
from functools import partial
from pathlib import Path

import pytest
import toy_media
from toy import reversal, sentences, write_rows
from typer.testing import CliRunner

import seqloom
from seqloom.cli.commands import app
from seqloom.recipes import RECIPES

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
TRAIN = seqloom.train


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs, words = sentences(60), reversal(12)
    for name in ("pairs.tsv", "test.tsv", "own.tsv", "terms.tsv"):
        write_rows(Path(name), pairs[: 60 if name == "pairs.tsv" else 6])
    for name in ("train.de", "train.en", "test.de", "test.en", "alone.en"):
        write_rows(Path(name), [[pair[name.endswith("en")]] for pair in pairs[: 60 if "train" in name else 6]])
    for name, rows in {"dictionary.tsv": words, "unseen.tsv": words, "few.tsv": words, "words.txt": [["abc"]]}.items():
        write_rows(Path(name), rows)
    for folder, kind, suffix in (("photos", "image", "jpg"), ("audio", "audio", "wav")):
        Path(folder).mkdir()
        for n, (word, _) in enumerate(words):
            Path(folder, f"{n}.{suffix}").write_bytes(toy_media.item(kind, word).content)
    records = {
        "captions": [{"image": f"photos/{n}.jpg", "captions": pair} for n, pair in enumerate(pairs[:12])],
        "dialogues": [{"turns": pair} for pair in pairs],
        "reviews": [{"text": text, "label": ["pos", "neg"][n % 2]} for n, (text, _) in enumerate(pairs)],
    }
    for prefix in ("", "test-"):
        write_rows(Path(f"{prefix}recordings.tsv"), [(f"audio/{n}.wav", text) for n, (_, text) in enumerate(words)])
        for name, rows in records.items():
            write_rows(Path(f"{prefix}{name}.jsonl"), [[json.dumps(row)] for row in rows])


def briefly(data, out, *, settings=None, **options):
    return TRAIN(data, out, **options | {"minutes": None, "steps": 2, "settings": {"width": 32, **(settings or {})}})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("guides/*.md"))], ids=lambda page: page.stem)
def test_the_commands_run(page, files, monkeypatch):
    served = []
    monkeypatch.setattr(seqloom, "train", briefly)
    monkeypatch.setattr("uvicorn.Server.run", lambda server, sockets: served.append(server.config.app))
    lines = [line for line in blocks(page, "sh").splitlines() if not line.startswith("pip install")]
    for line in lines:
        typed, _, command = line.rpartition(" | ")
        program, *arguments = shlex.split(command, comments=True)
        arguments += ["--port", "0"] * (arguments[0] == "serve")
        done = CliRunner().invoke(app, arguments, shlex.split(typed)[1] if typed else "Hello", catch_exceptions=False)
        assert (program, done.exit_code) == ("seqloom", 0), line
        assert done.stdout or "--out" in arguments or served.pop(), line
    assert len(lines) > 3
    monkeypatch.setattr(seqloom, "train", partial(briefly, overwrite=True))
    exec(blocks(page, "python"), {})


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks(DOCS / "python.md", "python"), names := {})
    assert names["best"].output == "1 2 3 4"


def test_a_part_of_ones_own_learns_and_ignores_its_batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        exec(blocks(DOCS / "extending.md", "python"), names := {"__name__": __name__})
    finally:
        RECIPES.pop("conv", None)
    assert names["alone"].output == "1 2 3"
    assert names["alone"].score == pytest.approx(names["together"].score, abs=1e-4)


LESSONS = {
    "language_model": "床前明月光",
    "memory": {1.01: 2.68, 0.99: 0.37},
    "attention": ("machine learning", pytest.approx(0.8, abs=0.2)),
    "beam_search": {1: "ABB", 2: "BBB"},
    "dialogue": pytest.approx({"with history": 0, "last turn only": 0.5}, abs=0.1),
    "feeding": {
        "the chosen token": pytest.approx(0, abs=0.02),
        "the whole distribution": pytest.approx(0.3, abs=0.22),
        "nothing: all at once": pytest.approx(0.25, abs=0.04),
    },
    "metrics": ["1-grams: 4/5", "2-grams: 2/4", "3-grams: 1/3", "4-grams: 0/2"],
    "even_attention": [12, 0],
    "pixels": 1,
}


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_finds_what_its_page_says(name):
    found, picture = runpy.run_path(str(ROOT / "examples/lessons.py"))["LESSONS"][name]()
    assert found == LESSONS[name]
    assert picture.startswith(b"\x89PNG")


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            content = (page.parent / target if target else page).read_bytes()
            headings = re.findall(r"^#+ (.*)", content.decode(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}, (
                page,
                anchor,
            )
