"""Threads that each run their own share of a job.

Small models have too little work per operation to split between cores. Whole batches on whole threads scale better:
the kernels release the GIL, and each thread's data stays in its own core's cache.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from seqloom.errors import SeqloomError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 4  # beyond this the GIL limits them, so further cores go inside the operations


def check_threads(count: int | None) -> int | None:
    if count is not None and count < 1:
        raise SeqloomError(f"--threads must be 1 or more, not {count}.")
    return count


class Threads:
    """A `with` block in which `map` uses `count` threads."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def prepare(self) -> None:
        """Each new thread calls this first."""

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        if self.count == 1 or len(items) <= 1:
            return list(map(function, items))
        self._pool = self._pool or ThreadPoolExecutor(self.count, "seqloom", self.prepare)
        return list(self._pool.map(function, items))
