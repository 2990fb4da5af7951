"""CUDA graphs: a small model's step is hundreds of tiny kernels, and a graph launches them all in one call."""

import threading
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor


class _Lane:
    """A device's graphs take turns on one stream, and so can share their working memory."""

    def __init__(self, device: torch.device) -> None:
        self.stream, self.turn = torch.cuda.Stream(device), threading.Lock()
        self.latest: torch.cuda.CUDAGraph | None = None  # PyTorch lends a graph's memory only while it lives


_lane = cache(_Lane)


class Graph:
    """Calls a `function` of tensors that stay in place, and returns copies of the tensors that it returns.

    The first call runs it, so that libraries can set themselves up, unless they are `warm`. The next records it.
    A CPU has no graphs, and runs it every time.
    """

    def __init__(self, function: Callable[[], Sequence[Tensor]], device: torch.device, warm: bool = False) -> None:
        self.function, self.device, self._warm = function, device, warm
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> Sequence[Tensor]:
        if self.device.type != "cuda":
            return self.function()
        lane, main = _lane(self.device), torch.cuda.current_stream(self.device)
        with lane.turn, torch.cuda.stream(lane.stream):
            lane.stream.wait_stream(main)
            result = self._replay(lane) if self._warm else self.function()
            main.wait_stream(lane.stream)
        self._warm = True
        return result

    def _replay(self, lane: _Lane) -> Sequence[Tensor]:
        if self._graph is None:
            graph = torch.cuda.CUDAGraph()
            with torch.inference_mode(False):  # it makes the generator's state, which training will change in place
                graph.capture_begin(lane.latest.pool() if lane.latest else None, capture_error_mode="thread_local")
            try:
                self._result = self.function()
            finally:
                graph.capture_end()
            self._graph = lane.latest = graph
        self._graph.replay()
        return torch._foreach_mul(list(self._result), 1) if self._result else ()
