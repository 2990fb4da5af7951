"""An ONNX export, as a `Predictor` runs it. It needs no torch, and knows nothing of the model's parts."""

from collections.abc import Sequence
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from seqloom.codecs.vocabulary import END, START
from seqloom.data.batches import Pairs, Sequences
from seqloom.errors import SeqloomError, require
from seqloom.inference.decoding import Decoding
from seqloom.inference.jobs import Jobs, follow_rules
from seqloom.inference.predictor import Engine
from seqloom.kernels.cpu.selection import greatest
from seqloom.kernels.threads import MOST_WORKERS, Threads
from seqloom.search.loop import Found, search

State = dict[str, np.ndarray]
NEXT = "next_"  # before the name of a part of the state that a step changes


class Table(NamedTuple):
    values: np.ndarray  # [H, V]

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        return greatest(self.values, k, END)

    def log_probs(self) -> np.ndarray:
        self.values[:, :END] = -np.inf
        return self.values


class OnnxEngine(Engine):
    device, precision, rows, scoring_rows, spreads = "cpu", "float32", 8_000, 4_000, True

    def __init__(self, graphs: Sequence[bytes], size: int, copies: bool, threads: int) -> None:
        runtime = require("onnxruntime", "Running an ONNX export", extra="onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern = threads // min(threads, MOST_WORKERS), False
        with TemporaryDirectory() as empty:  # a graph may name files to take weights from, and must find none
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", empty)
            try:
                self.start, self.step = (runtime.InferenceSession(g, options, ["CPUExecutionProvider"]) for g in graphs)
            except Exception as error:  # its errors have no common class
                raise SeqloomError(f"ONNX Runtime cannot open this export: {error!s:.300}. Export it again.") from None
        self.names = [each.name for each in self.start.get_outputs()]
        self.changed = [each.name.removeprefix(NEXT) for each in self.step.get_outputs()[1:]]
        self.size, self.copies = size, copies

    def workers(self, threads: int) -> Threads:
        return Threads(min(threads, MOST_WORKERS))

    def find(self, jobs: Jobs, decoding: Decoding) -> Found:
        stepper = OnnxStepper(self, jobs.sources, jobs.owners)
        return follow_rules(lambda rule, _: search(stepper, rule), jobs, decoding)

    def log_likelihood(self, pairs: Pairs) -> list[float]:
        (targets, lengths), everyone = pairs.targets.padded(), np.arange(len(pairs.sources))
        stepper, totals = OnnxStepper(self, pairs.sources, everyone), np.zeros(len(lengths))
        table, state = stepper.start()
        for time, tokens in enumerate(targets.T):
            totals += np.where(time < lengths, table.values[everyone, tokens], 0)
            table, state = stepper.step(state, everyone, tokens)
        return totals.tolist()


class OnnxStepper:
    def __init__(self, engine: OnnxEngine, sources: Sequences, owners: np.ndarray) -> None:
        self.engine, self.owners, (ids, lengths) = engine, owners, sources.padded()
        self.first = dict(zip(engine.names, engine.start.run(None, {"ids": ids, "lengths": lengths}), strict=True))

    def start(self) -> tuple[Table, Any]:
        return self.step(self.first, self.owners, np.full(len(self.owners), START))

    def step(self, state: State, parents: np.ndarray, tokens: np.ndarray) -> tuple[Table, Any]:
        log_probs, *changed = self.engine.step.run(None, {"parents": parents, "tokens": tokens, **state})
        return Table(log_probs), state | dict(zip(self.engine.changed, changed, strict=True))
