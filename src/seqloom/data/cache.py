"""What was worked out from media files and large corpora, kept on disk and found again by the files' content."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from seqloom.codecs.media.items import digest
from seqloom.codecs.media.medium import Medium
from seqloom.errors import SeqloomError

VERSION = b"1"  # raise it whenever a medium's rows change for the same fields


def cache_root() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "seqloom")
    return Path(os.environ.get("SEQLOOM_CACHE") or usual)


def _unusable(folder: Path, error: Exception) -> SeqloomError:
    return SeqloomError(
        f"Cannot use the cache {folder}: {error}. Make room, delete it, or set SEQLOOM_CACHE to another folder."
    )


def cached_arrays(key: object, count: int, pieces: Callable[[], Iterable[Sequence[np.ndarray]]]) -> list[np.ndarray]:
    """`count` memory-mapped arrays of int32, each joined from its part of all the `pieces`, which are made only once.

    The folder appears only when it is whole.
    """
    folder = cache_root() / f"text-{digest(VERSION, json.dumps(key).encode())}"
    try:
        if not folder.exists():
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            with TemporaryDirectory(prefix="partial-", dir=folder.parent) as draft, ExitStack() as stack:
                files = [stack.enter_context(Path(draft, str(number)).open("wb")) for number in range(count)]
                for piece in pieces():
                    for file, part in zip(files, piece, strict=True):
                        file.write(part.astype(np.int32).tobytes())
                for file in files:
                    file.flush()
                    os.fsync(file.fileno())
                stack.close()
                with suppress(OSError):  # another run may have been quicker
                    Path(draft).rename(folder)
        paths = (folder / str(number) for number in range(count))
        return [np.asarray(np.memmap(p, np.int32, "r")) if p.stat().st_size else np.zeros(0, np.int32) for p in paths]
    except OSError as error:
        raise _unusable(folder, error) from None


class Cache:
    """One medium's rows, end to end in a file that only grows, and an index that says where each item's are.

    An item enters the index only when its rows are on disk, so a kill or a full disk costs just the last few.
    """

    def __init__(self, medium: Medium, root: Path | None = None) -> None:
        fields = {name: value for name, value in medium.describe().items() if name != "backbone"}  # wherever it is
        self.folder = (root or cache_root()) / f"{medium.kind}-{digest(VERSION, json.dumps(fields).encode())}"
        self.path, self.dtype, self.width = self.folder / "rows", np.dtype(medium.dtype), medium.width

    @contextmanager
    def _index(self) -> Iterator[sqlite3.Connection]:
        """With the cache locked against other writers."""
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.folder / "index", timeout=600)) as index, index:
                index.execute("BEGIN IMMEDIATE")
                index.execute("CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, start INT, stop INT)")
                index.execute("CREATE INDEX IF NOT EXISTS stops ON items (stop)")
                index.execute("DELETE FROM items WHERE stop > ?", [self._size()])  # if the rows were cut off
                yield index
        except (OSError, sqlite3.Error) as error:
            raise _unusable(self.folder, error) from None

    def _size(self) -> int:
        return self.path.stat().st_size // (self.width * self.dtype.itemsize) if self.path.exists() else 0

    def find(self, keys: Sequence[str]) -> dict[str, tuple[int, int]]:
        """The first row and the end, for those of the keys that it has."""
        with self._index() as index:
            found = index.execute(f"SELECT * FROM items WHERE key IN ({','.join('?' * len(keys))})", keys)
            return {key: (start, stop) for key, start, stop in found}

    def add(self, items: Mapping[str, np.ndarray]) -> dict[str, tuple[int, int]]:
        places = {}
        with self._index() as index, self.path.open("ab") as file:
            start = self._size()
            file.truncate(start * self.width * self.dtype.itemsize)
            for key, rows in items.items():
                file.write(rows.astype(self.dtype).tobytes())
                places[key], start = (start, start + len(rows)), start + len(rows)
            file.flush()
            os.fsync(file.fileno())
            index.executemany("INSERT OR REPLACE INTO items VALUES (?, ?, ?)", [(k, *v) for k, v in places.items()])
        return places

    def table(self) -> np.ndarray:
        """All the rows so far, memory-mapped."""
        shape = self._size(), self.width
        return np.memmap(self.path, self.dtype, "r", shape=shape) if shape[0] else np.zeros(shape, self.dtype)
