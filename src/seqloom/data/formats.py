"""Tables that are not lines of text: spreadsheets, Parquet, translation memories, and whole JSON documents."""

import io
import json
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.parsers import expat

from seqloom.codecs.media.items import LARGEST_FILE
from seqloom.data.lines import read_bytes
from seqloom.data.tables import Row, Table, clean, squared, table_from_records
from seqloom.errors import SeqloomError, require

NATIVE_CODE = ("bpt", "ept", "it", "ph", "ut")  # TMX elements that hold a document's formatting, not its text
MOST_CELLS = 20_000_000


def _refuse_size(path: Path, size: int, most: int = LARGEST_FILE, limit: str = "1 GiB") -> None:
    if size > most:
        raise SeqloomError(f"{path} holds over {limit}, the limit for its format. Save it as TSV or JSON Lines.")


def _content(path: Path) -> bytes:
    _refuse_size(path, len(content := read_bytes(path, LARGEST_FILE)))
    return content


def _converted(cell: Any) -> bool:
    """Whether a cell's value may differ from what was typed, or from what the sheet shows."""
    if type(cell.value) is int:
        return cell.number_format not in ("General", "0", "@")
    return cell.data_type == "e" or not isinstance(cell.value, str | None)


def _spreadsheet(path: Path, alone: bool) -> Table:
    """The first visible sheet that has anything."""
    openpyxl, file = require("openpyxl", "Reading a spreadsheet", extra="tables"), io.BytesIO(_content(path))
    unescape, rows, typed, count = require("openpyxl.utils.escape", "").unescape, [], [], 0
    try:
        _refuse_size(path, sum(member.file_size for member in zipfile.ZipFile(file).filelist))
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            for sheet in sheets:
                sheet.reset_dimensions()
                for line, row in enumerate(sheet.iter_rows(), 1):
                    _refuse_size(path, count := count + len(row) + 1, MOST_CELLS, f"{MOST_CELLS:,} cells")
                    typed += [line] * any(map(_converted, row))
                    cells = ["" if cell.value is None else clean(unescape(str(cell.value))) for cell in row]
                    rows += [Row(line, [*cells])] * any(cells)
                if rows:
                    break
    except SeqloomError:
        raise
    except Exception as error:  # it passes on whatever its parsers raise
        raise SeqloomError(f"{path} is cut off, or is not an xlsx file ({error}). Save it again as one.") from None
    if not rows:
        raise SeqloomError(f"{path} is empty. It needs a source and its target in each row.")
    left = min(next(n for n, cell in enumerate(row.cells) if cell) for row in rows)
    others = ", ".join(repr(each.title) for each in sheets)
    unread = f"read only the sheet {sheet.title!r}, not {others}."
    try:
        rows = squared(str(path), [Row(line, cells[left:]) for line, cells in rows], "Remove the stray cell.", alone)
    except SeqloomError as error:
        if others:
            raise SeqloomError(f"{path}: {unread} If that is the wrong one, move it to the end.\n{error}") from None
        raise
    table = Table(str(path), rows, delimited=True, folder=path.parent)
    if others:
        table.warnings.append(f"{path}: {unread}")
    if typed:
        table.warnings.append(
            f"{path}: {len(typed):,} rows, from line {typed[0]} on, have dates, formatted numbers, truth values or "
            "errors, which may not read as they were typed. Format those cells as text, and type them again."
        )
    return table


def _parquet(path: Path, alone: bool) -> Table:
    arrow, parquet = (require(name, "Reading Parquet", "pyarrow", "tables") for name in ("pyarrow", "pyarrow.parquet"))
    try:
        file = parquet.ParquetFile(arrow.BufferReader(_content(path)))
        facts = file.metadata
        _refuse_size(path, facts.num_rows * facts.num_columns, MOST_CELLS, f"{MOST_CELLS:,} cells")
        _refuse_size(path, sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups)))
        records = file.read([name for name in file.schema_arrow.names if not name.startswith("__index_level_")])
        return replace(table_from_records(str(path), enumerate(records.to_pylist(), 1), alone), folder=path.parent)
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise SeqloomError(f"{path} is cut off, or is not a Parquet file ({error}). Copy it again.") from None


def _translation_memory(path: Path, alone: bool) -> Table:
    """TMX. The columns are named by their languages, with the header's source language first."""
    parser, inside, first = expat.ParserCreate(), [""], ""
    units: list[tuple[int, dict[str, list[str]]]] = []
    text: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal first, text
        if tag == "header":
            first = attributes.get("srclang", "").lower()
        elif tag == "tu":
            units.append((parser.CurrentLineNumber, {}))
        elif tag == "tuv" and units:  # of several in one language, the first counts
            text = []
            units[-1][1].setdefault((attributes.get("xml:lang") or attributes.get("lang", "")).lower(), text)
        inside.append("text" if tag == "seg" or (inside[-1] and tag not in NATIVE_CODE) else "")

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares entities, which TMX does not allow")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: inside.pop()
    parser.CharacterDataHandler = lambda characters: text.extend([characters] * bool(inside[-1]))
    parser.EntityDeclHandler, content = refuse_entity, _content(path)
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        cause = str(error).partition(": line")[0]
        raise SeqloomError(
            f"{path}, line {parser.CurrentLineNumber}: not valid TMX ({cause}). Export it again."
        ) from None
    records = (
        (line, {name: "".join(unit[name]) for name in sorted(unit, key=lambda name: name[:2] != first[:2])})
        for line, unit in units
    )
    return table_from_records(str(path), records, alone)


def _older_spreadsheet(path: Path, alone: bool) -> Table:
    raise SeqloomError(f"{path} is a spreadsheet in a form that seqloom does not read. Save it as .xlsx or .csv.")


READERS: dict[str, Callable[[Path, bool], Table]] = {
    ".xlsx": _spreadsheet,
    ".parquet": _parquet,
    ".tmx": _translation_memory,
    **dict.fromkeys((".xls", ".ods"), _older_spreadsheet),
}


def json_document(path: Path, encoding: str | None) -> Any:
    """None if it may be JSON Lines, whose reader names the line of any fault. Numbers stay text."""
    content = _content(path)
    try:
        return json.loads(
            content.decode(encoding) if encoding else content, parse_int=str, parse_float=str, parse_constant=str
        )
    except json.JSONDecodeError as error:
        if error.doc.lstrip().partition("\n")[0].strip() in ("[", "{"):
            raise SeqloomError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend it.") from None
    except (ValueError, LookupError, RecursionError):
        pass
    return None


def listed_records(path: Path, whole: Any, alone: bool) -> Table | None:
    """A list of rows, perhaps as an object's only such list. Its entries are numbered as if they were lines."""
    candidates = (
        whole.values() if isinstance(whole, dict) and not {"messages", "conversation"} & whole.keys() else [whole]
    )
    lists = [each for each in candidates if isinstance(each, list) and each and isinstance(each[0], dict | list)]
    if len(lists) != 1:
        return None
    return replace(table_from_records(str(path), enumerate(lists[0], 1), alone), folder=path.parent)
