"""Files as people save them give the same examples as clean ones, or a message that names the cause."""

import csv
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import reversal, sentences, write_rows

from seqloom import SeqloomError
from seqloom.data.corpus import Reading, merge_references, read_corpus
from seqloom.data.split import overlap, split_dev

CLEAN = [("Ein Hund.", "A dog."), ("Grüße, Welt!", "Hello; world"), ("NA", "null"), ("007", "1e5")]
TSV = "".join(f"{source}\t{target}\n" for source, target in CLEAN)
CSV = 'Ein Hund.,A dog.\n"Grüße, Welt!",Hello; world\nNA,null\n007,1e5\n'


@pytest.fixture
def read(tmp_path):
    def read(*contents, suffix="tsv", **reading):
        paths = [tmp_path / f"file{i}.{suffix}" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(paths, Reading(**reading))

    return read


def pairs(corpus):
    return [(*example.source, *example.targets) for example in corpus.examples]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("tsv", TSV),
        ("txt", TSV.rstrip()),
        ("tsv", "\ufeff" + TSV.replace("\n", "\r\n")),
        ("tsv", TSV.replace("\n", "\r")),
        ("tsv", TSV.replace("\n", "\n\n\t\n")),
        ("tsv", TSV.replace("\n", "\t\t\n").replace("\t", " \t ")),
        ("tsv", "Source\tTARGET\n" + TSV),
        ("tsv", "My sentences\n\nde\ten\n" + TSV),
        ("tsv", "id\ttarget\tsource\n" + "".join(f"{i}\t{t}\t{s}\n" for i, (s, t) in enumerate(CLEAN))),
        ("tsv", "".join(f"{s}\t{t}\tCC-BY #{i}\n" for i, (s, t) in enumerate(CLEAN))),
        ("tsv", "".join(f'"{s}"\t"{t}"\n' for s, t in [("source", "target"), *CLEAN])),
        ("csv", CSV),
        ("CSV", "\ufeffMy sentences,\n,\nsource, target\n" + CSV),
        ("csv", 'sep=;\nEin Hund.;A dog.\nGrüße, Welt!;"Hello; world"\nNA;null\n007;1e5\n'),
        ("csv", TSV),
        ("jsonl", lines({"source": s, "target": t} for s, t in CLEAN).replace('"1e5"', "1e5")),
        ("jsonl", lines({"id": 1, "Target": t, "Source": s} for s, t in CLEAN) + "\n"),
        ("jsonl", lines({"translation": {"de": s, "en": t}} for s, t in CLEAN)),
        ("jsonl", lines(CLEAN)),
    ],
)
def test_the_same_pairs_as_the_clean_file(read, suffix, content):
    assert pairs(read(content, suffix=suffix)) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "gb18030"])
def test_another_encoding_is_refused_until_it_is_named(read, encoding):
    with pytest.raises(SeqloomError, match=r"file0.tsv, line 2: .*--encoding"):
        read(TSV.encode(encoding))
    assert pairs(read(TSV.encode(encoding), encoding=encoding)) == CLEAN


def test_rows_in_memory():
    assert pairs(read_corpus(iter(CLEAN), Reading())) == CLEAN
    rows = [{"en": target, "de": source} for source, target in [*CLEAN, ("gap", float("nan"))]]
    assert pairs(read_corpus(rows, Reading(["de"]))) == CLEAN


def test_blank_lines_do_not_shift_aligned_files(read):
    corpus = read("a\n\nc\n", "A\nB\n\n")
    assert pairs(corpus) == [("a", "A")]
    assert "lines 2, 3" in corpus.warnings[0]


def test_odd_characters_stay_inside_their_line(read):
    sources = ["a\u2028b", "c\x85d", "e\x0cf", "g\th", "i\rj", "\u00a0k\u3000"]
    assert pairs(read("\n".join(sources), "1\n2\n3\n4\n5\n6\n\n")) == list(zip(sources, "123456", strict=True))


def test_a_quote_mark_in_tsv_is_text(read):
    assert pairs(read('"Ja\tYes\nNein"\t"No"\n')) == [('"Ja', "Yes"), ('Nein"', '"No"')]


def test_tsv_as_a_spreadsheet_quotes_it(read):
    assert pairs(read('"Sag ""ja"""\t"Say ""yes"""\nNein\tNo\n')) == [('Sag "ja"', 'Say "yes"'), ("Nein", "No")]
    assert pairs(read('"Ja"\t"Yes"\nNein\tNo\n')) == [('"Ja"', '"Yes"'), ("Nein", "No")]


@given(st.lists(st.tuples(*[st.text('ab,;" \t\né', max_size=6).map("<{}>".format)] * 2), min_size=1, max_size=8))
def test_any_csv_that_quotes_its_cells(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "quoted.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    assert pairs(read_corpus(path, Reading())) == rows


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        (["a\nb\nc\n", "A\nB\n"], {}, "file0.tsv has 3 lines but .*file1.tsv has 2"),
        ([""], {}, "is empty"),
        (["\n", "\n"], {}, "no line has both"),
        (["source\ttarget\n"], {}, "header on line 1 and no examples"),
        (["a b\nc d\n"], {}, "line 1: only one column"),
        ([TSV + "a\tb\tc\n"], {}, "line 5: 3 cells where most rows have 2"),
        ([CSV + '"open,x\ny,z\n'], {"suffix": "csv"}, "line 5: not valid CSV"),
        (['{"a": "1", "b": "2"}\n{"a": \n'], {"suffix": "jsonl"}, "line 2: not valid JSON"),
        (['{"a": "1", "b": ["K", "AH"]}\n'], {"suffix": "jsonl"}, r"line 1: column 2 \(b\) holds .* not text"),
        (['{"a": "\\ud800", "b": "2"}\n'], {"suffix": "jsonl"}, "line 1: .*surrogate"),
        (["[" * 100_000], {"suffix": "jsonl"}, "line 1: .*nested too deeply"),
        (["a\tb\n" + "x" * 2_000_000], {}, "line 2: over 1,000,000 characters"),
        (["de\ten\n" + TSV], {"sources": ["fr"]}, r"no column 'fr'.*1 \(de\), 2 \(en\)"),
        ([TSV], {"target": 3}, "no column '3'"),
        ([TSV], {"sources": [1], "target": 1}, "both source and target"),
        ([TSV], {"encoding": "klingon"}, "Unknown encoding"),
        (["a\n", "b\n"], {"sources": [1]}, "With two files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named(read, contents, options, message):
    with pytest.raises(SeqloomError, match=message):
        read(*contents, **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(SeqloomError, match=r"nowhere\.tsv: No such file"):
        read_corpus(tmp_path / "nowhere.tsv", Reading())


def test_a_first_row_that_may_be_a_header_is_not_guessed(tmp_path):
    path = write_rows(tmp_path / "data.tsv", [("Satz", "Rendering"), *sentences(50)])
    with pytest.raises(SeqloomError, match=r"line 1: .*Satz.*--header or --no-header"):
        read_corpus(path, Reading())
    counts = [
        len(read_corpus(path, r).examples) for r in (Reading(header=True), Reading(header=False), Reading(["satz"]))
    ]
    assert counts == [50, 51, 50]


def test_a_header_below_a_title_of_several_cells_is_not_taken_for_data(read):
    content = "Exported on Monday, 4 May\nsource,target\n" + CSV
    with pytest.raises(SeqloomError, match=r"line 2: .*--header or --no-header"):
        read(content, suffix="csv")
    assert pairs(read(content, suffix="csv", header=True)) == CLEAN


def third_column(tmp_path, rows):
    return read_corpus(write_rows(tmp_path / "data.tsv", rows), Reading())


def test_metadata_is_named_and_left_out(tmp_path):
    rng = random.Random(0)
    corpus = third_column(tmp_path, [(*pair, rng.choice(["ann", "bo", "cy"])) for pair in reversal(300)])
    assert pairs(corpus) == reversal(300)
    assert "unused: column 3" in corpus.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        [(word, word + "ed", "V;PST") for word, _ in reversal(20)],
        [(word, word + ("ed", "ing")[i % 2], ("past", "gerund")[i % 2]) for i, (word, _) in enumerate(reversal(200))],
        [(word, mark + word, mark) for word, _ in reversal(50) for mark in ("un", "re")],
        [(source, target, source[::-1]) for source, target in sentences(50)],
        [(str(i), *pair) for i, pair in enumerate(sentences(50))],
    ],
    ids=["tags", "decides the ending", "decides between targets", "third language", "row numbers"],
)
def test_an_unclear_choice_of_columns_stops_and_prints_the_flags(tmp_path, rows):
    with pytest.raises(SeqloomError, match=r"--source \d .*--target \d"):
        third_column(tmp_path, rows)


@pytest.mark.parametrize("name", ["german/train-low.tsv", "finnish/train-high.tsv"])
def test_real_lemmas_are_not_trained_without_their_tags(real_data, name):
    with pytest.raises(SeqloomError, match="--source 1 --source 3 --target 2"):
        read_corpus(real_data / "inflection" / name, Reading())


def test_a_related_table_is_read_by_name_or_else_by_position(read):
    like = read("form\tlemma\ttags\nwent\tgo\tPST\n", sources=["lemma", "tags"], target="form").columns
    assert pairs(read("tags\tform\tlemma\nPST\tran\trun\n", like=like)) == [("run", "PST", "ran")]
    assert pairs(read("ran\trun\tPST\n", like=like)) == [("run", "PST", "ran")]
    assert pairs(read("ran\trun\tPST\tnote\n", like=like)) == [("run", "PST", "ran")]


def test_all_targets_of_a_source_are_its_references(read):
    records = [{"source": "a", "target": "x", "references": ["x", "y"]}, {"source": "a", "target": "z"}]
    corpus = read(lines([*records, *[{"source": "b", "target": "w"}] * 2]), suffix="jsonl")
    assert [example.targets for example in merge_references(corpus.examples)] == [("x", "y", "z"), ("w",), ("w",)]


def test_a_split_keeps_each_source_on_one_side():
    examples = read_corpus([(word, target) for word, _ in reversal(200) for target in "xyz"], Reading()).examples
    train, dev = split_dev(examples)
    assert (len(train), len(dev)) == (540, 60)
    assert overlap(train, dev) == []
    assert overlap(examples, dev) == [example.line for example in dev]
