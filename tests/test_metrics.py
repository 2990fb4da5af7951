import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from toy import sentences

from seqloom import SeqloomError, evaluate_outputs
from seqloom.metrics.sentences import sentence_bleu, sentence_chrf
from seqloom.metrics.text import METRICS, bleu, cer, chrf, exact_match, wer


def test_one_wrong_word():
    output, reference = ["The dog is is fast"], [["The dog is running fast"]]
    assert wer(output, reference).value == 20
    assert bleu(output, reference).value == pytest.approx(100 * (4 / 5 * 2 / 4 * 1 / 3 * 1 / (2 * 2)) ** 0.25)
    assert exact_match(output, reference).value == 0


def test_the_nearest_reference_counts():
    outputs, references = ["abc", "é", ""], [["xyzxyz", "abd"], ["a", "e\u0301"], ["ab"]]
    assert cer(outputs, references).value == pytest.approx(100 * 3 / 6)
    assert exact_match(outputs, references).value == pytest.approx(100 / 3)


def test_bleu_and_chrf_are_sacrebleus():
    first, second = ([target for _, target in sentences(20, seed)] for seed in (0, 1))
    outputs = [text[:-9] for text in first[:10] + second[10:]]
    groups = list(zip(first, second, strict=True))
    assert bleu(outputs, groups).value == sacrebleu.corpus_bleu(outputs, [first, second]).score > 0
    assert chrf(outputs, groups).value == sacrebleu.corpus_chrf(outputs, [first, second]).score
    assert bleu(outputs, groups).signature.startswith("nrefs:2|case:mixed|eff:no|tok:13a")


@pytest.mark.parametrize(("text", "tokenizer"), [("我们今天去学校学习。", "zh"), ("今日はいい天気ですね。", "char")])
def test_unspaced_scripts_are_not_scored_as_one_word(text, tokenizer):
    result = bleu([text[1:]], [[text]])
    assert 80 < result.value < 100
    assert f"tok:{tokenizer}" in result.signature


def test_files_of_outputs(tmp_path):
    for name, text in {"out": "a\n\nc\n", "one": "a\nb\nx\n", "two": "\n\nc\n", "short": "a\n"}.items():
        (tmp_path / name).write_text(text)
    results = evaluate_outputs(tmp_path / "out", tmp_path / "one", tmp_path / "two")
    assert (results["count"], round(results["exact_match"])) == (3, 67)
    with pytest.raises(SeqloomError, match=r"3 lines but .*short has 1"):
        evaluate_outputs(tmp_path / "out", tmp_path / "short")
    with pytest.raises(SeqloomError, match="Did you mean 'bleu'"):
        evaluate_outputs(tmp_path / "out", tmp_path / "one", metrics=["blue"])


texts = st.text("ab .,é", max_size=25)


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=5))
def test_batched_sentence_scores_are_sacrebleus(pairs):
    bleu = sacrebleu.BLEU(smooth_method="add-k", smooth_value=1, effective_order=True)
    for ours, theirs in ((sentence_bleu, bleu), (sentence_chrf, sacrebleu.CHRF())):
        wanted = [theirs.sentence_score(output, [reference]).score / 100 for output, reference in pairs]
        assert list(ours(*zip(*pairs, strict=True))) == pytest.approx(wanted)


def test_one_wrong_token_spoils_every_ngram_that_has_it():
    counts = METRICS["bleu"].tally(["The dog is is fast"], [["The dog is running fast"]]).counts[0]
    assert list(zip(counts[2:6], counts[6:], strict=True)) == [(4, 5), (2, 4), (1, 3), (0, 2)]
    reward = sentence_bleu(["The dog is is fast"], ["The dog is running fast"])
    assert reward == pytest.approx((4 / 5 * 3 / 5 * 2 / 4 * 1 / 3) ** 0.25)


def test_the_bootstrap_interval_of_a_proportion():
    drawn = METRICS["exact_match"].tally(["a"] * 400, [["a"], ["b"]] * 200).resampled()
    assert (drawn.mean(), drawn.std()) == pytest.approx((50, 2.5), abs=0.25)
