"""Text pairs in files that are too large to hold in memory. They are read a piece at a time, as often as needed."""

import hashlib
import os
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from seqloom.data.corpus import Corpus, Data, Example, Reading, checked, from_aligned, from_table
from seqloom.data.formats import READERS
from seqloom.data.lines import read_bytes, stream_aligned, suffix_of
from seqloom.data.shapes import read_shaped
from seqloom.data.tables import parse_table

LARGE = 50_000_000  # bytes
PIECE = 20_000  # lines
SAMPLE = 100_000  # at least this many examples, and at most twice as many, decide the tokenizers and the dev set
WHOLE = (".csv", ".json", ".conllu", *READERS)  # formats whose lines do not stand alone


def _runs(lines: Iterator[Any]) -> Iterator[tuple[int, list[Any]]]:
    """Numbered runs of `PIECE` lines. The last has the rest too: a few lines would not show the table's form."""
    first, run = 1, list(islice(lines, PIECE))
    while len(coming := list(islice(lines, PIECE))) == PIECE:
        yield first, run
        first, run = first + PIECE, coming
    yield first, run + coming


@dataclass
class Bulk:
    paths: list[Path]
    reading: Reading
    held: set[str] = field(default_factory=set)  # the keys of the dev set, if it was split off
    count: int = 0  # of the examples, those included

    @classmethod
    def of(cls, data: Data, reading: Reading) -> Self | None:
        """None unless `data` is large files with a pair of texts on each line."""
        items = [data] if isinstance(data, str | os.PathLike) else data
        if not (isinstance(items, list | tuple) and len(items) <= 2 and reading.shape == "pairs"):
            return None
        paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
        if len(paths) < len(items) or not all(map(os.path.isfile, paths)):
            return None
        if any(suffix_of(path) in WHOLE or "-ubyte" in path.name for path in paths):
            return None
        if sum(len(read_bytes(path, LARGE)) for path in paths) < LARGE:
            return None
        if read_shaped(paths, reading.encoding, reading.shape):
            return None
        opening = next(cls(paths, reading)._corpora())
        return cls(paths, reading) if (*opening.kinds, opening.shape) == ("text", "text", "pairs") else None

    def _corpora(self) -> Iterator[Corpus]:
        """The first piece settles the header and the columns."""
        reading = self.reading
        for first, rows in _runs(stream_aligned(self.paths, reading.encoding)):
            if len(self.paths) == 2:
                corpus = from_aligned(self.paths, rows, reading, first)
            elif first == 1 or any(line.strip() for (line,) in rows):
                corpus = from_table(parse_table(self.paths[0], [line for (line,) in rows], first=first), reading)
            else:
                continue
            yield corpus
            if first == 1:
                reading = replace(reading, header=False, plain=True)
                if columns := corpus.columns:  # a JSON object's keys may come in any order
                    named = columns.names and suffix_of(self.paths[0]) in (".jsonl", ".ndjson")
                    labels = columns.names if named and columns.names else range(1, columns.width + 1)
                    reading = replace(
                        reading, sources=[labels[i] for i in columns.sources], target=labels[columns.target]
                    )

    def sample(self) -> Corpus:
        """Evenly spread examples, after a check of all."""
        kept: list[Example] = []
        opening, stride, skipped, self.count = None, 1, array("q"), 0
        for corpus in self._corpora():
            opening, examples = opening or corpus, corpus.examples
            kept += examples[-self.count % stride :: stride]
            skipped.extend(row.line for row in corpus.rows if not row.complete)
            self.count += len(examples)
            if len(kept) > 2 * SAMPLE:
                kept, stride = kept[::2], 2 * stride
        assert opening is not None
        return checked(replace(opening, rows=kept or opening.rows), skipped)

    def pieces(self) -> Iterator[list[Example]]:
        """All the training examples."""
        for corpus in self._corpora():
            if examples := [e for e in corpus.examples if not (self.held and e.key in self.held)]:
                yield examples

    def checksum(self) -> str:
        """Of the files' content."""
        running = hashlib.sha256()
        for path in self.paths:
            with path.open("rb") as file:
                running.update(hashlib.file_digest(file, "sha256").digest())
        return running.hexdigest()[:16]
