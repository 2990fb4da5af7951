"""The processes that `torchrun` starts, training one model together. Without it, a team has one member.

Each member works out the gradient of its own parts of a batch. They sum those, and all make the same update. The
leader keeps the clock, validates and saves.
"""

import os
import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, distributed

from seqloom.errors import SeqloomError


class Team(NamedTuple):
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        """On GPUs, each member takes the one with its number on its machine."""
        if "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls(device)
        if device.type == "cuda":
            torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def total(self, *numbers: float) -> list[float]:
        """Each number, summed over the members. It returns once all have called it."""
        if self.size == 1:
            return list(numbers)
        distributed.all_reduce(shared := torch.tensor(numbers, dtype=torch.float64, device=self.device))
        return shared.tolist()

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the members."""
        if self.size > 1:
            distributed.all_reduce(flat := torch.cat([tensor.reshape(-1) for tensor in tensors]))
            for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def check_agreement(self, run: str) -> None:
        """Refuse to go on unless all the members have set up the same `run`."""
        mark = zlib.crc32(run.encode())
        (leaders,) = self.total(mark * self.leads)
        if self.total(mark != leaders)[0]:
            raise SeqloomError(
                "The processes set up different runs. Give each the same data, flags and kind of hardware, and an "
                "--out that all can read."
            )
