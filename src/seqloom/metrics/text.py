"""Corpus-level scores for text. Each output has one reference or more. All are percentages, CIDEr-D likewise
multiplied by 100.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from seqloom.errors import unknown
from seqloom.metrics import captions

Outputs = Sequence[str]
References = Sequence[Sequence[str]]  # for each output


class Tally(NamedTuple):
    """A metric as sums, so that any choice of the outputs can be scored without reading them again."""

    counts: np.ndarray  # a row for each output
    value_of: Callable[[np.ndarray], float]  # a sum of rows
    signature: str | None = None  # how it was computed, where there are several ways

    @property
    def value(self) -> float:
        return self.value_of(self.counts.sum(0))

    def resampled(self, times: int = 1000) -> np.ndarray:
        """The values of bootstrap samples (Koehn 2004). The draws are always the same, so systems can be paired."""
        random, size = np.random.default_rng(0), len(self.counts)
        return np.array([self.value_of(self.counts[random.integers(size, size=size)].sum(0)) for _ in range(times)])


class Metric(NamedTuple):
    tally: Callable[[Outputs, References], Tally]
    higher_is_better: bool


def _sacrebleu(metric: Any, outputs: Outputs, references: References) -> Tally:
    """The two halves of `corpus_score`, which sacreBLEU's own significance tests also call apart."""
    streams: Any = list(zip_longest(*references))  # None stands for a reference that an output lacks
    counts = np.array(metric._extract_corpus_statistics(outputs, streams))
    return Tally(
        counts, lambda sums: metric._compute_score_from_stats(sums.tolist()).score, str(metric.get_signature())
    )


def _percentage(rows: Sequence[tuple[float, int]]) -> Tally:
    return Tally(np.array(rows), lambda sums: float(100 * sums[0] / max(sums[1], 1)))


def bleu_tokenizer(references: References) -> str:
    """The default splits at spaces, which would score a sentence of an unspaced script as one word."""
    text = "".join(group[0] for group in references)
    han = len(re.findall("[\u3400-\u9fff]", text))
    other = len(re.findall("[\u3040-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]", text))  # kana, Thai and more
    if han + other <= 0.3 * len(text):
        return "13a"
    return "char" if other > 0.1 * han else "zh"


def bleu(outputs: Outputs, references: References) -> Tally:
    from sacrebleu.metrics import BLEU

    return _sacrebleu(BLEU(tokenize=bleu_tokenizer(references), force=True), outputs, references)


def chrf(outputs: Outputs, references: References) -> Tally:
    from sacrebleu.metrics import CHRF

    return _sacrebleu(CHRF(), outputs, references)


def _canonical(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(" "))


def _error_rate(outputs: Outputs, references: References, units: Callable[[str], Sequence[str]]) -> Tally:
    """Edits to reach each output's nearest reference, over the length of those references."""
    from rapidfuzz.distance import Levenshtein

    rows = []
    for output, group in zip(outputs, references, strict=True):
        written, wanted = units(_canonical(output)), [units(_canonical(reference)) for reference in group]
        distance, longer = min((Levenshtein.distance(written, each), -len(each)) for each in wanted)
        rows.append((distance, -longer))
    return _percentage(rows)


def wer(outputs: Outputs, references: References) -> Tally:
    return _error_rate(outputs, references, str.split)


def cer(outputs: Outputs, references: References) -> Tally:
    return _error_rate(outputs, references, str)


def exact_match(outputs: Outputs, references: References) -> Tally:
    pairs = zip(outputs, references, strict=True)
    return _percentage([(_canonical(output) in map(_canonical, group), 1) for output, group in pairs])


def caption_bleu(order: int, outputs: Outputs, references: References) -> Tally:
    return Tally(np.array([*map(captions.bleu_counts, outputs, references)]), partial(captions.bleu_value, order))


def _mean(measure: Callable[[str, Sequence[str]], float], outputs: Outputs, references: References) -> Tally:
    return _percentage([(measure(output, group), 1) for output, group in zip(outputs, references, strict=True)])


def meteor(outputs: Outputs, references: References) -> Tally:
    tally = _mean(captions.meteor, outputs, references)
    return tally._replace(signature="NLTK's variant|exact and Porter stem|no synonyms")


def cider(outputs: Outputs, references: References) -> Tally:
    tally = _mean(captions.Cider(references), outputs, references)
    return tally._replace(signature="CIDEr-D|frequencies of these references")


USUAL = ("bleu", "chrf", "wer", "cer", "exact_match")
FOR_CAPTIONS = ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider")
METRICS = {
    "bleu": Metric(bleu, True),
    "chrf": Metric(chrf, True),
    "wer": Metric(wer, False),
    "cer": Metric(cer, False),
    "exact_match": Metric(exact_match, True),
    **{f"bleu_{order}": Metric(partial(caption_bleu, order), True) for order in range(1, 5)},
    "meteor": Metric(meteor, True),
    "rouge_l": Metric(partial(_mean, captions.rouge_l), True),
    "cider": Metric(cider, True),
}


def check_names(names: Sequence[str], also: Sequence[str] = ()) -> list[str]:
    """The metrics' names as they are keyed, or with none given, the usual ones."""
    known = [*METRICS, *also]
    names = [name.lower().replace("-", "_").replace("cider_d", "cider") for name in names]
    for name in names:
        if name not in known:
            raise unknown("metric", name, known)
    return names or list(USUAL)


def report(outputs: Outputs, references: References, names: Sequence[str]) -> dict[str, Any]:
    """Each metric's value by name, with `count` and sacreBLEU's `signatures`."""
    results = {name: METRICS[name].tally(outputs, references) for name in names}
    signatures = {name: result.signature for name, result in results.items() if result.signature}
    return {**{name: result.value for name, result in results.items()}, "count": len(outputs), "signatures": signatures}
