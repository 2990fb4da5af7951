"""A frozen PyTorch network, as a `Predictor` runs it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from seqloom.codecs.codec import Codec
from seqloom.data.batches import Pairs
from seqloom.inference.decoding import Decoding
from seqloom.inference.jobs import Jobs
from seqloom.inference.predictor import Engine
from seqloom.inference.replay import trace_of
from seqloom.inference.searcher import find
from seqloom.kernels.hardware import autocast
from seqloom.kernels.workers import Workers
from seqloom.models.attention.readers import Reader
from seqloom.models.heads.copy import CopyHead
from seqloom.models.layers import Inlet
from seqloom.models.network import Network
from seqloom.models.parallel import ParallelNetwork
from seqloom.search.loop import Found

# The size of a batch, counting both sides, padding and the beam. A GPU needs big ones; a CPU wants its cache.
SEARCH_VALUES = {"cpu": 6_000_000, "cuda": 60_000_000}  # rows x the model's width
REPLAY_ROWS = 8_000  # a replayed step costs little Python, so its keys and values can stay in the cache
SCORING_ROWS = {"cpu": 2_000, "cuda": 20_000}


class NetworkEngine(Engine):
    def __init__(self, network: Network, codec: Codec, precision: str) -> None:
        self.original, self.network, self.precision = network, network.frozen(precision), precision
        self.device, parts = network.device, {type(module) for module in network.modules()}
        self.copies, self.spreads = CopyHead in parts, Reader in parts
        self.parallel, self.scoring_rows = isinstance(network, ParallelNetwork), SCORING_ROWS[self.device.type]
        self.size = sum(parameter.numel() for parameter in network.parameters())
        width = next(module.width for module in network.modules() if isinstance(module, Inlet))
        rows = SEARCH_VALUES[self.device.type] // max(width, codec.reads.width // 4 if codec.reads else 0)
        self.rows = self.scoring_rows if self.parallel else REPLAY_ROWS if trace_of(self.network) else rows

    def workers(self, threads: int) -> Workers:
        return Workers(self.device, threads)

    @contextmanager
    def running(self) -> Iterator[None]:
        floats = "bfloat16" if self.precision == "bfloat16" else "float32"
        casting = floats == "bfloat16" or torch.is_autocast_enabled(self.device.type)
        with torch.inference_mode(), autocast(self.device, floats) if casting else nullcontext():
            yield

    def find(self, jobs: Jobs, decoding: Decoding) -> Found:
        with self.running():
            return find(self.network, jobs, decoding)

    def log_likelihood(self, pairs: Pairs) -> list[float]:
        with self.running():
            return self.network.log_likelihood(pairs.batch(self.device)).tolist()
