"""Where the peers run: their own environment, a fixed number of cores, and a record of what was measured."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from harness import RUNS, ask_hardware

Curve = list[tuple[float, float]]  # seconds and scores
HOME = RUNS / "peers"
ENVIRONMENT = HOME / "environment"
VERSIONS = ["torch==2.13.0", "eole==0.6.4", "ctranslate2==4.9.5"]
# These two ask for packages that they never import and that clash with Eole's, so their real needs are listed here.
BARE = ["joeynmt==2.3.0", "yoyodyne==0.5.27"]
NEEDS = ["importlib_metadata", "matplotlib", "plotly", "sacremoses", "seaborn"]
NEEDS += ["jsonargparse[signatures]<5", "lightning<3", "maxwell", "omegaconf", "torchmetrics<2", "wandb<1"]
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+sse4.2,+avx,+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
}
# seqloom's command line keeps freed memory in the process. The peers get the same from the environment.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": 32 << 20, "MALLOC_TRIM_THRESHOLD_": 512 << 20, "MALLOC_TOP_PAD_": 64 << 20}


def program(name: str) -> Path:
    """A program of the peers' environment, which the first call installs."""
    if not (ENVIRONMENT / "complete").exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        for packages in ([*VERSIONS, *NEEDS], ["--no-deps", *BARE]):
            subprocess.run([ENVIRONMENT / "bin/python", "-m", "pip", "install", "--quiet", *packages], check=True)
        (ENVIRONMENT / "complete").touch()
    return ENVIRONMENT / "bin" / name


class Ran(NamedTuple):
    output: str  # both streams
    started: float  # on `time.time`
    seconds: float


class Arena(NamedTuple):
    cores: int = 1
    avx2: bool = False

    def __str__(self) -> str:
        return f"{self.cores} core{'s' * (self.cores > 1)}{', AVX2' * self.avx2}"

    def run(self, *command: object, **variables: object) -> Ran:
        threads = {"OMP_NUM_THREADS": self.cores, "MKL_NUM_THREADS": self.cores}
        given = threads | ALLOCATOR | (AVX2 if self.avx2 else {}) | variables
        started = time.time()
        done = subprocess.run(
            [*map(str, command)],
            env=os.environ | {name: str(value) for name, value in given.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        if done.returncode:
            sys.exit(f"{done.stdout[-3000:]}\nFailed: {' '.join(map(str, command))}")
        return Ran(done.stdout, started, time.time() - started)

    def has_bfloat16(self) -> bool:
        return not self.avx2 and ask_hardware("float_precision(cpu)") == "bfloat16"

    def seqloom(self, *arguments: object) -> Ran:
        return self.run(sys.executable, "-m", "seqloom", *arguments)

    def point(self, data: list[object], minutes: float, test: list[Path], metric: str) -> tuple[float, float]:
        """Seconds for a whole `seqloom train` with its defaults, and the test score."""
        with TemporaryDirectory() as model:
            seconds = self.seqloom("train", *data, "--minutes", minutes, "--out", model).seconds
            scores = self.seqloom("evaluate", model, *test, "--metric", metric, "--json").output
        return seconds, json.loads(scores.splitlines()[-1])[metric]

    def curve(self, data: list[object], budgets: tuple[float, ...], test: list[Path], metric: str) -> Curve:
        with TemporaryDirectory() as folder:  # compiling kernels is a cost of installing
            for width in (64, 96):
                self.seqloom("train", *data, "--steps", 1, "--set", f"width={width}", "--out", f"{folder}/{width}")
        return [self.point(data, minutes, test, metric) for minutes in budgets]


def kept(name: str, measure: Callable[[], Any]) -> Any:
    """A peer's slow result, measured once. Delete its file to measure it again."""
    path = HOME / "results" / f"{name}.json"
    if not path.exists():
        result = json.dumps(measure())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result, encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def configure(folder: Path, settings: dict[str, Any]) -> Path:
    """The peers read YAML, of which JSON is a part."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "config.yaml"
    path.write_text(json.dumps(settings, default=str, indent=1), encoding="utf-8")
    return path


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def write_lines(path: Path, lines: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
