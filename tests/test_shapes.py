"""Reading stories, treebanks, dialogues and plain text; and the scores of labels."""

import json

import pytest
from sklearn.metrics import f1_score
from toy import reversal

import seqloom
from seqloom import SeqloomError
from seqloom.codecs.structure import Structure
from seqloom.codecs.tokenizers import Words
from seqloom.data.corpus import Reading, read_corpus
from seqloom.data.split import split_dev
from seqloom.metrics.labels import label_report
from seqloom.recipes import recipe_for

STORY = "1 Ann left.\n2 Who left? \tAnn\t1\n3 Bob came.\n4 Who came? \tBob\t3\n1 Cy sang.\n2 Who sang? \tCy\t1\n"
TREEBANK = (
    "# text = I'm in\n1-2\tI'm\t_\t_\t_\n1\tI\tI\tPRON\tP\n2\t'm\tbe\tAUX\tV\n2.1\tx\tx\tX\tX\n\n1\t5 000\t_\tNUM\tC\n"
)
QUESTIONS = [
    (("Ann left.", "Who left?"), "Ann"),
    (("Ann left.\nBob came.", "Who came?"), "Bob"),
    (("Cy sang.", "Who sang?"), "Cy"),
]
REPLIES = [(("Hello",), "Hi there"), (("Hello\nHi there",), "Bye")]


def jsonl(*rows):
    return "\n".join(map(json.dumps, rows))


def read(tmp_path, name, text, **options):
    (tmp_path / name).write_bytes(text.encode())
    return read_corpus(tmp_path / name, Reading(**options))


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"], ids=["clean", "windows"]
)
@pytest.mark.parametrize(
    ("name", "text", "recipe", "pairs"),
    [
        ("qa1.txt", STORY, "memory-network", QUESTIONS),
        (
            "qa.jsonl",
            jsonl(*({"answer": a, "question": q, "context": c} for (c, q), a in QUESTIONS)),
            "memory-network",
            QUESTIONS,
        ),
        ("en.conllu", TREEBANK, "tagger", [(("I 'm",), "PRON AUX"), (("5\xa0000",), "NUM")]),
        ("talk.jsonl", jsonl({"turns": ["Hello", "Hi\nthere", "", "Bye"]}, {"turns": ["Alone"]}), "hred", REPLIES),
        (
            "chat.jsonl",
            jsonl({"id": 1, "messages": [{"content": t} for t in ("Hello", "Hi there", "Bye")]}),
            "hred",
            REPLIES,
        ),
        ("votes.tsv", "good\tyes\nbad\tno\n" * 20, "classifier", [(("good",), "yes"), (("bad",), "no")] * 20),
    ],
)
def test_each_shape_is_read_and_picks_its_recipe(tmp_path, name, text, recipe, pairs, saved):
    corpus = read(tmp_path, name, saved(text))
    assert [(e.source, e.targets[0]) for e in corpus.examples] == pairs
    assert recipe_for(corpus).name == recipe


def test_text_alone(tmp_path):
    lines = read(tmp_path, "a.txt", "one\ttwo\n\n" + "long " * 500, shape="text").examples
    assert (lines[0].source, lines[0].targets) == ((), ("one\ttwo",))
    assert " ".join(e.targets[0] for e in lines[1:]) == " ".join(["long"] * 500)
    assert [e.line for e in lines] == [1, 3, 3, 3]
    assert read(tmp_path, "a.jsonl", jsonl({"title": "a", "text": "b"}), shape="text").examples[0].targets == ("b",)
    with pytest.raises(SeqloomError, match="Name the one to learn with --target"):
        read(tmp_path, "a.jsonl", jsonl({"title": "a", "body": "b"}), shape="text")
    with pytest.raises(SeqloomError, match="--recipe language-model"):
        read(tmp_path, "a.txt", "one\ntwo\n")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.conllu", TREEBANK + "2 no tabs here\n", "line 8: not CoNLL-U"),
        ("a.txt", STORY + "Dee ran.\n", "line 7: a line of a bAbI story"),
        ("a.jsonl", jsonl({"turns": ["Alone"]}), "no line has both"),
        ("a.jsonl", jsonl({"turns": ["Hi", {"role": "x"}]}), "line 1: a turn must be text"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, name, text, message):
    with pytest.raises(SeqloomError, match=message):
        read(tmp_path, name, text)


def test_a_split_keeps_a_dialogue_on_one_side():
    train, dev = split_dev(read_corpus([[a, b, a + b] for a, b in reversal(80)], Reading(shape="turns")).examples)
    assert (len(dev), {e.line for e in train} & {e.line for e in dev}) == (16, set())


def test_texts_are_cut_into_parts_and_words():
    assert Structure("sentences").cut("It is 3.5 m. Why? 好。不") == ["It is 3.5 m.", "Why?", "好。", "不"]
    assert Structure("sentences").cut("Dr. No\n\nleft.") == ["Dr. No", "left."]
    assert Structure("turns", 2).cut("a\nb. c\nd") == ["b. c", "d"]
    assert Words().split(["Don't  go,\tAnn-Marie!"]) == [[" Don't", " ", " go", ",", "\t", "Ann-Marie", "!"]]


def test_macro_f1_is_scikit_learns():
    wanted, given = "aabbbcd", "abbbeca"
    results = label_report([given[:3], given[3:]], [wanted[:3], wanted[3:]])
    assert results["macro_f1"] == pytest.approx(100 * f1_score([*wanted], [*given], average="macro"))
    assert (results["accuracy"], results["confusion"]["b"]) == (pytest.approx(400 / 7), {"b": 2, "e": 1})


def test_the_turing_tasks():
    assert all(a == b and len(a.split()) == 7 for a, b in seqloom.generate("copy", 9, 7, 7))
    assert all(a.split()[:-1] * int(a[-1]) == b.split() for a, b in seqloom.generate("repeat-copy", 9))
    assert all(f"{a.split(' ? ')[1]} , {b}" in a for a, b in seqloom.generate("associative-recall", 9))
