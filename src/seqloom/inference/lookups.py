"""A user's tables: a glossary of terms, and a lexicon of whole inputs."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from seqloom.codecs.codec import Source
from seqloom.codecs.tokenizers import LETTER
from seqloom.data.columns import Columns
from seqloom.data.corpus import Corpus, Reading, check_shape, read_corpus
from seqloom.errors import SeqloomError

WORDS = re.compile(rf"(?:{LETTER.pattern})+|\S")


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _key(text: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in WORDS.findall(composed(text)))


def _read(table: Any, flag: str, count: int, like: Columns | None = None) -> Corpus:
    """From a path or a dict. Its first row is a header only if it plainly names the columns."""
    in_order = Columns([*range(count)], count, count + 1, asked=True)
    if isinstance(table, Mapping):
        table = [(*(key if isinstance(key, tuple) else str(key).split("\t")), text) for key, text in table.items()]
        like = None
    elif not isinstance(table, str | os.PathLike):
        raise SeqloomError(f"{flag} takes the path of a table, or in Python a dict; not {table!r:.40}.")
    corpus = read_corpus(table, Reading(like=like or in_order, plain=True, unsure=False))
    check_shape(corpus, count, ("text", "text"))
    first = corpus.examples[0].line  # above it there may be a title
    for row in corpus.rows:
        if not row.complete and (any(row.source) or row.targets) and row.line > first:
            raise SeqloomError(f"{corpus.name}, line {row.line}: one side is empty. Fill it in, or remove the line.")
    return corpus


class Term(NamedTuple):
    start: int  # in the input
    end: int
    target: str


class Glossary:
    """Terms match as whole words. Of overlapping ones, the first and then the longest counts.

    A small letter also matches a capital, but not the reverse: "Orangen" are fruit, and "orangen" is a colour.
    """

    def __init__(self, table: Any) -> None:
        corpus, self.path = _read(table, "--glossary", 1), table
        self.terms: dict[tuple[str, ...], dict[str, str]] = {}
        for (source,), (target, *_), line, _ in corpus.examples:
            earlier = self.terms.setdefault(_key(source), {}).setdefault(composed(source), composed(target))
            if earlier != composed(target):
                raise SeqloomError(f"{corpus.name}, line {line}: {source!r} is already {earlier!r}. Keep one of them.")
        self.lengths = sorted({len(key) for key in self.terms}, reverse=True)

    def find(self, text: str) -> Iterator[Term]:
        """`text` is composed. Of entries that differ only in case, the one that is written alike wins."""
        words, place = list(WORDS.finditer(text)), 0
        folded = tuple(word[0].casefold() for word in words)
        while place < len(words):
            keys = (key for n in self.lengths if (key := folded[place : place + n]) in self.terms)
            for key in keys:
                start, end = words[place].start(), words[place + len(key) - 1].end()
                if target := _fitting(self.terms[key], text[start:end]):
                    yield Term(start, end, target)
                    place += len(key) - 1
                    break
            place += 1


def _fitting(entries: dict[str, str], found: str) -> str | None:
    def fits(source: str) -> bool:
        return not any(a.isupper() and b.islower() for a, b in zip("".join(source.split()), letters, strict=False))

    letters = "".join(found.split())
    return entries.get(found) or next((target for source, target in entries.items() if fits(source)), None)


class Lexicon:
    """Inputs match exactly, but for how accents are composed. An input may have several outputs, best first."""

    def __init__(self, table: Any, count: int, like: Columns | None) -> None:
        self.path = table
        self.outputs: dict[Source, dict[str, None]] = {}
        for example in _read(table, "--lexicon", count, like if count > 1 else None).examples:
            self.outputs.setdefault(tuple(map(composed, example.source)), {}).update(dict.fromkeys(example.targets))

    def find(self, source: Source) -> list[str]:
        return list(self.outputs.get(tuple(map(composed, source)), ()))
