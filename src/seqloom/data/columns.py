"""Choosing which columns of a table are the source and which is the target."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mean

from seqloom.data.tables import Table
from seqloom.errors import SeqloomError

REFERENCE_NAMES = ("references", "refs", "targets", "captions", "translations", "answers")
PLAIN_NAMES = [
    (("source", "src", "input"), ("target", "tgt", "trg", "output", *REFERENCE_NAMES)),
    (("text",), ("label", "upos")),
    (("question", "prompt"), ("answer", "answers", "response", "completion")),
]
TEXT_BESIDE_MEDIA = (*REFERENCE_NAMES, "caption", "text", "transcript", "transcription", "sentence", "label", "word")
BOX_NAMES = ("boxes", "regions", "bboxes")
NO_SOURCE = "none"
IDENTIFIER = re.compile(r"[A-Za-z_\-]{0,12}\d[\d\-]*")


@dataclass(frozen=True)
class Columns:
    """A choice of columns, counted from 0. A model keeps it, to read other files of the same shape."""

    sources: list[int]
    target: int
    width: int
    names: list[str] | None = None  # of all the columns
    asked: bool = False  # whether the user made the choice


def _lowered(table: Table) -> list[str]:
    return [name.lower() for name in table.names or []]


def _find(table: Table, column: str | int) -> int:
    text = str(column).strip()
    for names, wanted in ((table.names or [], text), (_lowered(table), text.lower())):
        if names.count(wanted) == 1:
            return names.index(wanted)
    if text.isdecimal() and 1 <= int(text) <= table.width:
        return int(text) - 1
    known = ", ".join(map(table.label, range(table.width)))
    cause = "more than one column" if text.lower() in _lowered(table) else "no column"
    hint = "" if table.names or text.isdecimal() else " If its first row names them, add --header."
    raise SeqloomError(f"{table.name} has {cause} {text!r}. Choose by name or number from: {known}.{hint}")


def _by_name(table: Table) -> tuple[list[int], int] | None:
    names = _lowered(table)
    documents = [name for name in ("context", "story", "document") if name in names]
    if documents and {"question", "answer"} <= set(names):
        return [names.index(documents[0]), names.index("question")], names.index("answer")
    for sources, targets in PLAIN_NAMES:
        found = [[names.index(name) for name in side if names.count(name) == 1] for side in (sources, targets)]
        if len(found[0]) == 1 and found[1]:
            return found[0], found[1][0]
    return None


def _like(table: Table, earlier: Columns) -> tuple[list[int], int] | None:
    """The same choice as `earlier`: by name if both tables have those names, else by position."""
    if table.names and earlier.names:
        names, wanted = _lowered(table), [earlier.names[i].lower() for i in (*earlier.sources, earlier.target)]
        if all(names.count(name) == 1 for name in wanted):
            return [names.index(name) for name in wanted[:-1]], names.index(wanted[-1])
    fits = table.width == earlier.width or (earlier.asked and table.width > max([*earlier.sources, earlier.target]))
    if fits and not (len(earlier.sources) == 1 and _by_name(table)):
        return earlier.sources, earlier.target
    return None


def _around_media(table: Table, writes: str | None) -> tuple[list[int], int] | None:
    """The one column of media, and the text that goes with it.

    Which is the target follows from what the recipe `writes`. Without one, pictures and video are read, and
    for sound and strokes the first of the two is.
    """
    kinds, names = table.kinds(), _lowered(table)
    media = [column for column, kind in enumerate(kinds) if kind != "text"]
    if len(media) != 1:
        return None
    medium, rest = media[0], [column for column in range(table.width) if column not in (*media, box_column(table))]
    rest = [column for column in rest if any(row.cells[column] for row in table.rows)] or rest
    named = [names.index(name) for name in TEXT_BESIDE_MEDIA if names.count(name) == 1 and name != names[medium]]
    if not rest:
        return [], medium
    if not named and len(rest) > 1 and (medium > 1 or _by_name(table)):
        return None
    text = (named or rest)[0]
    if not named and len(rest) > 1:
        _refuse_doubtful(table, rest)
    if writes:
        read = writes == "text"
    elif plain := _by_name(table) if names[medium:] and names[medium] in sum(PLAIN_NAMES[0], ()) else None:
        return plain
    else:
        read = kinds[medium] in ("image", "video") or medium < text
    return ([medium], text) if read else ([text], medium)


def _refuse_doubtful(table: Table, texts: list[int]) -> None:
    """Beside media, further columns are metadata unless one has more words than the first, as beside an id."""
    rows = list(islice(table.filled(), 1000))
    words = [mean(len(str(row.cells[column]).split()) for row in rows) for column in texts] if rows else [0]
    if max(words) > 1.5 * words[0] or all(
        IDENTIFIER.fullmatch(str(row.cells[texts[0]])) and len(str(row.cells[texts[0]])) > 3 for row in rows
    ):
        raise SeqloomError(
            f"{table.name} has the columns of text {', '.join(map(table.label, texts))}, and it is not plain which "
            "goes with the media. Name both --source and --target."
        )


def text_column(table: Table, target: str | int | None, earlier: Columns | None) -> Columns:
    """The one column that a model without a source learns."""
    names = _lowered(table)
    usual = [earlier.names[earlier.target].lower()] if earlier and earlier.names else []
    named = [names.index(name) for name in (*usual, "text") if name in names]
    if target is None and not named and table.width > 1 and not (earlier and earlier.width == table.width):
        known = ", ".join(map(table.label, range(table.width)))
        raise SeqloomError(f"{table.name} has the columns {known}. Name the one to learn with --target.")
    if target is not None:
        column = _find(table, target)
    else:
        column = named[0] if named else earlier.target if earlier and table.width > 1 else 0
    return Columns([], column, table.width, table.names, asked=target is not None)


def box_column(table: Table) -> int | None:
    """The column that gives each picture's regions."""
    return next((i for i, name in enumerate(_lowered(table)) if name in BOX_NAMES), None)


def _agreeing_pairs(values: Iterable[Hashable]) -> int:
    return sum(count * (count - 1) // 2 for count in Counter(values).values())


def _doubt(sources: list[str], targets: list[str], values: list[str]) -> str | None:
    """Why a further column with these values may be more than a note on the pair."""
    count = len(values)
    if mean(bool(re.fullmatch(r"[\w.+]+([;|][\w.+=]+)+", value)) for value in values) > 0.5:
        return "looks like tags that the target depends on"
    if len(set(values)) > max(count / 2, 3):
        notes = mean(not value or bool(re.search(r"\d|://|@", value)) for value in values)
        return None if notes > 0.9 else "may be a source or the target too"
    clashes = _agreeing_pairs(sources) - _agreeing_pairs(zip(sources, targets, strict=True))
    left = _agreeing_pairs(zip(sources, values, strict=True)) - _agreeing_pairs(
        zip(sources, values, targets, strict=True)
    )
    # Rows that share a tag tend to share an ending; rows that share a speaker do so only by chance.
    endings = [target[-2:] for target in targets]
    chance = _agreeing_pairs(values) * _agreeing_pairs(endings) / max(1, count * (count - 1) // 2)
    shared = _agreeing_pairs(zip(values, endings, strict=True))
    if (clashes > count / 20 and left < clashes / 20) or shared > 1.5 * chance + 5 * chance**0.5 + 3:
        return "seems to decide the target together with column 1"
    return None


def _first_two(table: Table) -> tuple[list[int], int]:
    """Columns 1 and 2, if the others are plainly only metadata."""
    rows = [[str(cell) for cell in row.cells] for row in islice(table.filled(), 50_000)]
    if table.width == 2 or not rows:
        return [0], 1
    columns = [list(column) for column in zip(*rows, strict=True)]
    doubt, flags = None, ""
    if len(set(columns[0])) == len(rows) and all(IDENTIFIER.fullmatch(value) for value in columns[0]):
        doubt, flags = f"column {table.label(0)} looks like row numbers", "--source 2 --target 3"
    for extra in range(2, table.width):
        if not doubt and (reason := _doubt(columns[0], columns[1], columns[extra])):
            doubt = f"column {table.label(extra)} {reason}"
            flags = f"--source 1 --source {extra + 1} --target 2 to use it, or --source 1 --target 2 to leave it out"
    if doubt:
        shown = "".join(f"\n  {table.label(i)}: {value!r:.70}" for i, value in enumerate(rows[0]))
        raise SeqloomError(f"{table.name} has {table.width} columns, and {doubt}:{shown}\nName them, as in {flags}.")
    return [0], 1


def choose_columns(
    table: Table,
    sources: Sequence[str | int],
    target: str | int | None,
    earlier: Columns | None = None,
    writes: str | None = None,
    plain: bool = False,
) -> Columns:
    """The columns that were asked for, or like `earlier`, or the plain choice. If `plain`, all cells are text."""
    free = [*sources] == [NO_SOURCE] and NO_SOURCE not in _lowered(table)
    if (free or not sources) and target is None:
        found = earlier and _like(table, earlier)
        found = found or (None if plain else _around_media(table, "media" if free else writes))
        if table.width == 1 and not found:
            raise SeqloomError(f"{table.name} has only one column. It needs a source and a target.")
        inputs, output = found or _by_name(table) or _first_two(table)
        return Columns([] if free or (earlier and not earlier.sources) else inputs, output, table.width, table.names)
    if target is not None and (free or (table.width == 1 and not sources)):
        return Columns([], _find(table, target), table.width, table.names, asked=True)
    inputs = [_find(table, source) for source in sources]
    outputs = [] if target is None else [_find(table, target)]
    if not inputs or not outputs:
        named = _by_name(table)
        if not plain and len(given := inputs + outputs) == 1 and (kind := table.kinds()[given[0]]) != "text":
            named = _around_media(table, "text" if inputs else kind) or named
        among = ([named[1]] if inputs else named[0]) if named and table.width > len(inputs + outputs) + 1 else None
        rest = [column for column in among or range(table.width) if column not in inputs + outputs]
        if len(rest) != 1:
            known = ", ".join(map(table.label, range(table.width)))
            raise SeqloomError(f"{table.name} has the columns {known}. Name both --source and --target.")
        inputs, outputs = inputs or rest, outputs or rest
    if outputs[0] in inputs:
        raise SeqloomError(f"Column {table.label(outputs[0])} of {table.name} is both source and target. Change one.")
    return Columns(inputs, outputs[0], table.width, table.names, asked=True)


def reference_column(table: Table, columns: Columns) -> int | None:
    """A column, beside the target, whose name says that it lists further right answers."""
    names = _lowered(table)
    column = names.index("references") if "references" in names else None
    return None if column in (*columns.sources, columns.target) else column
