"""The measures of image captioning, as the COCO evaluation defines them, on lowercased words without punctuation.

Each function gives a row of counts for each output. Chinese and Japanese characters are each a word.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

Words = tuple[str, ...]
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
ORDERS = 4


@lru_cache(maxsize=1 << 16)
def words(text: str) -> Words:
    """Hyphens and apostrophes inside a word stay."""
    text = unicodedata.normalize("NFC", text).lower().replace("’", "'")
    text = "".join(" " if unicodedata.category(c)[0] in "PS" and c not in "'-" else c for c in text)
    spaced = re.sub(f"([{UNSPACED}])", r" \1 ", text).replace("'s ", " 's ")
    return tuple(word if word == "'s" else word.strip("'-") for word in spaced.split() if word.strip("'-"))


def _ngrams(text: Words) -> Counter[Words]:
    return Counter(text[i : i + n] for n in range(1, ORDERS + 1) for i in range(len(text) - n + 1))


def bleu_counts(output: str, references: Sequence[str]) -> list[int]:
    """Matches and n-grams of each order, then the length of the reference that is nearest in length."""
    written, most, matches = words(output), Counter[Words](), [0] * ORDERS
    for reference in references:
        most |= _ngrams(words(reference))
    for gram, count in (_ngrams(written) & most).items():
        matches[len(gram) - 1] += count
    nearest = min((len(words(reference)) for reference in references), key=lambda n: (abs(n - len(written)), n))
    return [*matches, *(max(0, len(written) - n) for n in range(ORDERS)), nearest]


def bleu_value(order: int, sums: np.ndarray) -> float:
    """BLEU up to this order, unsmoothed, with the brevity penalty (Papineni et al. 2002)."""
    precisions = sums[:order] / sums[ORDERS : ORDERS + order].clip(1)
    return float(100 * precisions.prod() ** (1 / order) * math.exp(min(0, 1 - sums[-1] / max(sums[ORDERS], 1))))


def rouge_l(output: str, references: Sequence[str]) -> float:
    """The F score, beta 1.2, of the best precision and the best recall of a longest common subsequence (Lin 2004)."""
    from rapidfuzz.distance import LCSseq

    written, wanted = words(output), [words(reference) for reference in references]
    common = [LCSseq.similarity(written, each) for each in wanted]
    if not max(common):
        return 0.0
    precision, recall = (
        max(common) / len(written),
        max(n / max(len(each), 1) for n, each in zip(common, wanted, strict=True)),
    )
    return 2.44 * precision * recall / (recall + 1.44 * precision)


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    import snowballstemmer

    return snowballstemmer.stemmer("porter").stemWord(word)


def _meteor(written: Words, wanted: Words) -> float:
    left, right, pairs = dict(enumerate(written)), dict(enumerate(wanted)), []
    for form in (str, _stem):
        for i in reversed(list(left)):
            if (j := next((j for j in reversed(right) if form(right[j]) == form(left[i])), None)) is not None:
                pairs.append((i, j))
                del left[i], right[j]
    if not pairs:
        return 0.0
    chunks = sum((i - 1, j - 1) not in pairs for i, j in pairs)
    return len(pairs) / (0.9 * len(wanted) + 0.1 * len(written)) * (1 - 0.5 * (chunks / len(pairs)) ** 3)


def meteor(output: str, references: Sequence[str]) -> float:
    """NLTK's variant of METEOR (Banerjee and Lavie 2005), with exact and stem matches and no WordNet synonyms."""
    return max(_meteor(words(output), words(reference)) for reference in references)


class Cider:
    """CIDEr-D (Vedantam et al. 2015): the cosine of TF-IDF n-gram vectors, clipped, with a penalty on length.

    The document frequencies are those of `groups`, each a picture's references.
    """

    def __init__(self, groups: Sequence[Sequence[str]]) -> None:
        self.frequencies = Counter(gram for group in groups for gram in set().union(*map(_ngrams, map(words, group))))
        self.log_count = math.log(len(groups))
        self._vector = lru_cache(maxsize=1 << 15)(self._weigh)

    def _weigh(self, text: str) -> tuple[dict[Words, float], list[float]]:
        counts, squares = _ngrams(words(text)), [0.0] * ORDERS
        vector = {gram: n * (self.log_count - math.log(self.frequencies.get(gram, 1))) for gram, n in counts.items()}
        for gram, value in vector.items():
            squares[len(gram) - 1] += value**2
        return vector, [math.sqrt(square) or 1.0 for square in squares]

    def __call__(self, output: str, references: Sequence[str]) -> float:
        """From 0 to 10."""
        (written, norms), total = self._weigh(output), 0.0
        for reference in references:
            wanted, others = self._vector(reference)
            shared = written.keys() & wanted.keys()
            cosines = (
                min(written[g], wanted[g]) * wanted[g] / (norms[len(g) - 1] * others[len(g) - 1]) for g in shared
            )
            total += math.fsum(cosines) * math.exp(-((len(words(output)) - len(words(reference))) ** 2) / 72)
        return 10 * total / ORDERS / len(references)
