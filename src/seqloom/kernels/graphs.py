"""CUDA graphs: a small model's step is hundreds of tiny kernels, and a graph launches them all in one call."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


class Graph:
    """Calls a `function` of tensors that stay in place. Its result holds until the next call of a graph in the `pool`.

    The first call runs it, so that libraries can set themselves up, and the second records it. A CPU has no graphs,
    and runs it every time.
    """

    def __init__(self, function: Callable[[], Any], device: torch.device, pool: Any = None) -> None:
        self.function, self.device, self.pool = function, device, pool
        self._warm, self._result = False, None
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> Any:
        if self.device.type != "cuda":
            return self.function()
        with torch.cuda.device(self.device):
            if self._graph is None:
                main, side = torch.cuda.current_stream(), _stream(self.device)
                side.wait_stream(main)
                with torch.cuda.stream(side):
                    self._result = self._record() if self._warm else self.function()
                main.wait_stream(side)
                self._warm = True
            if self._graph is not None:
                self._graph.replay()
        return self._result

    def _record(self) -> Any:
        self._graph = torch.cuda.CUDAGraph()
        with torch.inference_mode(False):  # it makes the generator's state, which training will change in place
            self._graph.capture_begin(self.pool, capture_error_mode="thread_local")
        try:
            return self.function()
        finally:
            self._graph.capture_end()
