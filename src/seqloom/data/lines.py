"""Bytes to lines of text."""

import io
import re
from collections.abc import Iterator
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


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    with open_file(path) as stream:
        return list(stream_lines(stream, str(path), encoding))


def read_aligned(paths: list[Path], encoding: str | None = None) -> list[list[str]]:
    """The lines of files in which line i of each belongs to line i of the others."""
    files = [read_lines(path, encoding) for path in paths]
    shortest = min(map(len, files))
    for path, lines in zip(paths[1:], files[1:], strict=True):
        if len(lines) != len(files[0]) and any(line.strip() for line in lines[shortest:] + files[0][shortest:]):
            raise SeqloomError(
                f"{paths[0]} has {len(files[0]):,} lines but {path} has {len(lines):,}. "
                "Line i of one must belong to line i of the other: find where they slip and mend it."
            )
    return [lines[:shortest] for lines in files]  # what is cut off is blank
