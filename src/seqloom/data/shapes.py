"""Data that is not pairs on its face, each read into a table of pairs: stories, treebanks, dialogues, plain text."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from seqloom.data.formats import READERS
from seqloom.data.lines import read_lines, stream_file, suffix_of
from seqloom.data.tables import TURN_NAMES, Row, Table, clean
from seqloom.errors import SeqloomError

TABLE_SUFFIXES = (".tsv", ".csv", ".jsonl", ".ndjson", ".json", *READERS)
LONGEST_PASSAGE = 1000  # characters
STORY = re.compile(r"\s*1 [^\t\n]+\n(\d+ [^\t\n]+\n)*\d+ [^\t\n]+\?\s*\t")


def read_shaped(paths: list[Path], encoding: str | None, shape: str) -> Table | None:
    """None if the files are none of these forms. `shape` is what the recipe learns from."""
    if all(suffix_of(path) == ".conllu" for path in paths):
        rows = [row for path in paths for row in _sentences(path, encoding)]
        return _table(paths, rows, ["text", "upos", "xpos"], "tags")
    if shape == "text" and all(suffix_of(path) not in TABLE_SUFFIXES for path in paths):
        lines = (each for path in paths for each in enumerate(read_lines(path, encoding), 1))
        return _table(
            paths, [Row(n, [passage]) for n, line in lines for passage in _passages(clean(line))], ["text"], shape
        )
    if all(_is_story(path, encoding) for path in paths):
        asked, groups = zip(*(pair for path in paths for pair in _questions(path, encoding)), strict=True)
        return _table(paths, list(asked), ["context", "question", "answer"], "questions", list(groups))
    return None


def _table(paths: list[Path], rows: list[Row], names: list[str], shape: str, groups: list[str] | None = None) -> Table:
    name = str(paths[0]) + f" and {len(paths) - 1} more" * (len(paths) > 1)
    if not rows:
        raise SeqloomError(f"{name} is empty. It needs at least one example.")
    return Table(name, rows, names, shape=shape, groups=groups)


def _passages(line: str) -> list[str]:
    return (
        textwrap.wrap(line, LONGEST_PASSAGE, expand_tabs=False, replace_whitespace=False)
        if len(line) > LONGEST_PASSAGE
        else [line] * bool(line)
    )


def _sentences(path: Path, encoding: str | None) -> Iterator[Row]:
    """CoNLL-U. Multiword tokens (1-2) and empty nodes (8.1) have no tag of their own."""
    words: list[list[str]] = []
    first = 0
    for number, line in enumerate([*read_lines(path, encoding), ""], 1):
        cells = line.split("\t")
        if line.lstrip().startswith("#") or re.fullmatch(r"\d+[-.]\d+", cells[0]):
            continue
        if words and (not line.strip() or cells[0] == "1"):
            yield Row(first, [" ".join(column) for column in zip(*words, strict=True)])
            words = []
        if line.strip():
            if len(cells) < 5 or not cells[0].isdecimal() or not all(cells[1:5]):
                raise SeqloomError(
                    f"{path}, line {number}: not CoNLL-U. A word's line has its number, form, lemma and two tags, "
                    "with tabs between them."
                )
            first = first if words else number
            words.append([cells[column].replace(" ", "\xa0") for column in (1, 3, 4)])


def _is_story(path: Path, encoding: str | None) -> bool:
    if suffix_of(path) != ".txt" or not path.is_file():
        return False
    opening = "\n".join(line for line in islice(stream_file(path, encoding), 2000) if line.strip())
    return bool(STORY.match(opening))


def _questions(path: Path, encoding: str | None) -> Iterator[tuple[Row, str]]:
    """bAbI: numbered facts, and questions with their answers. The numbers start again for each story."""
    facts: list[str] = []
    story = ""
    for number, line in enumerate(read_lines(path, encoding), 1):
        count, _, rest = line.strip().partition(" ")
        if line.strip() and not count.isdecimal():
            raise SeqloomError(f"{path}, line {number}: a line of a bAbI story starts with its number. Mend it.")
        if count == "1":
            facts, story = [], f"{path.name} {number}"
        text, tab, answer = rest.partition("\t")
        if tab:
            yield Row(number, ["\n".join(facts), clean(text), clean(answer.partition("\t")[0])]), story
        elif text:
            facts.append(clean(text))


def as_dialogues(table: Table) -> Table:
    """If a column lists turns: a row for each reply, with the turns before it on a line each."""
    names = [name.lower() for name in table.names or []]
    column = next((names.index(name) for name in TURN_NAMES if name in names), None)
    if column is None or not any(isinstance(row.cells[column], list) for row in table.rows):
        return table
    rows = []
    for line, cells in table.rows:
        listed: list[Any] = cells[column] if isinstance(cells[column], list) else [cells[column]]  # type: ignore[assignment]
        texts = [turn.get("content", turn.get("text")) if isinstance(turn, Mapping) else turn for turn in listed]
        if not all(isinstance(text, str) for text in texts):
            raise SeqloomError(f"{table.name}, line {line}: a turn must be text, or an object with `content`. Mend it.")
        turns = [" ".join(text.splitlines()).strip() for text in texts if text.strip()]
        rows += [Row(line, ["\n".join(turns[:n]), turns[n]]) for n in range(1, len(turns))] or [Row(line, ["", ""])]
    return Table(table.name, rows, ["history", "reply"], shape="turns", groups=[str(row.line) for row in rows])
