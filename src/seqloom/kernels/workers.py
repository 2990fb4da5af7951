"""Threads that each run their own share of a job.

Small models give PyTorch too little work per operation to split between cores. Whole batches on whole
threads scale better: the kernels release the GIL, and each thread's data stays in its own core's cache.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 4  # beyond this the GIL limits them, so further cores go inside the operations


def worker_count(device: torch.device, threads: int) -> int:
    return min(threads, MOST_WORKERS) if device.type == "cpu" else 1


class Workers:
    """A `with` block in which `map` uses `threads` cores. PyTorch's own thread count is put back after it."""

    def __init__(self, device: torch.device, threads: int) -> None:
        self.count = worker_count(device, threads)
        self._each = threads // self.count

    def __enter__(self) -> Self:
        self._before = torch.get_num_threads()
        self._pool: ThreadPoolExecutor | None = None
        if self._before != self._each:
            torch.set_num_threads(self._each)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        if self._before != self._each:
            torch.set_num_threads(self._before)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        if self.count == 1 or len(items) <= 1:
            return list(map(function, items))
        self._pool = self._pool or ThreadPoolExecutor(self.count, "seqloom", torch.set_num_threads, (self._each,))
        return list(self._pool.map(function, items))
