"""What the benchmarks share: the data folder, measured commands and tables."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

RUNS = Path(__file__).resolve().parent.parent / "runs"


class Measured(NamedTuple):
    output: str
    seconds: float
    megabytes: float  # peak resident memory


def data_folder() -> Path:
    folder = Path(os.environ.get("SEQLOOM_DATA") or "missing")
    if not folder.is_dir():
        print("Skipped: SEQLOOM_DATA does not name the folder of data sets that docs/performance.md describes.")
        sys.exit(0)
    return folder


def measure(*command: object) -> Measured:
    """Run a process to its end. Call it from a process that has not loaded torch: a child starts as its copy."""
    started = time.monotonic()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, encoding="utf-8") as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return Measured(
        output, time.monotonic() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def seqloom(*arguments: object) -> Measured:
    return measure(sys.executable, "-m", "seqloom", *arguments)


def multi30k(split: str) -> list[Path]:
    return [data_folder() / f"multi30k/{split}.{side}" for side in ("de", "en")]


def repeated(flag: str, values: Sequence[object]) -> list[object]:
    return [part for value in values for part in (flag, value)]


def multi30k_flags() -> list[object]:
    return [*multi30k("train"), *repeated("--dev", multi30k("dev"))]


def multi30k_model(name: str, *flags: object) -> Path:
    """runs/NAME, trained on all cores if no earlier benchmark has left it there."""
    if not (RUNS / name).exists():
        seqloom("train", *multi30k_flags(), *flags, "--out", RUNS / name)
    return RUNS / name


def train_each(folder: Path, systems: dict[str, Sequence[object]], *common: object) -> list[Path]:
    """Train each system, such as "gnmt cell=gru", with its own flags: two at a time, on one core each.

    The folders are the ones that `seqloom compare` would use. A model that is already finished is kept.
    """

    def train(system: str) -> Path:
        model, (recipe, *settings) = folder / system.replace(" ", "_"), system.split()
        log = model / "log.jsonl"
        if not (log.exists() and '"progress": 1.0,' in log.read_text(encoding="utf-8")):
            flags = "--recipe", recipe, *repeated("--set", settings), "--threads", 1, "--overwrite"
            seqloom("train", *common, *systems[system], "--out", model, *flags)
        return model

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(train, systems))


def split_flags(folder: Path) -> list[object]:
    """For the train.jsonl and dev.jsonl of a data set."""
    return [folder / "train.jsonl", "--dev", folder / "dev.jsonl"]


def records(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def scores(model: Path, *arguments: object) -> dict:
    return json.loads(seqloom("evaluate", model, *arguments, "--json").output)


def verdict(claim: str, met: bool) -> None:
    print(f"{claim}: {'met' if met else 'MISSED'}.", flush=True)


def ask_hardware(expression: str) -> str:
    """Evaluate an expression on `seqloom.kernels.hardware`, in a process of its own."""
    script = f"from seqloom.kernels.hardware import *; cpu = torch.device('cpu'); print({expression})"
    return measure(sys.executable, "-c", script).output.strip()


def machine() -> str:
    facts = "torch.cpu.get_capabilities().get('cpu_name'), torch.get_num_threads(), torch.__version__"
    answer = ask_hardware(f"{facts}, training_precision(cpu), decoding_precision(cpu), sep='|'")
    return "{}, {} cores, torch {}; trains text in {}, decodes in {}".format(*answer.split("|"))


def print_table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print()
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
