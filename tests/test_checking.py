import json
import random
from itertools import pairwise

import pytest
import toy_media
from toy import TINY, reversal, run, write_rows

import seqloom
from seqloom.data.corpus import Example, Reading, read_corpus
from seqloom.data.doubts import slip


def varied(count):
    rng = random.Random(0)
    return [("a" * n + str(i), "b" * (n + rng.randint(0, 8))) for i in range(count) for n in [rng.randint(10, 60)]]


def test_it_shows_what_training_would_read(table):
    printed = run("check", table).stdout
    for text in (
        "source is column 1",
        "540 for training, 60 split",
        "Recipe: transformer",
        "as symbols; 2 to 6",
        "Nothing looks",
    ):
        assert text in printed


def test_it_names_what_looks_wrong(tmp_path):
    rows = reversal(60)
    train = write_rows(tmp_path / "train.tsv", [*rows, rows[3], ("abc", ""), ("a" * 2000, "A")])
    dev = write_rows(tmp_path / "dev.tsv", [rows[0], ("aß", "Q A")])
    warnings = "\n".join(json.loads(run("check", train, "--dev", dev, "--json").stdout)["warnings"])
    for text in (
        "again (line 61)",
        "skipped line 62",
        "line 63: the source has over 1,024",
        "overlap",
        "has 'ß'",
        "has 'Q'",
    ):
        assert text in warnings


def test_missing_media_are_named(tmp_path):
    (tmp_path / "a.wav").write_bytes(toy_media.item("audio", "ab").content)
    checked = seqloom.check(write_rows(tmp_path / "data.tsv", [("a.wav", "yes"), ("b.wav", "no")]))
    assert (checked.recipe, checked.sides["source"]) == ("speech-to-text", {"kind": "audio"})
    assert ["line 2: 'b.wav' is missing" in text for text in checked.warnings] == [True]
    assert seqloom.check(tmp_path / "data.tsv", recipe="text-to-speech").sides["source"]["longest"] == 3


def test_training_reports_a_slip(tmp_path, capsys):
    sources, targets = map(list, zip(*varied(300), strict=True))
    files = [
        write_rows(tmp_path / name, [[text] for text in side])
        for name, side in (("a", sources), ("b", [*targets[:150], *targets[151:], "b"]))
    ]
    seqloom.train(files, tmp_path / "m", steps=1, settings=TINY)
    assert "1 line(s) further up" in capsys.readouterr().err


@pytest.mark.parametrize("shift", [1, -1, 3])
def test_a_slip_is_found_near_where_it_starts_and_ends(shift):
    rows = varied(2000)
    moved = [Example((rows[n][0],), (rows[n - shift * (700 <= n < 900)][1],), n + 1) for n in range(2000)]
    assert slip(moved) == (pytest.approx(700, abs=15), pytest.approx(900, abs=15), shift)


def test_sound_files_have_no_slip():
    rows = varied(3000)
    shuffled = zip(rows, random.Random(1).sample(rows, len(rows)), strict=True)
    dialogue = [(rows[n][0], rows[n + 1][0]) for n in range(999)]
    for each in (rows, sorted(rows), [(a[0], b[1]) for a, b in shuffled], dialogue, rows[:1]):
        assert slip([Example((a,), (b,), n) for n, (a, b) in enumerate(each, 1)]) is None


def test_real_files_slip_only_when_made_to(real_data):
    files = [real_data / "multi30k/train.de", real_data / "multi30k/train.en"]
    others = "tatoeba/cmn.txt", "g2p/kor/train.tsv", "copying/train.jsonl"
    corpora = [read_corpus(data, Reading()).rows for data in (files, *(real_data / name for name in others))]
    assert [slip(rows) for rows in corpora] == [None] * 4
    rows = corpora[0]
    moved = rows[:28_000] + [a._replace(targets=b.targets) for a, b in pairwise(rows[28_000:])]
    assert slip(moved)[::2] == (pytest.approx(28_000, abs=20), -1)
