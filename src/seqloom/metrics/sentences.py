"""How alike an output and a reference are, from 0 to 1, for many pairs at once: rewards, and utilities for MBR."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from seqloom.errors import SeqloomError, unknown
from seqloom.functions import function_of, is_custom
from seqloom.kernels.cpu.ngrams import shared_ngrams
from seqloom.metrics.text import bleu_tokenizer

Texts = Sequence[str]
Similarity = Callable[[Texts, Texts], np.ndarray]  # outputs, and a reference for each


def _counts(outputs: Texts, references: Texts, units: Callable[[str], Iterable[int]], orders: int) -> list[np.ndarray]:
    """For each pair and n-gram order, [P, orders]: the n-grams that both have, the output's and the reference's."""
    numbers: dict[str, int] = {}
    left, right = (np.array([numbers.setdefault(t, len(numbers)) for t in side]) for side in (outputs, references))
    sequences = [np.fromiter(units(text), np.int64) for text in numbers]
    lengths = np.array([len(sequence) for sequence in sequences])
    shared = shared_ngrams(np.concatenate(sequences), np.append(0, lengths.cumsum()), left, right, orders)
    return [shared, *((lengths[side, None] - np.arange(orders)).clip(0) for side in (left, right))]


def sentence_bleu(outputs: Texts, references: Texts) -> np.ndarray:
    """sacreBLEU's, with one added to the counts of orders above the first (Lin and Och 2004)."""
    from sacrebleu.metrics import BLEU

    tokenize = BLEU(tokenize=bleu_tokenizer([[text] for text in set(references)])).tokenizer
    words: dict[str, int] = {}
    shared, written, wanted = _counts(
        outputs, references, lambda text: (words.setdefault(w, len(words)) for w in tokenize(text.rstrip()).split()), 4
    )
    added = np.arange(4) > 0
    brevity = np.exp(np.minimum(0, 1 - wanted[:, 0] / written[:, 0].clip(1)))
    return brevity * ((shared + added) / (written + added).clip(1)).prod(1) ** 0.25


def sentence_chrf(outputs: Texts, references: Texts) -> np.ndarray:
    """sacreBLEU's: the F2 score of character 1- to 6-grams, spaces left out (Popovic 2015)."""
    shared, written, wanted = _counts(outputs, references, lambda text: map(ord, "".join(text.split())), 6)
    orders = ((written > 0) & (wanted > 0)).sum(1).clip(1)
    precision, recall = ((shared / total.clip(1)).sum(1) / orders for total in (written, wanted))
    return 5 * precision * recall / (4 * precision + recall).clip(1e-20)


def edit_similarity(outputs: Texts, references: Texts) -> np.ndarray:
    """One less the edits of characters, over the longer text's length."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    return cpdist(outputs, references, scorer=Levenshtein.normalized_similarity, dtype=np.float64)


SIMILARITIES: dict[str, Similarity] = {"bleu": sentence_bleu, "chrf": sentence_chrf, "edit": edit_similarity}


def find_similarity(name: str, setting: str) -> Similarity:
    """A built-in one by name, or a user's function with its answers checked."""
    if not is_custom(name):
        if name not in SIMILARITIES:
            raise unknown(f"{setting} measure", name, [*SIMILARITIES, "FILE.py:NAME"])
        return SIMILARITIES[name]
    function = function_of(name, setting)

    def checked(outputs: Texts, references: Texts) -> np.ndarray:
        answer = function(list(outputs), list(references))
        try:
            return np.asarray_chkfinite(answer, np.float64).reshape(len(outputs))
        except (TypeError, ValueError):
            raise SeqloomError(
                f"Your {setting} function {name} got two lists of {len(outputs)} texts, outputs and references. "
                f"It must return a finite number for each pair, not {answer!r:.60}."
            ) from None

    return checked


def expected_similarity(similarity: Similarity, texts: Texts, weights: np.ndarray) -> np.ndarray:
    """Each text's mean similarity to all the texts as references, which count by their `weights`."""
    pairs = similarity([text for text in texts for _ in texts], [*texts] * len(texts))
    return pairs.reshape(len(texts), -1) @ (weights / weights.sum())
