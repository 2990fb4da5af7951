"""From an input as a user gives it to a model's source."""

import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from seqloom.codecs.codec import Codec, Source
from seqloom.codecs.media.items import Item
from seqloom.codecs.media.medium import Artifact
from seqloom.data.columns import BOX_NAMES, Columns
from seqloom.data.lines import GARBLED
from seqloom.data.tables import clean, nested_numbers

Input = str | os.PathLike[str] | bytes | Artifact | Sequence[Any] | Mapping[str, Any]


def source_of(given: Input, codec: Codec, columns: Columns | None, folder: Path | None = None) -> Source | str:
    """One cell for each source column, or the reason why the input has none. Paths are relative to `folder`."""
    count, names = codec.source_count, [columns.names[i] for i in columns.sources] if columns and columns.names else []
    whole_rows = codec.reads or codec.structure.parts == "sentences"
    if whole_rows and type(given) is str and given.startswith('{"'):  # a row of JSON; never an upload's name
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            return "the input starts like a JSON object, but is none"
    if not count:
        fits = codec.kinds[1] in ("image", "text") or not given
        return () if fits else "this model writes freely, and takes no input"
    if codec.structure.parts == "turns" and isinstance(given, str | list):
        turns = given.split("\t") if isinstance(given, str) else [" ".join(str(turn).splitlines()) for turn in given]
        given = "\n".join(turns)
    if isinstance(given, Mapping):
        if not names or not all(name in given for name in names):
            return f"the input needs the keys {names}" if names else "this model's columns have no names"
        cells = [given[name] for name in names]
    elif codec.reads:
        cells = [given[0] if isinstance(given, tuple) and len(given) == 1 and isinstance(given[0], str) else given]
    elif isinstance(given, str):
        cells = given.split("\t") if count > 1 and given.strip() else [given] * count
    else:
        cells = list(given) if isinstance(given, Iterable) else [given]
    if codec.reads:
        boxes = next((given[name] for name in BOX_NAMES if name in given), "") if isinstance(given, Mapping) else ""
        item = item_of(cells[0], folder, boxes if isinstance(boxes, str) else nested_numbers(boxes) or str(boxes or ""))
        return f"{cells[0]!r:.40} is no path, nor a file's bytes, nor strokes" if item is None else (item,)
    if not all(isinstance(cell, str) and not GARBLED.search(cell) for cell in cells):
        return f"{given!r:.40} is not text"
    if count > 1 and columns and len(cells) == columns.width:  # a whole row of a table like the training one
        cells = [cells[i] for i in columns.sources]
    if len(cells) != count:
        return f"the model takes {count} source columns, with tabs between them, and this input has {len(cells)}"
    return tuple(map(clean, cells))


def item_of(given: Any, folder: Path | None = None, boxes: str = "") -> Item | None:
    """A path, a file's bytes, a Pillow image, strokes, or what a model has made."""
    if isinstance(given, Item):
        return given
    if isinstance(given, Artifact):
        given = given.data if given.suffix == ".svg" else given.content
    if hasattr(given, "getexif"):
        given.save(file := io.BytesIO(), "TIFF")
        given = file.getvalue()
    if isinstance(given, bytes):
        return Item.of("the bytes given", content=given, boxes=boxes)
    text = clean(os.fspath(given)) if isinstance(given, str | os.PathLike) else nested_numbers(given)
    return None if text is None or "\0" in text else Item.of(text, folder, boxes=boxes)
