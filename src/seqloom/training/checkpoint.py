"""Everything that a run needs to go on as if it had never stopped."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from seqloom.storage import tensors, writer
from seqloom.storage.folder import CHECKPOINT, LOG, REPORT, WEIGHTS


@dataclass
class RunState:
    """The part that is not tensors. No generator's state is needed: noise and order follow from the step."""

    budget: dict[str, Any]
    parts: int  # of each batch. It decides the dropout masks, so it stays the same on any number of cores
    step: int = 0
    position: int = 0  # of the shuffler
    progress: float = 0.0
    seconds: float = 0.0
    merit: list[float] | None = None  # of the best weights
    log: list[dict[str, Any]] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)  # of the best weights, as in `Verdict`


class Saver:
    """Writes a run's model folder."""

    def __init__(self, folder: Path, identity: str, new_files: dict[str, bytes] | None = None) -> None:
        """`new_files` are a new model's unchanging files. They are written together with its first weights."""
        self.folder, self.identity, self._new_files = folder, identity, new_files or {}
        self.report: Callable[[list[Any], list[Any]], str] | None = None  # from the log and the worst examples

    def save(
        self,
        state: RunState,
        groups: dict[str, dict[str, Tensor]],
        weights: dict[str, Tensor],
        findings: dict[str, Any],
    ) -> None:
        """`weights` and their `findings` are what the folder will predict with; the rest is for resuming."""
        flat = {f"{group}/{name}": tensor for group, members in groups.items() for name, tensor in members.items()}
        log = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in state.log)
        files = {
            WEIGHTS: tensors.to_bytes(weights, self.identity, {"calibration": findings.get("calibration")}),
            LOG: log.encode(),
        }
        files |= {REPORT: self.report(state.log, findings.get("worst", [])).encode()} if self.report else {}
        # Last, so that a checkpoint that says the run is over never stands beside older weights.
        files[CHECKPOINT] = tensors.to_bytes(flat, self.identity, asdict(state))
        writer.write(self.folder, self._new_files | files)
        self._new_files = {}


def restore(groups: dict[str, dict[str, Tensor]], saved: dict[str, Tensor]) -> None:
    """Copy what `Saver.save` was given as `groups` back into the same tensors of a new run."""
    for group, members in groups.items():
        for name, tensor in members.items():
            tensor.copy_(saved[f"{group}/{name}"])
