"""Choosing a tokenizer for each column from what its text looks like."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import mean
from typing import TypeVar

from seqloom.codecs.tokenizers import Subwords, Symbols, Tokenizer, normalise, plain_tokenizers

Text = TypeVar("Text", bound=str)
SAMPLE = 5000  # cells looked at in each column
SUBWORD_SAMPLE = 200_000  # cells that subwords are learned from
TAGS = re.compile(r"[^\s;]+(;[^\s;]+)+")


def spread(texts: Sequence[Text], count: int) -> Sequence[Text]:
    """At most `count` of the texts, from all over: files are often sorted."""
    return texts[:: -(-len(texts) // count)]


def _separator(texts: Sequence[str]) -> str | None:
    """What separates the symbols of this column, if it is made of few and short ones."""
    tagged = mean(bool(TAGS.fullmatch(text)) for text in texts) > 0.5
    mark = ";" if tagged else " "
    counts = Counter(symbol for text in texts for symbol in text.split(mark))
    total = counts.total()
    numbers = sum(count for symbol, count in counts.items() if re.search(r"\d\d", symbol))
    if total < 1.5 * len(texts) or len(counts) > min(600, 0.7 * total) or numbers > 0.05 * total:
        return None
    short = sum(len(symbol) * count for symbol, count in counts.items()) <= 2.5 * total
    return mark if tagged or short else None


def _kind(texts: Sequence[str]) -> str:
    if _separator(texts):
        return "symbols"
    length, words = mean(map(len, texts)), mean(text.count(" ") + 1 for text in texts)
    ideographic = len(set().union(*map(normalise, texts))) > 500  # each character is much like a subword already
    return "characters" if words < 3.5 and (length < 60 or ideographic) else "subwords"


def symbol_finder(column: Sequence[str]) -> Callable[[Sequence[str]], set[str]]:
    """A function for the set of smallest units in texts like these: separated symbols, or else characters."""
    if mark := _separator(spread(column, SAMPLE)):
        return lambda texts: set(normalise(mark.join(texts)).split(mark))
    return lambda texts: set(normalise(" ".join(texts))) - {" "}


def subword_count(characters: int) -> int:
    """More text supports more pieces: each should be seen often enough to learn a vector for."""
    return int(min(32_000, max(200, round(3 * characters**0.5, -2))))


def choose_tokenizers(
    columns: Sequence[Sequence[str]], asked: Sequence[str], size: int | None, alike: bool = False
) -> list[Tokenizer]:
    """One for each column, of the kind named or "auto". Columns of subwords share one inventory.

    Copying needs the same text cut `alike` on both sides: then "auto" follows the other columns.
    """
    samples = [spread(column, SAMPLE) for column in columns]
    kinds = [_kind(sample) if kind == "auto" else kind for sample, kind in zip(samples, asked, strict=True)]
    if alike and kinds[-1] not in kinds[:-1]:
        common = next((kind for kind in asked if kind != "auto"), "subwords" if "subwords" in kinds else "characters")
        kinds = [common if kind == "auto" else kind for kind in asked]
    shared = plain_tokenizers()
    if texts := [text for column, kind in zip(columns, kinds, strict=True) if kind == "subwords" for text in column]:
        size = size or subword_count(sum(map(len, texts)))
        shared["subwords"] = Subwords.train(spread(texts, SUBWORD_SAMPLE), size)
    return [
        Symbols(_separator(sample) or " ") if kind == "symbols" else shared[kind]
        for sample, kind in zip(samples, kinds, strict=True)
    ]
