"""TSV, CSV, JSON Lines and Python rows, all read into one kind of table. Every cell stays text."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from seqloom.codecs.media.items import Item, column_kind
from seqloom.data.lines import GARBLED, suffix_of
from seqloom.errors import SeqloomError

Cell = str | list[Any]  # only JSON and Python rows have lists
TURN_NAMES = ("turns", "dialogue", "dialog", "conversation", "utterances", "messages")
ALONE = "To learn from text alone, use --recipe language-model."
QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')


class Row(NamedTuple):
    line: int
    cells: list[Cell]


@dataclass
class Table:
    name: str
    rows: list[Row]  # all of the same width
    names: list[str] | None = None
    delimited: bool = False  # then the first row may be a header
    folder: Path | None = None  # that the paths in it are relative to
    shape: str = "pairs"  # as in `Corpus`
    groups: list[str] | None = None  # for each row, the story or dialogue that it is from
    warnings: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    def filled(self) -> Iterator[Row]:
        """The rows with enough in them to be an example."""
        return (row for row in self.rows if sum(map(bool, row.cells)) > (self.width > 1))

    def kinds(self) -> list[str]:
        """Each column's: "text", "image", "video", "audio" or "strokes"."""
        return _kinds(self.rows, self.width)

    def label(self, column: int) -> str:
        return f"{column + 1} ({self.names[column]})" if self.names and self.names[column] else str(column + 1)


def _kinds(rows: list[Row], width: int) -> list[str]:
    some = [row.cells for row in rows[:: len(rows) // 200 + 1] if len(row.cells) >= width]
    return [column_kind([row[i] if isinstance(row[i], str) else "[list]" for row in some]) for i in range(width)]  # type: ignore[misc]


def clean(text: str) -> str:
    """Without the plain spaces around it. Text of nothing but white space is empty."""
    return "" if text.isspace() else text.strip(" \t\r\n")


def parse_table(path: Path, lines: list[str], alone: bool = False, first: int = 1) -> Table:
    """From a file's `lines`, numbered from `first`. A single column of text is refused, unless it is wanted `alone`."""
    name, suffix = str(path), suffix_of(path)
    if not any(line.strip() for line in lines):
        raise SeqloomError(f"{name} is empty. It needs one example a line: a source, a tab, and its target.")
    if suffix in (".jsonl", ".ndjson", ".json"):
        return replace(table_from_records(name, _json_records(name, lines, first), alone), folder=path.parent)
    if suffix == ".csv":
        delimiter = max(",;\t", key=lambda mark: _regularity(lines, mark))
        rows = list(_csv_rows(name, lines, delimiter))
        remedy = f"Put double quotes around a cell that contains {delimiter!r}."
    else:
        rows = _unquoted([Row(number, [*map(clean, line.split("\t"))]) for number, line in enumerate(lines, first)])
        remedy = "A cell of a TSV file cannot contain a tab: remove it, or use CSV or JSON Lines."
    return Table(name, squared(name, rows, remedy, alone), delimited=True, folder=path.parent)


def _unquoted(rows: list[Row]) -> list[Row]:
    """In TSV a quote mark is text, unless the whole file shows that a spreadsheet or R put them there.

    That is so if quote marks only ever wrap whole cells, and either wrap all or are doubled inside some.
    """
    texts = [str(cell) for row in rows for cell in row.cells if cell]
    marked = [text for text in texts if '"' in text]
    if not marked or not all(map(QUOTED.fullmatch, marked)):
        return rows
    if not (len(marked) == len(texts) > 2 or any('""' in text[1:-1] for text in marked)):
        return rows
    return [
        Row(line, [clean(str(cell)[1:-1].replace('""', '"')) if '"' in cell else cell for cell in cells])
        for line, cells in rows
    ]


def _regularity(lines: list[str], delimiter: str) -> int:
    """How many of the first rows have the usual number of cells, and more than one, under this delimiter."""
    try:
        rows = list(islice(csv.reader(lines, delimiter=delimiter), 200))
    except csv.Error:
        return 0
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _csv_rows(name: str, lines: list[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if not (line == 1 and lines[0].strip('"').lower() == f"sep={delimiter}"):  # Excel's note to itself
                yield Row(line, [*map(clean, cells)])
            line = reader.line_num + 1
    except csv.Error as error:
        raise SeqloomError(
            f"{name}, line {line}: not valid CSV ({error}). A cell that opens with a quote mark must close "
            'with one, and a quote mark inside it is written twice ("").'
        ) from None


def squared(name: str, rows: list[Row], remedy: str, alone: bool) -> list[Row]:
    """The rows at the table's usual width. Missing cells are empty; surplus text is refused."""
    widths = Counter(len(row.cells) for row in rows if any(row.cells))
    single = widths.pop(1, 0)
    if single and not widths and (alone or _kinds(rows, 1) != ["text"]):
        return [Row(line, cells[:1] or [""]) for line, cells in rows]  # to learn to generate freely
    if widths.total() < max(single, 1):
        line = next((row.line for row in rows if len(row.cells) == 1 and row.cells[0]), 1)
        raise SeqloomError(
            f"{name}, line {line}: only one column, as on most lines. Put a tab between source and target, "
            f"end the name in .csv or .jsonl if it is one of those, or give a second, line-aligned file. {ALONE}"
        )
    usual = widths.most_common(1)[0][0]
    for line, cells in rows:
        if any(cells[usual:]):
            raise SeqloomError(f"{name}, line {line}: {len(cells)} cells where most rows have {usual}. {remedy}")
        cells.extend([""] * (usual - len(cells)))
    width = max([2, *(i + 1 for i in range(usual) if any(row.cells[i] for row in rows))])
    return [Row(line, cells[:width]) for line, cells in rows]


def _json_records(name: str, lines: list[str], first: int) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, first):
        try:
            yield number, json.loads(line, parse_int=str, parse_float=str, parse_constant=str) if line.strip() else {}
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise SeqloomError(
                f"{name}, line {number}: not valid JSON ({cause}). JSON Lines has one whole object on each line."
            ) from None


def nested_numbers(value: Any) -> str | None:
    """Strokes or boxes as compact JSON text, which is how a cell of any other table holds them."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if not (
        isinstance(value, list | tuple) and value and (isinstance(value[0], list | tuple) or hasattr(value[0], "ndim"))
    ):
        return None
    text = json.dumps(value, separators=(",", ":"), default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    return text.replace('"', "") if re.match(r'[\[\],]+"?-?\d', text) else None  # JSON's numbers were read as text


def _cell(value: Any) -> Cell:
    if isinstance(value, str):
        return value if isinstance(value, Item) else clean(value)
    if text := nested_numbers(value):
        return text
    if isinstance(value, list | tuple):
        return [clean(item) if isinstance(item, str) else item for item in value]
    if isinstance(value, Mapping | bytes):
        return [value]
    missing = value is None or value != value  # NaN is how pandas marks an empty cell
    return "" if missing else str(value).lower() if isinstance(value, bool) else clean(str(value))


def _fields(record: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """An object's values by name, one level of nesting included: {"a": {"b": 1}} has the column a.b."""
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield str(key), value


def table_from_records(name: str, records: Iterable[tuple[int, Any]], alone: bool = False) -> Table:
    """A table from numbered dictionaries, or from numbered sequences such as pairs."""
    names: dict[str, int] = {}
    rows, positional = [], False
    for line, record in records:
        if isinstance(record, Mapping) and not (positional and record):
            values = {names.setdefault(key, len(names)): value for key, value in _fields(record)}
            cells = [_cell(values.get(column)) for column in range(len(names))]
        elif isinstance(record, list | tuple) and not names and all(isinstance(c, str) for c in map(_cell, record)):
            cells, positional = [*map(_cell, record)], True
        else:
            raise SeqloomError(
                f"{name}, line {line}: {record!r:.60} is not a row like the others. Make every row a pair of "
                'texts, or every row an object such as {"source": "...", "target": "..."}.'
            )
        texts = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
        if any(isinstance(text, str) and GARBLED.search(text) for text in texts):
            raise SeqloomError(f"{name}, line {line}: contains NUL or half of a surrogate pair. Remove it.")
        rows.append(Row(line, cells))
    if not any(row.cells for row in rows):
        raise SeqloomError(f"{name} is empty. It needs at least one source with its target.")
    if positional:
        return Table(name, squared(name, rows, "Give every row the same number.", alone))
    if len(names) < 2 and not (alone or next(iter(names)).lower() in TURN_NAMES) and _kinds(rows, 1) == ["text"]:
        raise SeqloomError(f"{name} has only the column {next(iter(names))!r}. It needs a source and a target. {ALONE}")
    return Table(name, [Row(line, cells + [""] * (len(names) - len(cells))) for line, cells in rows], list(names))
