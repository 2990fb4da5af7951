"""From saved models to the engine that runs them. Only a PyTorch model imports torch."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from seqloom.errors import SeqloomError, damaged
from seqloom.inference.exported import OnnxEngine
from seqloom.inference.predictor import Engine
from seqloom.kernels.threads import check_threads
from seqloom.storage.folder import GRAPHS, MANIFEST, Saved

OF_AN_EXPORT = frozenset({"stepwise", "conditioned", "discrete", "texts", "alone"})


class Opened(NamedTuple):
    engine: Engine
    abilities: frozenset[str]
    threads: int
    calibration: Any
    shape: str = "pairs"  # of the data that it reads


def open_engine(
    members: Sequence[Saved], device: str | None, precision: str | None, threads: int | None, match: Any
) -> Opened:
    saved = members[0]
    if len(members) > 1 or not (facts := saved.manifest.exported):
        from seqloom.api.networks import open_networks

        return open_networks(members, device, precision, threads, match)
    if device not in (None, "auto", "cpu") or precision not in (None, "auto", "float32") or match is not None:
        raise SeqloomError(f"{saved.path} runs on the CPU in float32. Leave out --device, --precision and --match.")
    if len(saved.graphs) < len(GRAPHS):
        raise damaged(saved.path / MANIFEST, "does not list both graphs")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = check_threads(threads) or cores or 1
    engine = OnnxEngine(saved.graphs, facts.parameters, facts.copies, threads)
    return Opened(engine, OF_AN_EXPORT, threads, facts.calibration)
