"""Telling whether a table's first row names its columns."""

import re
from collections.abc import Collection
from itertools import islice

from seqloom.codecs.media.items import kind_of
from seqloom.data.tables import Row, Table
from seqloom.errors import SeqloomError

USUAL_NAMES = frozenset(
    re.findall(
        r"\w+",
        """path file image audio video caption transcript speaker
        source src input target tgt trg output reference references text label id sentence translation word
        words pronunciation phonemes phones graphemes ipa spelling lemma form tags features question answer prompt
        response completion summary article original english german french spanish chinese japanese korean italian
        russian portuguese dutch deutsch""",
    )
)
LANGUAGE_CODES = frozenset(re.findall(r"\w+", "en de fr es zh ja ko it ru pt nl ar hi cs pl tr sv fi eng deu fra spa"))
TITLE_ROWS = 4  # the most rows of several cells that are looked past for a header
NAME = re.compile(r"[^\W\d][\w\-()]*(?:[ .][\w\-()]+){0,2}")


def _usual(cell: str) -> bool:
    words = re.findall(r"[^\W\d_]+", cell.lower())
    return bool(words and NAME.fullmatch(cell)) and all(word in USUAL_NAMES | LANGUAGE_CODES for word in words)


def _stands_out(cell: str, others: list[str]) -> bool:
    """Whether a cell that could be a name is unlike the rest of its column."""
    others = [other for other in others if other]
    if not cell or len(others) < 5:
        return False
    if sum(bool(NAME.fullmatch(other)) and (" " in cell or " " not in other) for other in others) < 0.01 * len(others):
        return True
    alphabet = set().union(*others)
    return len(others) >= 30 and sum(character not in alphabet for character in cell) > len(cell) / 3


def _plainly_names(row: Row, known: Collection[str]) -> bool:
    cells = {str(cell).lower() for cell in row.cells}
    return len(cells.intersection(known)) >= max(1, min(2, len(known))) or sum(map(_usual, cells)) >= 2


def _names_media(table: Table, row: Row) -> bool:
    """Whether the row has a name where the others have a path or strokes."""
    cells = [str(cell) for cell in row.cells]
    above = [cell for cell, kind in zip(cells, table.kinds(), strict=True) if kind != "text"]
    named = all(not cell or NAME.fullmatch(cell) for cell in cells)
    return bool(above) and named and all(kind_of(cell) == "text" and not re.search(r"[\d.]", cell) for cell in above)


def _may_be_names(table: Table, first: Row) -> bool:
    cells = [str(cell) for cell in first.cells]
    if not all(not cell or NAME.fullmatch(cell) for cell in cells):
        return False
    rows = list(islice(table.filled(), 1, None, len(table.rows) // 2000 + 1))
    return any(_stands_out(cell, [str(row.cells[i]) for row in rows]) for i, cell in enumerate(cells))


def _find_header(table: Table, header: bool | None, known: Collection[str], unsure: bool) -> Row | None:
    top = list(islice(table.filled(), TITLE_ROWS + 1))
    if not top:
        return None
    named = next((row for row in top if _plainly_names(row, known) or _names_media(table, row)), None)
    if header or named is top[0]:
        return named or top[0]
    if unsure and (named or _may_be_names(table, top[0])):
        line, cells = named or top[0]
        raise SeqloomError(
            f"{table.name}, line {line}: cannot tell whether {cells} names the columns or is an example. "
            "Add --header or --no-header."
        )
    return None


def take_header(table: Table, header: bool | None, known: Collection[str] = (), unsure: bool = True) -> Row | None:
    """Move the header, if there is one, from the table's rows to its names, and return it. A title above it goes.

    `header` settles the question. `known` are names that columns are expected to have, in lower case.
    """
    if not table.delimited or header is False or not (first := _find_header(table, header, known, unsure)):
        return None
    table.names = [str(cell) for cell in first.cells]
    table.rows = [row for row in table.rows if row.line > first.line]
    if not table.rows:
        raise SeqloomError(f"{table.name} has a header on line {first.line} and no examples below it. Add some.")
    return first
