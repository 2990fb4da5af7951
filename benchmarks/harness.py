"""What the benchmarks share: the data folder, measured commands and tables."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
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


def ask_hardware(expression: str) -> str:
    """Evaluate an expression on `seqloom.kernels.hardware`, in a process of its own."""
    script = f"from seqloom.kernels.hardware import *; cpu = torch.device('cpu'); print({expression})"
    return measure(sys.executable, "-c", script).output.strip()


def machine() -> str:
    facts = "torch.cpu.get_capabilities().get('cpu_name'), torch.get_num_threads(), torch.__version__"
    answer = ask_hardware(f"{facts}, training_precision(cpu), decoding_precision(cpu), sep='|'")
    return "{}, {} cores, torch {}; trains in {}, decodes in {}".format(*answer.split("|"))


def print_table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print()
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
