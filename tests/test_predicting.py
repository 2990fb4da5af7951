import math

import pytest
import sacrebleu
from toy import TINY, reversal, sentences, write_rows

import seqloom
from seqloom import Prediction, SeqloomError


def outputs(predictions):
    return [prediction.output for prediction in predictions]


def test_the_model_generalises(model, pairs):
    unseen = [pair for pair in reversal(300, seed=9) if pair not in pairs]
    assert model.evaluate(unseen)["exact_match"] > 80


@pytest.mark.parametrize("batch_size", [None, 1, 7])
def test_output_i_belongs_to_input_i(model, pairs, batch_size):
    inputs = ["" if i % 4 == 0 else pairs[i % 50][0] for i in range(1300 if batch_size != 1 else 100)]
    alone = {text: model.predict([text])[0] for text in set(inputs)}
    assert alone[""] == Prediction("", None, True)
    assert model.predict(inputs, batch_size=batch_size) == [alone[text] for text in inputs]


@pytest.mark.parametrize("length", [5000, 5_000_000])
def test_a_line_over_the_limit_is_refused_and_the_others_are_answered(model, length):
    first, huge, last = model.predict(["abc", "a" * length, "fed"])
    assert [first, last] == model.predict(["abc", "fed"])
    assert (huge.output, huge.finished) == ("", False)
    assert "1,024 tokens" in huge.error


def test_an_nbest_list_is_ranked_distinct_and_unmoved_by_a_long_neighbour(model):
    (alone,), (beside, _) = model.predict(["abc"], nbest=8), model.predict(["abc", "abcdefgh" * 20], nbest=8)
    assert alone == beside
    assert len(set(outputs(alone.nbest))) == 8
    assert alone.nbest[0].output == alone.output == model.predict(["abc"], beam=8)[0].output
    ranks = [each.ranking_score for each in alone.nbest]
    assert ranks == sorted(ranks, reverse=True)
    assert ranks == pytest.approx([each.score / (len(each.output.split()) + 1) for each in alone.nbest])


def test_score_agrees_with_predict_and_gives_the_perplexity(model):
    exact = seqloom.load(model.path, precision="float32")
    found = exact.predict(["abcd"], nbest=3)[0].nbest
    rows = [("abcd", each.output) for each in found]
    scores = exact.score([*rows, ("", "A")])
    assert [score.score for score in scores[:3]] == pytest.approx([each.score for each in found], abs=1e-3)
    assert scores[3].score is None
    perplexity = math.exp(-sum(each.score for each in found) / sum(score.tokens for score in scores))
    assert exact.evaluate(rows, metrics=["perplexity"])["perplexity"] == pytest.approx(perplexity, rel=1e-3)


def test_unseen_characters_are_named(model):
    assert model.predict(["aßc"])[0].unknown == ("ß",)
    assert model.score([("abc", "C Ω A")])[0].unknown == ("Ω",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 2, "nbest": 3}, "--nbest"),
        ({"beam": 0}, "--beam"),
        ({"beam": 10**9}, "--beam"),
        ({"batch_size": 0}, "--batch-size"),
        ({"length_penalty": math.nan}, "--length-penalty"),
    ],
)
def test_impossible_options_are_refused_up_front(model, options, message):
    with pytest.raises(SeqloomError, match=message):
        model.predict([], **options)


def test_one_string_is_not_read_as_a_list_of_letters(model):
    with pytest.raises(SeqloomError, match="a list of inputs"):
        model.predict("abc")


def test_an_untrained_model_with_a_beam_above_its_vocabulary(tmp_path, pairs):
    untrained = seqloom.train(pairs, tmp_path, steps=1, settings=TINY, quiet=True)
    found = untrained.predict(["abc"], beam=40, nbest=40)[0].nbest
    assert len(set(outputs(found))) == len(found) == 40
    assert all(math.isfinite(each.score) for each in found)
    assert [each.finished for each in found] == sorted((each.finished for each in found), reverse=True)
    assert not untrained.predict(["abc"], beam=1)[0].finished


def test_targets_ten_times_as_long_as_sources(tmp_path):
    rows = [(letter, "0123456789abcdefghijklmnopqrstuvwxyz"[i:][:20]) for i, letter in enumerate("ABCD")]
    trained = seqloom.train(rows, tmp_path, steps=150, settings=TINY | {"dropout": 0}, quiet=True)
    assert [(p.output, p.finished) for p in trained.predict(list("ABCD"))] == [(target, True) for _, target in rows]


def test_several_source_columns(tmp_path):
    rows = [
        {"form": w + end, "lemma": w, "tags": tag} for w in ("ab", "ba") for tag, end in (("V;A", "x"), ("V;B", "y"))
    ]
    options = {"source": ["lemma", "tags"], "target": "form", "settings": TINY | {"dropout": 0}, "quiet": True}
    trained = seqloom.train(rows, tmp_path, steps=100, **options)
    inputs = [("ab", "V;A"), "ab\tV;B", {"tags": "V;A", "lemma": "ba"}, "?\tba\tV;B", "", "ab"]
    predictions = trained.predict(inputs)
    assert outputs(predictions) == ["abx", "aby", "bax", "bay", "", ""]
    assert "takes 2 source columns" in predictions[-1].error
    assert trained.evaluate(rows)["exact_match"] == 100


def test_control_symbols_are_learned_as_text(tmp_path):
    rows = [("one <s> two three four", "a </s> b <pad> <unk> ▁"), ("five six seven eight", "tʰa x² \u200c \u00a0 y")]
    trained = seqloom.train(rows, tmp_path, steps=100, settings=TINY | {"target_tokenizer": "subwords"}, quiet=True)
    assert outputs(trained.predict([source for source, _ in rows])) == [target for _, target in rows]


def test_validation_evaluate_and_sacrebleu_agree_on_unseen_characters(tmp_path):
    dev = [(source, target + " ☃") for source, target in sentences(40, seed=5)]
    path = write_rows(tmp_path / "dev.tsv", dev)
    trained = seqloom.train(sentences(400), tmp_path / "m", dev=path, steps=200, settings=TINY, quiet=True)
    written = outputs(trained.predict([source for source, _ in dev], beam=1))
    wanted = sacrebleu.corpus_bleu(written, [[target for _, target in dev]]).score
    assert max(record["dev"]["bleu"] for record in trained.log) == trained.evaluate(path, beam=1)["bleu"] == wanted > 1
