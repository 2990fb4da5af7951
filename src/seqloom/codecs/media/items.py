"""A cell that stands for a picture, a video, a recording or pen strokes, and the way to its bytes."""

import hashlib
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from seqloom.errors import SeqloomError

SUFFIXES = {
    "image": ("jpg", "jpeg", "png", "webp", "bmp", "gif", "tif", "tiff", "avif", "pgm", "ppm", "pbm"),
    "video": ("mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg", "mpeg"),
    "audio": ("wav", "flac", "mp3", "ogg", "opus", "m4a", "aiff"),
}
KINDS = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes}
STROKES = re.compile(r"\[\s*\[\s*\[\s*-?\d")
LARGEST_FILE = 1 << 30  # bytes
ARCHIVE_DEPTH = 6  # folders above a missing file whose zip archives may hold it


class Unreadable(SeqloomError):
    """What is wrong with one item, as the rest of a sentence that starts with its name."""


def kind_of(cell: str) -> str:
    """ "image", "video" or "audio" for a path with such an ending, "strokes" for lists of points, or "text"."""
    if STROKES.match(cell):
        return "strokes"
    stem, _, suffix = cell.rpartition(".")
    return KINDS.get(suffix.lower(), "text") if stem and "://" not in stem else "text"


def name_kinds(kinds: Iterable[str]) -> str:
    """In prose."""
    return " or ".join({"image": "pictures", "audio": "sound"}.get(kind, kind) for kind in kinds)


def column_kind(cells: Sequence[str]) -> str:
    """The kind of most of the cells. A sentence that merely ends in a file's name is text."""
    cells = [cell for cell in cells if cell]
    kinds = [kind_of(cell) for cell in cells[:: len(cells) // 200 + 1]]
    kind = max(sorted(set(kinds)), key=kinds.count, default="text")
    return kind if kinds.count(kind) > len(kinds) / 2 else "text"


class Archive(NamedTuple):
    file: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]  # by their paths, with composed accents


def _member_path(entry: zipfile.ZipInfo) -> str:
    """macOS writes decomposed UTF-8 without the flag that says so, and PowerShell writes backslashes."""
    name = entry.filename if entry.flag_bits & 0x800 else entry.orig_filename.encode("cp437").decode(errors="replace")
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


@lru_cache(maxsize=32)
def _archive(path: Path, version: tuple[int, int]) -> Archive:
    file = zipfile.ZipFile(path)
    return Archive(file, {name: entry for entry in file.infolist() for name in (entry.filename, _member_path(entry))})


@lru_cache(maxsize=256)
def _archives_in(folder: Path, version: int) -> list[Path]:
    return sorted(path for path in folder.glob("*.[zZ][iI][pP]") if path.is_file())


def archives(folder: Path) -> tuple[list[Archive], list[Path]]:
    """The zip archives in a folder, and those that cannot be opened."""
    sound, broken = [], []
    for path in _archives_in(folder, folder.stat().st_mtime_ns) if folder.is_dir() else ():
        try:
            status = path.stat()
            sound.append(_archive(path, (status.st_mtime_ns, status.st_size)))
        except (zipfile.BadZipFile, OSError):
            broken.append(path)
    return sound, broken


def _refuse_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise Unreadable(f"has {size / 2**30:.1f} GiB, and the limit is {LARGEST_FILE >> 30} GiB. Cut it or shrink it")


def _member(path: Path) -> bytes:
    """The file that would be at `path` if the zip archives in a folder above it were unpacked."""
    doubt = ""
    for folder in path.parents[:ARCHIVE_DEPTH]:
        name, (sound, broken) = unicodedata.normalize("NFC", path.relative_to(folder).as_posix()), archives(folder)
        doubt = doubt or (f", and {broken[0]} is cut off or no zip archive" if broken else "")
        for archive, members in sound:
            if entry := members.get(name):
                _refuse_size(entry.file_size)
                try:
                    return archive.read(entry)
                except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
                    raise Unreadable(f"cannot be unpacked from {archive.filename} ({error})") from None
    raise Unreadable(f"is missing: {path} is no file, nor in a zip archive beside it{doubt}. Mend the path")


class Item(str):
    """The cell's text, which also knows where its content is."""

    folder: Path | None = None  # that a path is relative to
    content: bytes | None = None  # if it is not in a file
    boxes: str = ""  # a picture's regions, as JSON

    @classmethod
    def of(cls, text: str, folder: Path | None = None, content: bytes | None = None, boxes: str = "") -> Self:
        item = cls(text)
        item.folder, item.content, item.boxes = folder, content, boxes
        return item

    def __reduce__(self) -> tuple[Any, ...]:
        return Item.of, (str(self), self.folder, self.content, self.boxes)

    @property
    def path(self) -> Path:
        return Path(self.folder or "", self.replace("\\", "/")).absolute()

    @property
    def label(self) -> str:
        return "the strokes" if self._inline else f"{str(self)!r:.200}"

    @property
    def _inline(self) -> bool:
        return self.startswith("[") and kind_of(self) not in SUFFIXES

    def read(self) -> bytes:
        if self.content is not None:
            return self.content
        if self._inline:
            return self.encode()
        try:
            if not self.path.is_file():
                return _member(self.path)
            _refuse_size(self.path.stat().st_size)
            return self.path.read_bytes()
        except OSError as error:
            raise Unreadable(f"cannot be read ({error.strerror})") from None


def as_item(cell: str) -> Item:
    return cell if isinstance(cell, Item) else Item.of(cell)


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:32]
