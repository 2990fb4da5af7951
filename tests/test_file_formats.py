"""Spreadsheets, Parquet, gzip, TMX, JSON and other encodings; and that no file makes a reader crash."""

import datetime
import gzip
import io
import json
from contextlib import suppress
from html import escape

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_reading import CLEAN, CSV, TSV, lines, pairs
from toy import TINY, run, write_rows

import seqloom
from seqloom import SeqloomError
from seqloom.codecs.media import strokes
from seqloom.data import bulk
from seqloom.data.corpus import Reading, read_corpus
from seqloom.inference.lookups import Glossary


def xlsx(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(records):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file := io.BytesIO())
    return file.getvalue()


def tmx(rows, encoding="utf-8"):
    unit = '<tu><note>x</note><tuv xml:lang="en"><seg>{1}</seg></tuv><tuv xml:lang="DE-at"><seg>{0}</seg></tuv></tu>\n'
    units = "".join(unit.format(f"<bpt>b</bpt><hi>{escape(a)}</hi><ept>b</ept>", escape(b)) for a, b in rows)
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n<tmx><header srclang="de"/><body>\n{units}</body></tmx>'.encode(
            encoding
        )
    )


RECORDS = [{"target": target, "source": source} for source, target in CLEAN]
FILES = {
    "a.xlsx": xlsx(CLEAN),
    "title.XLSX": xlsx([[], [None, "My pairs"], [], [None, "Source", "Target"], *([None, *pair] for pair in CLEAN)]),
    "a.parquet": parquet(RECORDS),
    "nested.parquet": parquet([{"translation": {"de": a, "en": b}, "__index_level_0__": 1} for a, b in CLEAN]),
    "a.tmx": tmx(CLEAN),
    "wide.tmx.gz": gzip.compress(tmx(CLEAN, "utf-16")),
    "a.tsv.gz": gzip.compress(TSV.encode()),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.jsonl.gz": gzip.compress(lines(RECORDS).encode()),
    "a.json": json.dumps(RECORDS, indent=1).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": CLEAN}).encode("utf-16"),
    **{f"{name}.txt": TSV.replace("\n", "\r\n").encode(name) for name in ("utf-16", "utf-16-be", "utf-32")},
}


def read(folder, name, content, **reading):
    (folder / name).write_bytes(content)
    return read_corpus(folder / name, Reading(**reading))


@pytest.mark.parametrize("name", FILES)
def test_the_same_pairs_as_the_clean_file(tmp_path, name):
    corpus = read(tmp_path, name, FILES[name])
    assert (pairs(corpus), corpus.warnings) == (CLEAN, [])


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(".txt") and "wrapped" not in name])
def test_a_cut_off_file_is_refused_by_name(tmp_path, name):
    with pytest.raises(SeqloomError, match=rf"{name}.*(cut off|not valid)"):
        read(tmp_path, name, FILES[name][:-30])


def test_what_a_spreadsheet_hides_is_named(tmp_path):
    corpus = read(tmp_path, "a.xlsx", xlsx([*CLEAN, (7, "seven"), (datetime.date(2020, 1, 2), "x")], CLEAN))
    assert pairs(corpus)[4] == ("7", "seven")
    assert "not 'Sheet2'" in corpus.warnings[0]
    assert "from line 6 on, have dates" in corpus.warnings[1]
    with pytest.raises(SeqloomError, match="only the sheet 'Sheet1', not 'Sheet2'"):
        read(tmp_path, "b.xlsx", xlsx([("Notes on the data",)], CLEAN))


@pytest.mark.parametrize(("value", "style"), [(True, "General"), ("#NAME?", "General"), (7, "000")])
def test_a_cell_that_the_spreadsheet_has_changed_is_named(tmp_path, value, style):
    book = openpyxl.load_workbook(io.BytesIO(xlsx([("hidden", "sheet")], [*CLEAN, (value, "x")])))
    book["Sheet1"].sheet_state, book["Sheet2"]["A5"].number_format = "hidden", style
    book.save(file := io.BytesIO())
    corpus = read(tmp_path, "a.xlsx", file.getvalue())
    assert pairs(corpus)[:4] == CLEAN
    assert "from line 5 on" in corpus.warnings[0]


def test_a_translation_memory_has_lines_and_no_entities(tmp_path):
    assert "line 4," in read(tmp_path, "a.tmx", tmx([CLEAN[0], ("a", "")])).warnings[0]
    with pytest.raises(SeqloomError, match=r"line 1: .*entities"):
        read(tmp_path, "a.tmx", b'<!DOCTYPE tmx [<!ENTITY a "b">]><tmx>&a;</tmx>')


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (TSV.encode(), "cp1252"),
        (TSV.encode().decode("cp1252").encode(), None),
        (TSV.replace("ü", "\ufffd").encode(), None),
    ],
    ids=["wrong flag", "saved twice", "replaced"],
)
def test_garbled_text_is_named(tmp_path, content, encoding):
    (warning,) = read(tmp_path, "a.tsv", content, encoding=encoding).warnings
    assert "line 2: " in warning
    assert "garbled" in warning


def test_compressed_files_train_and_predict(model, table, tmp_path, monkeypatch):
    (packed := tmp_path / "pairs.tsv.gz").write_bytes(gzip.compress(table.read_bytes()))
    monkeypatch.setattr(bulk, "LARGE", packed.stat().st_size + 1)
    assert bulk.Bulk.of(packed, Reading())
    assert seqloom.train(packed, tmp_path / "m", steps=1, settings=TINY, quiet=True).codec.target.kind == "symbols"
    (tmp_path / "in.gz").write_bytes(gzip.compress("abc\n".encode("utf-16")))
    assert run("predict", model.path, tmp_path / "in.gz").stdout == "C B A\n"


SEEDS = {
    **{name: FILES[name] for name in ("a.tmx", "a.json", "a.tsv.gz", "a.parquet", "title.XLSX")},
    "a.tsv": f"title\nsource\ttarget\n{TSV}".encode(),
    "a.csv": b'sep=,\nid,text,label\n1,a,b\n2,"c""",d\n',
    "a.jsonl": lines(
        [{"turns": ["a", {"content": "b"}]}, {"source": "a", "references": ["b"], "x": {"y": [[1]]}}]
    ).encode(),
    "b.jsonl": lines([{"image": "a.png", "captions": ["b"], "boxes": [[0, 0, 1, 1]]}] * 2).encode(),
    "coco.json": b'{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "caption": "a"}]}',
    "a.conllu": b"# c\n1-2\tab\n1\ta\ta\tX\tY\n2\tb\tb\tX\tY\n\n",
    "story.txt": b"1 Ann left.\n2 Who left?\tAnn\t1\n1 Bo came.\n2 Who came?\tBo\t1\n",
    "a-ubyte": b"\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02abcd",
    "strokes": b"[[[0, 0], [9, 4]], [[5, 7]]]",
}
PIECES = [
    *(bytes([n]) for n in b'\t\n\r",;[]{}:1-. \0\xff<>'),
    b"",
    b"null",
    b"[]",
    b"{}",
    b'""',
    b"true",
    b"\n\n",
    b"1e999",
]


@pytest.mark.parametrize("name", SEEDS)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES)), max_size=4))
def test_a_mangled_file_gives_text_or_a_message(tmp_path_factory, name, edits):
    content, folder = SEEDS[name], tmp_path_factory.getbasetemp()
    for share, length, piece in edits:
        place = int(share * len(content))
        content = content[:place] + piece + content[place + length :]
    with suppress(SeqloomError):
        if name == "strokes":
            points, starts = strokes.parse(content)
            assert points.shape == (len(starts), 2)
            return
        examples = read(folder, name, content).examples
        assert examples
        assert all(isinstance(cell, str) and "\0" not in cell for e in examples for cell in e.source + e.targets)
        assert seqloom.check(folder / name).examples
        Glossary(folder / name)


@given(
    st.lists(
        st.tuples(*[st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=5)] * 2),
        min_size=1,
        max_size=5,
    )
)
def test_any_text_survives_each_format(tmp_path_factory, rows):
    folder, rows = tmp_path_factory.getbasetemp(), [(f"a {source}", f"b {target}") for source, target in rows]
    records = [{"source": source, "target": target} for source, target in rows]
    files = {"a.tmx": tmx(rows), "a.parquet": parquet(records), "a.json": json.dumps(records).encode()}
    files["a.tsv"] = write_rows(folder / "a.tsv", rows).read_bytes()
    for name, content in files.items():
        assert pairs(read(folder, name, content, header=False, plain=True)) == rows
