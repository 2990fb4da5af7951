"""The captioning metrics, against public implementations."""

import random
from types import SimpleNamespace

import pytest
from nltk.translate.meteor_score import meteor_score
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from seqloom.metrics.captions import words
from seqloom.metrics.text import report

ENGLISH = ["a", "the", "dog", "dogs", "run", "runs", "running", "in", "on", "grass", "park", "jumped", "jumps"]


@pytest.fixture(params=[(ENGLISH, " "), ("一只狗在草地上跑步跳公园里", "")], ids=["English", "Chinese"])
def captions(request):
    """Our results on texts as people write them, and the same texts as the other tools want them."""
    (units, space), rng = request.param, random.Random(0)
    groups = [[rng.choices(units, k=rng.randint(3, 12)) for _ in range(rng.randint(2, 6))] for _ in range(40)]
    written = [[space.join(text).capitalize() + ("." if space else "。") for text in group] for group in groups]
    names = ["bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider"]
    return report([g[0] for g in written], [g[1:] for g in written], names), groups


def test_bleu_rouge_and_cider_are_those_of_the_coco_evaluation(captions):
    ours, groups = captions
    sides = [
        {n: [" ".join(text) for text in group[part]] for n, group in enumerate(groups)}
        for part in (slice(1, 9), slice(1))
    ]
    theirs = [*Bleu(4).compute_score(*sides)[0], Rouge().compute_score(*sides)[0], Cider().compute_score(*sides)[0]]
    mine = [ours[name] / 100 for name in ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "cider")]
    assert mine == pytest.approx(theirs, abs=1e-4)
    assert mine[2] > 0


def test_meteor_is_nltks_without_synonyms(captions):
    ours, groups = captions
    scores = [meteor_score(g[1:], g[0], wordnet=SimpleNamespace(synsets=lambda word: [])) for g in groups]
    assert ours["meteor"] == pytest.approx(100 * sum(scores) / len(scores))
    assert "NLTK" in ours["signatures"]["meteor"]


def test_case_and_punctuation_do_not_count():
    assert words("A man’s T-shirt, (red)!") == words("a man 's t-shirt red .") == ("a", "man", "'s", "t-shirt", "red")
