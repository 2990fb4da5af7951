"""Bytes to lines of text."""

import io
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

from seqloom.errors import SeqloomError

LONGEST_LINE = 1_000_000  # characters
GARBLED = re.compile("[\0\ud800-\udfff]")  # NUL, and the stand-ins for bytes that did not decode


def open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise SeqloomError(f"{path}: {error.strerror}. Check the path: it must name a readable file.") from None


def stream_lines(stream: BinaryIO, name: str, encoding: str | None = None) -> Iterator[str]:
    """Each line without its ending, as soon as it has arrived.

    Only a line feed ends a line, so that line numbers agree with other tools and a stray carriage return or
    U+2028 stays text. In a file without any line feed, carriage returns do.
    """
    encoding = encoding or "utf-8"
    try:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="\n")
    except LookupError:
        raise SeqloomError(f"Unknown encoding {encoding!r}. Try utf-8, utf-16, cp1252 or gb18030.") from None
    number = 1
    try:
        while line := text.readline(LONGEST_LINE + 2):
            if len(line.rstrip("\r\n")) > LONGEST_LINE:
                raise SeqloomError(f"{name}, line {number}: over {LONGEST_LINE:,} characters. Put one example a line.")
            lone = number == 1 and not line.endswith("\n")
            line = line.removeprefix("\ufeff").rstrip("\r\n")
            for part in line.split("\r") if lone else [line]:
                if GARBLED.search(part):
                    raise UnicodeError
                yield part
                number += 1
    except UnicodeError:
        raise SeqloomError(
            f"{name}, line {number}: this is not {encoding} text (it has NUL or invalid bytes). Save it as UTF-8 text, "
            "or name its encoding, such as --encoding utf-16, cp1252 or gb18030."
        ) from None


def stream_file(path: Path, encoding: str | None = None) -> Iterator[str]:
    with open_file(path) as stream:
        yield from stream_lines(stream, str(path), encoding)


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    return list(stream_file(path, encoding))


def stream_aligned(paths: list[Path], encoding: str | None = None) -> Iterator[tuple[str, ...]]:
    """Line i of each file, together. A file may have more lines than another only if they are blank."""
    rows, counts, slipped = zip_longest(*(stream_file(path, encoding) for path in paths)), [0] * len(paths), False
    for number, row in enumerate(rows, 1):
        if None in row:
            counts = [count if line is None else number for count, line in zip(counts, row, strict=True)]
            slipped = slipped or any(line and line.strip() for line in row)
        else:
            counts = [number] * len(paths)
            yield row
    for path, count in zip(paths, counts, strict=True):
        if slipped and count != counts[0]:
            raise SeqloomError(
                f"{paths[0]} has {counts[0]:,} lines but {path} has {count:,}. "
                "Line i of one must belong to line i of the other: find where they slip and mend it."
            )


def read_aligned(paths: list[Path], encoding: str | None = None) -> list[list[str]]:
    rows = list(stream_aligned(paths, encoding))
    return [[row[index] for row in rows] for index in range(len(paths))]
