"""From media items to their rows, through the cache."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from seqloom.codecs.media.items import Item, Unreadable, digest
from seqloom.codecs.media.medium import Medium, too_long
from seqloom.data.batches import Stored
from seqloom.data.cache import Cache
from seqloom.kernels.threads import Threads

Progress = Callable[[int, int], None]  # items done, and in all
GROUP = 128  # items that are worked out between two writes
Result = np.ndarray | str  # rows, or what is wrong
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


class Extracted(NamedTuple):
    table: np.ndarray  # [rows, width]
    starts: np.ndarray  # [B]: each item's first row
    lengths: np.ndarray  # [B]; zero for one that is unreadable
    faults: dict[int, str]  # by the item's number
    checksum: str  # of the items' content
    fresh: bool = True  # whether any were not in the cache

    def first(self, count: int) -> "Extracted":
        return self._replace(starts=self.starts[:count], lengths=self.lengths[:count])

    def sequences(self, medium: Medium, written: bool) -> Stored:
        return Stored(self.table, self.starts, self.lengths, written, bool(medium.levels))

    def rows(self, number: int) -> np.ndarray:
        return self.table[self.starts[number] : self.starts[number] + self.lengths[number]]


def _rows(medium: Medium, item: Item, most: int, base: np.ndarray | None = None) -> Result:
    try:
        content = item.read()
        if base is None and medium.base:
            base = medium.base.rows(content, item, most, None).astype(medium.base.dtype)
        return medium.rows(content, item, most, base).astype(medium.dtype)
    except Unreadable as fault:
        return f"{item.label} {fault}"


def _key(medium: Medium, item: Item) -> str:
    try:
        return digest(item.read(), item.boxes.encode() if medium.base else b"")
    except Unreadable:
        return ""


def in_memory(medium: Medium, items: Sequence[Item], most: int, workers: Threads) -> Extracted:
    """For inputs that come once: they leave nothing on disk."""
    results = workers.map(lambda item: _rows(medium, item, most), items)
    sound = [np.zeros((0, medium.width), medium.dtype) if isinstance(each, str) else each for each in results]
    lengths = np.array([len(rows) for rows in sound])
    faults = {number: each for number, each in enumerate(results) if isinstance(each, str)}
    return Extracted(np.concatenate(sound), lengths.cumsum() - lengths, lengths, faults, "")


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Within the block, `progress` hears how far the work for the cache has come."""
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)


def cached(medium: Medium, items: Sequence[Item], most: int, workers: Threads) -> Extracted:
    """A changed file is worked out again, and a renamed or repeated one is not."""
    numbers: dict[tuple[object, ...], int] = {}
    which = np.array([numbers.setdefault((item, item.folder, item.boxes), len(numbers)) for item in items], np.int64)
    distinct = [items[first] for first in np.unique(which, return_index=True)[1]]
    base = cached(medium.base, distinct, most, workers) if medium.base else None
    cache, places, running = Cache(medium), np.zeros((len(distinct), 2), np.int64), hashlib.sha256()
    faults: dict[int, str] = {}

    fresh = bool(base and base.fresh)

    def work(number: int) -> Result:
        if base and number in base.faults:
            return base.faults[number]
        return _rows(medium, distinct[number], most, base.rows(number) if base else None)

    for first in range(0, len(distinct), GROUP):
        keys = {n: _key(medium, distinct[n]) for n in range(first, min(first + GROUP, len(distinct)))}
        found = cache.find(list(keys.values()))
        missing = [number for number, key in keys.items() if key not in found]
        results = dict(zip(missing, workers.map(work, missing), strict=True))
        faults |= {number: each for number, each in results.items() if isinstance(each, str)}
        if new := {keys[number]: each for number, each in results.items() if not isinstance(each, str)}:
            found |= cache.add(new)
        for number, key in keys.items():
            running.update(key.encode())
            places[number] = found.get(key, 0)
            if places[number, 1] - places[number, 0] > most:  # from a run with a higher limit
                places[number], faults[number] = 0, f"{distinct[number].label} {too_long(f'{most:,} rows')}"
        fresh = fresh or bool(missing)
        if missing and (progress := _progress.get()):
            progress(first + len(keys), len(distinct))
    by_item = {number: faults[each] for number, each in enumerate(which.tolist()) if each in faults}
    starts, stops = places[which].T
    return Extracted(cache.table(), starts, stops - starts, by_item, running.hexdigest()[:16], fresh)
