"""Scores for labels: one for each example, or one for each of its words or frames."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

ACCURACY, MACRO_F1, CONFUSION = FOR_LABELS = "accuracy", "macro_f1", "confusion"


def label_report(outputs: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Percentages, and the counts `confusion[reference][output]`. A missing output is "", and wrong.

    Macro F1 is the mean over all labels that either side has.
    """
    rows = zip(references, outputs, strict=True)
    pairs = Counter(pair for wanted, given in rows for pair in zip_longest(wanted, given[: len(wanted)], fillvalue=""))
    confusion: dict[str, dict[str, int]] = {}
    uses: Counter[str] = Counter()
    for (reference, output), count in sorted(pairs.items()):
        confusion.setdefault(reference, {})[output] = count
        uses[reference] += count
        uses[output] += count
    scores = [2 * pairs[label, label] / count for label, count in uses.items() if label]
    right = sum(pairs[label, label] for label in uses)
    return {ACCURACY: 100 * right / pairs.total(), MACRO_F1: 100 * sum(scores) / len(scores), CONFUSION: confusion}
