"""The glossary, passing through, the lexicon, paragraphs and confidence."""

import json
import math
import random
import unicodedata
from itertools import pairwise, product

import numpy as np
import pytest
from toy import TINY, reversal, run, write_rows

import seqloom
from seqloom import SeqloomError
from seqloom.inference.confidence import Calibration
from seqloom.inference.lookups import Glossary
from seqloom.inference.terms import VERBATIM, _plan
from seqloom.search.loop import search
from seqloom.search.placing import Phrase, Placing

WORDS = {"rot": "red", "hund": "dog", "katze": "cat", "rennt": "runs", "und": "and", "hier": "here", "ein": "one"}


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    """It translates word by word, and keeps digits."""
    rng, table = random.Random(0), WORDS | {str(n): str(n) for n in range(10)}
    drawn = [rng.choices([*WORDS, *table], k=rng.randint(2, 6)) for _ in range(1500)]
    rows = [(" ".join(words) + ".", " ".join(table[word] for word in words) + ".") for words in drawn]
    settings = TINY | {"dropout": 0, "batch_tokens": 512, "source_tokenizer": "words", "target_tokenizer": "words"}
    return seqloom.train(rows, tmp_path_factory.mktemp("words") / "m", steps=250, settings=settings, quiet=True)


class Table:
    """Random probabilities for each prefix, over an end symbol 0 and three tokens."""

    def __init__(self, prefixes=((),)):
        self.prefixes = prefixes

    def log_probs(self):
        return np.log([np.random.default_rng([7, *p]).dirichlet(np.ones(4)) for p in self.prefixes]).astype("f")

    def start(self):
        return self, self

    def step(self, state, parents, tokens):
        after = Table([(*state.prefixes[p], t) for p, t in zip(parents, tokens, strict=True)])
        return after, after


def test_a_wide_search_finds_the_best_output_with_the_phrases(monkeypatch):
    monkeypatch.setattr("seqloom.search.placing.WAITING", 500)
    phrases = [Phrase((2,), (2,), True), Phrase((1,), (1,), False)]
    (found,) = search(Table(), Placing(np.array([5]), 0, 500, 0, [phrases], np.arange(4) == 3))
    every = (ids for n in range(5) for ids in product((1, 2, 3), repeat=n))
    allowed = [ids for ids in every if 1 in ids and 2 in ids and (2, 3) not in pairwise(ids)]
    scores = {ids: sum(Table([ids[:n]]).log_probs()[0, t] for n, t in enumerate((*ids, 0))) for ids in allowed}
    assert tuple(found[0].tokens) == max(scores, key=scores.get)
    assert found[0].score == pytest.approx(max(scores.values()), abs=1e-4)


@pytest.mark.parametrize("beam", [1, 5])
def test_terms_appear_and_other_lines_stay_as_they_were(translator, beam):
    inputs = ["ein hund rennt.", "katze und rot.", "", "hund und hund hier.", "ein Hund."]
    plain, placed = (translator.predict(inputs, beam=beam, glossary=g) for g in (None, {"hund": "red cat"}))
    assert plain[0].output == "one dog runs."
    assert [p.output.count("red cat") for p in placed] == [1, 0, 0, 2, 1]
    assert placed[1:3] == plain[1:3]
    assert not any(p.unplaced for p in placed)
    assert placed[0].score == pytest.approx(translator.score([(inputs[0], placed[0].output)])[0].score, abs=0.3)


def test_every_alternative_has_the_term(translator):
    (prediction,) = translator.predict(["ein hund rennt."], nbest=4, glossary={"hund": "dog", "rennt": "here"})
    assert len(prediction.nbest) > 1
    assert all({"dog", "here"} <= set(p.output.strip(".").split()) for p in prediction.nbest)


def test_a_term_that_the_model_cannot_spell_goes_through_as_a_number(translator):
    (prediction,) = translator.predict(["ein hund rennt 3."], glossary={"hund": "Zürich™"})
    assert (prediction.output, prediction.unplaced) == ("one Zürich™ runs 3.", ())


def test_a_term_that_cannot_be_placed_is_named(model, tmp_path):
    terms = write_rows(tmp_path / "terms.tsv", [("source", "target"), ("abc", "Ж"), ("fed", "H H")])
    done = run("predict", model.path, "--glossary", terms, "--json", stdin="fed\nabc\nsource\n")
    first, second, third = map(json.loads, done.stdout.splitlines())
    assert "H H" in first["output"]
    assert (second["output"], second["unplaced"], third.get("unplaced")) == ("C B A", ["Ж"], None)
    assert "line 2: could not place 'Ж'" in done.stderr


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Ein HUND, ein Hundert", ["dog"]),
        ("New  York und York", ["NYC", "Y"]),
        ("die orangen Orangen", ["oranges"]),
        ("Polish polish", ["polnisch", "Politur"]),
        ("我喜欢机器学习。", ["ML"]),
        ("café", ["coffee"]),
    ],
)
def test_what_a_glossary_matches(text, found):
    terms = {"hund": "dog", "New York": "NYC", "York": "Y", "Orangen": "oranges", "polish": "Politur"}
    terms |= {"Polish": "polnisch", "机器学习": "ML", unicodedata.normalize("NFD", "café"): "coffee"}
    assert [term.target for term in Glossary(terms).find(text)] == found


@pytest.mark.parametrize(
    ("content", "message"),
    [("a\tb\nc\td\na\te\n", "line 3: 'a' is already 'b'"), ("a\tb\nc\t\nd\te\n", "line 2: one side is empty")],
)
def test_a_faulty_glossary_is_refused_by_line(tmp_path, content, message):
    (tmp_path / "terms.tsv").write_text(content)
    with pytest.raises(SeqloomError, match=message):
        Glossary(tmp_path / "terms.tsv")


def test_a_glossarys_header_says_which_column_is_which(tmp_path):
    path = write_rows(tmp_path / "terms.tsv", [("Target", "Source", "Note"), ("dog", "Hund", "a pet")])
    assert [term.target for term in Glossary(path).find("Hund")] == ["dog"]


def test_what_passes_through():
    text = "See https://a.org/x?y=1, www.b.de. Mail a.b@c.org {name} {{x}} ${y} 1,024.5 at 10:30 not B52."
    wanted = "https://a.org/x?y=1 www.b.de a.b@c.org {name} {{x}} ${y} 1,024.5 10:30"
    assert [match[0] for match in VERBATIM.finditer(text)] == wanted.split()


def test_links_and_placeholders_come_out_untouched(translator):
    text = "{hund} und https://ü.example/hund rennt 3 1,024.5."
    (prediction,) = translator.predict([text], pass_through=True, glossary={"hund": "cat"})
    assert prediction.output == "{hund} and https://ü.example/hund runs 3 1,024.5."
    assert not prediction.unknown


@pytest.mark.parametrize("text", ["{a}-{b}", "{a}5", "5{a}", "{d}/{m}/2027", "{a}{b}"])
def test_placeholders_that_touch_come_out_together(translator, text):
    (prediction,) = translator.predict([f"hund {text} rennt."], pass_through=True)
    assert (prediction.output, prediction.unplaced) == (f"dog {text} runs.", ())


def test_a_stand_in_does_not_run_into_a_number(translator):
    decoding = translator.decoding(glossary={"katze": "猫"})
    assert _plan(("katze-5 7/katze",), translator.codec, decoding).source == ("3 -5 7/ 4",)


def test_the_lexicon_answers_first(model, tmp_path):
    lexicon = write_rows(tmp_path / "known.tsv", [("abc", "first"), ("é", "accent"), ("abc", "second")])
    known, other, accent = model.predict(["abc", "fed", "e\u0301"], lexicon=lexicon, nbest=2)
    assert [p.output for p in known.nbest] == ["first", "second"]
    assert (known.score, known.confidence, known.as_json()["looked_up"]) == (None, 1, True)
    assert (other, accent.output) == (model.predict(["fed"], nbest=2)[0], "accent")
    assert model.evaluate([("abc", "first")], lexicon=lexicon, metrics="exact_match")["exact_match"] == 100


def test_paragraphs_are_cut_and_joined(translator):
    long, known = "Ein hund rennt. " * 400, {"Ein hund rennt.": "A.", "Katze und 3. hund!": "B!"}
    inputs = ["ein hund rennt. Katze und 3. hund!\n\nrot hier.", "", long, "rot " * 2000]
    mixed, blank, many, refused = translator.predict(inputs, paragraphs=True, language="de", lexicon=known)
    alone = translator.predict(["ein hund rennt.", "rot hier."])
    assert mixed.output == "one dog runs. B!\n\nred here."
    assert (mixed.score, mixed.confidence) == pytest.approx(
        (sum(p.score for p in alone), min(p.confidence for p in alone))
    )
    assert (blank.output, many.output) == ("", " ".join(["A."] * 400))
    assert "in sentence 1, the input is longer" in refused.error


@pytest.mark.parametrize(
    "options", [{"glossary": {"a": "b"}, "sample": True}, {"paragraphs": True, "nbest": 2}, {"language": "de"}]
)
def test_options_that_clash_are_refused(model, options):
    with pytest.raises(SeqloomError, match="--"):
        model.predict(["abc"], **options)


def test_a_calibration_recovers_true_chances():
    rng = np.random.default_rng(0)
    seen = rng.normal(size=(5000, 3))
    chances = 1 / (1 + np.exp(-(1 + seen @ [2, 0, -1])))
    fitted = Calibration.fit("exact_match", seen, (rng.random(5000) < chances).astype(float))
    assert fitted.weights == pytest.approx([1, 2, 0, -1], abs=0.15)
    assert 0.9 < Calibration.fit("exact_match", seen[:100] + 5, np.ones(100))((5, 5, 5)) < 1


def test_confidence_tells_right_from_wrong(table, tmp_path):
    """The model is stopped while it still gets many words wrong."""
    rows = reversal(3000, seed=1)
    model = seqloom.train(rows[:1500], tmp_path, dev=rows[1500:2200], steps=90, settings=TINY, quiet=True)
    predictions = model.predict([word for word, _ in rows[2200:]])
    right = np.array([p.output == wanted for p, (_, wanted) in zip(predictions, rows[2200:], strict=True)])
    confidence = np.array([p.confidence for p in predictions])
    assert 0.1 < right.mean() < 0.9
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.08)
    assert (confidence[right][:, None] > confidence[~right]).mean() > 0.7


def test_confidence_does_not_depend_on_how_an_output_was_found(model):
    ways = {"beam": 1}, {"nbest": 3}, {"top_k": 1}, {"temperature": 0.01}, {"exhaustive": True, "length_penalty": 0}
    found = [model.predict(["abcd"], **options)[0].confidence for options in ways]
    assert found == pytest.approx([found[0]] * len(ways), abs=1e-3)
    first, second, _ = model.predict(["abcd"], nbest=3)[0].nbest
    assert first.confidence > 0.9 > 0.5 > second.confidence


def test_without_a_dev_set_confidence_is_the_probability(tmp_path):
    (p,) = seqloom.train(reversal(20), tmp_path, steps=30, settings=TINY, quiet=True).predict(["abc"])
    assert p.confidence == pytest.approx(math.exp(p.score))
