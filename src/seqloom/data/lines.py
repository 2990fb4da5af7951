"""Bytes to lines of text."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any, BinaryIO, cast

from seqloom.errors import SeqloomError

LONGEST_LINE = 1_000_000  # characters
GARBLED = re.compile("[\0\ud800-\udfff]")  # NUL, and the stand-ins for bytes that did not decode


def suffix_of(path: Path) -> str:
    """The ending that says what a file holds, compressed or not."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_file(path: Path) -> BinaryIO:
    """A name that ends in .gz is unpacked as it is read."""
    try:
        return cast(BinaryIO, gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))
    except OSError as error:
        raise SeqloomError(f"{path}: {error.strerror}. Check the path: it must name a readable file.") from None


@contextmanager
def unpacking(name: object) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SeqloomError(f"{name} is cut off, or is not a gzip file ({error}). Copy it again.") from None


def read_bytes(path: Path, enough: int) -> bytes:
    """The file's content, or its start once that is `enough`."""
    content = io.BytesIO()
    with open_file(path) as file, unpacking(path):
        while content.tell() <= enough and (block := file.read(1 << 20)):
            content.write(block)
    return content.getvalue()


def stream_lines(stream: BinaryIO, name: str, encoding: str | None = None) -> Iterator[str]:
    """Each line without its ending, as soon as it has arrived. Its first bytes tell UTF-8, -16 and -32 apart.

    Only a line feed ends a line, so that line numbers agree with other tools and a stray carriage return or
    U+2028 stays text. In a file without any line feed, carriage returns do.
    """
    buffered: Any = stream
    buffered = buffered if hasattr(stream, "peek") else io.BufferedReader(buffered)
    encoding = encoding or json.detect_encoding(buffered.peek(4)[:4]).removesuffix("-sig")
    try:
        text = io.TextIOWrapper(buffered, encoding, errors="surrogateescape", newline="\n")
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
            "or name its encoding, such as --encoding cp1252 (Windows in the West) or gb18030 (Chinese)."
        ) from None


def stream_file(path: Path, encoding: str | None = None) -> Iterator[str]:
    with open_file(path) as stream, unpacking(path):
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
