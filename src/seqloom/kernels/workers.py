"""Threads that run PyTorch."""

from typing import Self

import torch

from seqloom.kernels.threads import MOST_WORKERS, Threads


def worker_count(device: torch.device, threads: int) -> int:
    return min(threads, MOST_WORKERS) if device.type == "cpu" else 1


class Workers(Threads):
    """Between them they use `threads` cores. PyTorch's own thread count is put back after the block."""

    def __init__(self, device: torch.device, threads: int) -> None:
        super().__init__(worker_count(device, threads))
        self._each = threads // self.count

    def __enter__(self) -> Self:
        self._before = torch.get_num_threads()
        if self._before != self._each:
            self.prepare()
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        if self._before != self._each:
            torch.set_num_threads(self._before)

    def prepare(self) -> None:
        torch.set_num_threads(self._each)
