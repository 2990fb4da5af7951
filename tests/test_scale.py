"""Several processes, and corpora that are read a piece at a time."""

import json
import subprocess
import sys

import pytest
import torch
from toy import TINY, reversal, same_weights, sentences, write_rows

import seqloom
from seqloom import SeqloomError
from seqloom.api import preparation
from seqloom.api.gathering import gather
from seqloom.data import bulk
from seqloom.data.corpus import Reading
from seqloom.recipes import RECIPES
from seqloom.storage.folder import Saved

SCRIPT = """
import json, sys, seqloom
for options in json.loads(sys.argv[1]):
    seqloom.train(**options)
"""


def checkpoint(folder, group):
    return {
        name: tensor
        for name, tensor in Saved.open(folder).tensors("checkpoint.safetensors")[0].items()
        if name.startswith(group)
    }


def test_two_processes_equal_one_large_batch_and_resume(table, tmp_path):
    def options(name, steps, resume=False, **settings):
        settings = TINY | {"batch_tokens": 1024, "learning_rate": 0.01, "precision": "float32"} | settings
        common = {"data": str(table), "quiet": True, "device": "cpu", "threads": 1}
        return common | {"out": str(tmp_path / name), "steps": steps, "resume": resume, "settings": settings}

    timed = options("timed", None) | {"minutes": 0.01}
    runs = [options("first", 1, dropout=0), options("parts", 4), options("parts", 9, True), options("whole", 9), timed]
    (script := tmp_path / "script.py").write_text(SCRIPT)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    done = subprocess.run([*launcher, "--nproc-per-node=2", script, json.dumps(runs)], capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()

    seqloom.train(**options("alone", 1, dropout=0))
    assert [
        Saved.open(tmp_path / name).tensors("checkpoint.safetensors")[1]["parts"] for name in ("first", "alone")
    ] == [2, 1]
    # After one step, the optimiser's averages are a multiple of the gradient.
    torch.testing.assert_close(
        *(checkpoint(tmp_path / n, "optimizer") for n in ("first", "alone")), atol=1e-7, rtol=1e-3
    )
    assert same_weights(*(checkpoint(tmp_path / name, "weights") for name in ("parts", "whole")))
    assert seqloom.load(tmp_path / "timed").log[-1]["progress"] == 1


@pytest.fixture
def small_pieces(monkeypatch):
    for name, value in {"LARGE": 0, "PIECE": 100, "SAMPLE": 100}.items():
        monkeypatch.setattr(bulk, name, value)


def material(data, **reading):
    found = gather(data, None, Reading(**reading), preparation.Display(quiet=True))
    codec = found.fit_codec(RECIPES["transformer"].parse({}), None)
    encoded = found.encode(codec, 20, preparation.Display(quiet=True), None)
    texts = ([codec.decode(ids[:-1]) for ids in side.lists()] for side in encoded.pairs[:2])
    return found, dict(zip(encoded.lines.tolist(), zip(*texts, strict=True), strict=True))


@pytest.mark.parametrize("form", ["aligned", "tsv", "jsonl"])
def test_every_line_of_a_large_corpus_is_trained_on_or_held_out(tmp_path, small_pieces, form):
    rows = [*reversal(950), ("", ""), ("ŝ", "Ŝ H"), ("a" * 30, "A"), ("b", "")]  # the sample skips the rare letter
    if form == "aligned":
        data = [write_rows(tmp_path / name, [[row[side]] for row in rows]) for side, name in enumerate("ab")]
    elif form == "tsv":
        data = write_rows(tmp_path / "a.tsv", [("target", "source"), *(row[::-1] for row in rows)])
    else:
        keys = [("source", "target")] * 500 + [("target", "source")] * 500
        records = ({key: row[key == "target"] for key in order} for row, order in zip(rows, keys, strict=False))
        data = write_rows(tmp_path / "a.jsonl", [[json.dumps(record)] for record in records])
    found, trained = material(data)
    assert len(found.train) < 200
    lines, held = dict(enumerate(rows, 1 + (form == "tsv"))), {example.line for example in found.dev}
    assert trained == {n: row for n, row in lines.items() if all(row) and len(row[0]) < 20 and n not in held}
    assert f"lines {max(lines) - 3}, {max(lines)}," in found.corpus.warnings[0]


def test_a_fault_late_in_a_large_corpus_names_its_line(tmp_path, small_pieces):
    with pytest.raises(SeqloomError, match="line 701: 3 cells"):
        material(write_rows(tmp_path / "a.tsv", [*reversal(700), ("a", "A", "x"), *reversal(200)]))


def test_a_large_corpus_is_tokenised_once_and_again_when_it_changes(tmp_path, small_pieces, monkeypatch):
    rows, tokenise, calls = sentences(450), preparation._tokenise, []
    monkeypatch.setattr(preparation, "_tokenise", lambda *given: calls.append(1) or tokenise(*given))

    def train(**options):
        data = write_rows(tmp_path / "a.tsv", rows)
        return seqloom.train(data, tmp_path / "m", settings=TINY, quiet=True, **options)

    train(steps=2)
    assert train(steps=4, resume=True).log[-1]["step"] == 4
    assert len(calls) == 4
    rows[1] = rows[3]  # neither is in the sample
    with pytest.raises(SeqloomError, match="training data was"):
        train(steps=6, resume=True)
    train(steps=1, overwrite=True)
    assert len(calls) == 8
