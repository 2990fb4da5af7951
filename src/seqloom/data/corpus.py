"""Examples, from whatever a user passed as data."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from seqloom.codecs.media.items import Item, column_kind, name_kinds
from seqloom.data.collections import read_collection
from seqloom.data.columns import (
    NO_SOURCE,
    REFERENCE_NAMES,
    Columns,
    box_column,
    choose_columns,
    reference_column,
    text_column,
)
from seqloom.data.formats import READERS
from seqloom.data.header import take_header
from seqloom.data.lines import read_lines, stream_aligned, suffix_of
from seqloom.data.shapes import as_dialogues, read_shaped
from seqloom.data.tables import Cell, Row, Table, clean, parse_table, table_from_records
from seqloom.errors import SeqloomError

Data = str | os.PathLike[str] | Iterable[Any]  # one table, a pair of line-aligned files, or rows in memory

# The replacement character, and what UTF-8 turns into when it is read as Windows-1252 or as GBK.
MANGLED = re.compile("\ufffd|锟斤拷|锘|â€|ï»¿|[ÂÃÐÑ][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ•˜™š›œžŸ]")


class Example(NamedTuple):
    source: tuple[str, ...]
    targets: tuple[str, ...]  # the first is the row's own; any others are further references
    line: int
    group: str = ""  # the story or dialogue that it is from, which a split keeps together

    @property
    def complete(self) -> bool:
        return bool(self.targets) and (any(self.source) or not self.source)

    @property
    def key(self) -> str:
        """Equal for examples with the same source. Each picture, recording or trace to be written stands alone, and
        so does a text without a source.
        """
        cells = self.targets if not self.source or (self.targets and isinstance(self.targets[0], Item)) else self.source
        return unicodedata.normalize("NFC", "\0".join(cells))


@dataclass(frozen=True)
class Reading:
    """How to read a table."""

    sources: Sequence[str | int] = ()
    target: str | int | None = None
    header: bool | None = None
    encoding: str | None = None
    like: Columns | None = None  # the choice for a related table, followed where nothing else is asked
    writes: str | None = None  # the kind of target that the model is for, if that is known
    plain: bool = False  # whether cells are text even if they look like paths or strokes
    regions: bool = False  # whether the model uses a column of boxes
    unsure: bool = True  # whether a first row that only might be names is a reason to stop and ask
    shape: str = "pairs"  # that the model learns from, as in `Corpus`


@dataclass
class Corpus:
    name: str
    rows: list[Example]  # one for each row, complete or not
    columns: Columns | None = None  # None for line-aligned files
    notes: list[str] = field(default_factory=list)  # how it was read
    warnings: list[str] = field(default_factory=list)  # what was left out
    kinds: tuple[str, str] = ("text", "text")  # of the source, which may be "nothing", and the target
    shape: str = "pairs"  # or "text", "turns", "questions" or "tags", where the data says so

    @property
    def examples(self) -> list[Example]:
        return [row for row in self.rows if row.complete]


def list_lines(lines: Sequence[int]) -> str:
    more = f" and {len(lines) - 20:,} more" if len(lines) > 20 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:20]))}{more}"


def read_corpus(data: Data, reading: Reading) -> Corpus:
    items: list[Any] = [data] if isinstance(data, str | os.PathLike) else list(data)
    alone = reading.shape == "text" or [*reading.sources] == [NO_SOURCE]
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        if reading.shape == "turns":
            items = [{"turns": item} if isinstance(item, list) else item for item in items]  # a tuple is a pair
        corpus = from_table(table_from_records("the data", enumerate(items, 1), alone), reading)
    elif table := read_collection(paths := [Path(item) for item in items], reading.encoding, alone) or read_shaped(
        paths, reading.encoding, reading.shape
    ):
        corpus = from_table(table, reading)
    elif len(items) == 1 and (reader := READERS.get(suffix_of(paths[0]))):
        corpus = from_table(reader(paths[0], alone), reading)
    elif len(items) == 1:
        corpus = from_table(parse_table(paths[0], read_lines(paths[0], reading.encoding), alone), reading)
    elif len(items) == 2:
        corpus = from_aligned(paths, stream_aligned(paths, reading.encoding), reading)
    else:
        raise SeqloomError(f"Got {len(items)} files. Give one table, or two line-aligned files: sources, targets.")
    return checked(corpus, [row.line for row in corpus.rows if not row.complete])


def checked(corpus: Corpus, skipped: Sequence[int]) -> Corpus:
    """Refuse a corpus without examples, and warn of the `skipped` lines."""
    if not corpus.examples:
        side = "target" if any(any(row.source) for row in corpus.rows) else "source"
        raise SeqloomError(
            f"{corpus.name}: no line has both a source and a target; the {side} is empty. "
            "Check the data, and --source and --target."
        )
    rows = [row for row in corpus.rows if MANGLED.search("\n".join(row.source + row.targets))]
    if rows:
        sample = next(text for text in rows[0].source + rows[0].targets if MANGLED.search(text))
        corpus.warnings.append(
            f"{corpus.name}, {list_lines([row.line for row in rows])}: {sample!r:.60} looks garbled, as if it had "
            "been read in the wrong encoding. Check --encoding, and how the file was saved."
        )
    if skipped:
        corpus.warnings.append(f"{corpus.name}: skipped {list_lines(skipped)}, where source or target is empty.")
    return corpus


def check_shape(corpus: Corpus, sources: int, kinds: tuple[str, str]) -> None:
    """Refuse data with another number of `sources` or other `kinds` than a model takes."""
    if corpus.kinds != kinds:
        found, wanted = (" to ".join(name_kinds([kind]) for kind in each) for each in (corpus.kinds, kinds))
        raise SeqloomError(
            f"{corpus.name} goes from {found}, but the model goes from {wanted}. Check --source and --target."
        )
    if (count := len(corpus.rows[0].source)) != sources:
        raise SeqloomError(
            f"{corpus.name}: read {count} source column(s), but the model takes {sources}. "
            "Give a table, and name each with --source."
        )


def from_aligned(paths: list[Path], lines: Iterable[tuple[str, ...]], reading: Reading, first: int = 1) -> Corpus:
    if reading.sources or reading.target is not None:
        raise SeqloomError("--source and --target choose columns of one table. With two files, leave them out.")
    pairs = ((clean(source), clean(target)) for source, target in lines)
    rows = [Example((source,), (target,) if target else (), line) for line, (source, target) in enumerate(pairs, first)]
    corpus = Corpus(f"{paths[0]} and {paths[1]}", rows[bool(reading.header) :])
    corpus.notes.append(f"Sources are the lines of {paths[0]}, and targets those of {paths[1]}.")
    return corpus if reading.plain else _with_media(corpus, paths[0].parent, paths[1].parent)


def _with_media(
    corpus: Corpus, source_folder: Path | None, target_folder: Path | None, boxes: Sequence[str] = ()
) -> Corpus:
    """The corpus with the kinds of its sides, and with items in place of the cells that stand for media."""
    rows = corpus.rows
    sources = [column_kind(column) for column in zip(*(row.source for row in rows), strict=True)]
    if len(sources) > 1 and set(sources) != {"text"}:
        raise SeqloomError(f"{corpus.name}: a source of media must be the only source. Give --source once.")
    corpus.kinds = [*sources, "nothing"][0], column_kind([row.targets[0] for row in rows if row.targets])

    def item(cell: str, folder: Path | None, regions: str = "") -> Item:
        return cell if isinstance(cell, Item) else Item.of(cell, folder, boxes=regions)

    for index, row in enumerate(rows):
        if corpus.kinds[0] not in ("text", "nothing"):
            row = row._replace(source=(item(row.source[0], source_folder, boxes[index] if boxes else ""),))
        if corpus.kinds[1] != "text":
            row = row._replace(targets=tuple(item(target, target_folder) for target in row.targets))
        rows[index] = row
    return corpus


def from_table(table: Table, reading: Reading) -> Corpus:
    asked = [str(column) for column in (*reading.sources, reading.target) if column is not None]
    known = [name for name in asked if not name.isdecimal()] or (reading.like and reading.like.names) or []
    header = take_header(table, reading.header, {name.lower() for name in known if name}, reading.unsure)
    if reading.shape == "text" and [*reading.sources] in ([], [NO_SOURCE]):
        columns = text_column(table, reading.target, reading.like)
    else:
        table = as_dialogues(table)
        columns = choose_columns(table, reading.sources, reading.target, reading.like, reading.writes, reading.plain)
        if len(columns.sources) == 2 and table.names and table.names[columns.sources[1]].lower() == "question":
            table.shape = "questions"
    references = reference_column(table, columns)
    regions = box_column(table) if reading.regions else None

    def texts(row: Row, column: int, several: bool) -> list[str]:
        cell: Cell = row.cells[column]
        if isinstance(cell, str):
            return [cell]
        if several and all(isinstance(item, str) for item in cell):
            return cell
        raise SeqloomError(
            f"{table.name}, line {row.line}: column {table.label(column)} holds {cell!r:.50}, not text. Join it "
            "into one string, or if it lists alternative targets, name the column 'references'."
        )

    listed = bool(table.names and table.names[columns.target].lower() in REFERENCE_NAMES)
    rows = []
    for row, group in zip(table.rows, table.groups or repeat(""), strict=False):
        targets = texts(row, columns.target, listed)
        if references is not None and isinstance(row.cells[references], list):
            targets = targets + texts(row, references, True)
        source = tuple(texts(row, column, False)[0] for column in columns.sources)
        rows.append(Example(source, tuple(dict.fromkeys(filter(None, targets))), row.line, group))

    read = f"source is column {' and '.join(map(table.label, columns.sources))}" if columns.sources else "no source"
    note = f"{table.name}: {read}"
    note += f", target is column {table.label(columns.target)}"
    used = (*columns.sources, columns.target, references if not table.delimited else None, regions)
    if unused := [table.label(column) for column in range(table.width) if column not in used]:
        note += f"; unused: column {', '.join(unused)}"
    if table.delimited:
        note += f"; line {header.line} is the header" if header else "; no header"
    corpus = Corpus(table.name, rows, columns, [note + "."], [*table.warnings], shape=table.shape)
    corpus.kinds = "text" if columns.sources else "nothing", "text"
    boxes = [] if regions is None else [str(row.cells[regions] or "") for row in table.rows]
    return corpus if reading.plain else _with_media(corpus, table.folder, table.folder, boxes)


def merge_references(examples: Iterable[Example]) -> list[Example]:
    """One example for each source, with all its targets as references.

    A pair that stands n times still counts n times, as it would for any scorer that reads the raw files.
    """
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.key, []).append(example)
    merged = []
    for group in groups.values():
        counts = Counter(target for example in group for target in example.targets)
        merged += [example._replace(targets=tuple(counts)) for example in group[: max(counts.values())]]
    return sorted(merged, key=lambda example: example.line)
