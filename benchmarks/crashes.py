"""Kill training at random moments, fill its disk, and aim two runs at one folder.

python benchmarks/crashes.py [--kills N] [--small-disk FOLDER]

Half of the kills wait for a save to begin. Each run resumes the one before, and whenever one gets to its end, its
weights must equal those of an unbroken run. FOLDER must be on a file system of a few megabytes, which gets filled.
"""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import torch
from harness import RUNS, data_folder, verdict

import seqloom
from seqloom.storage.writer import PARTIAL


def start(out: Path, flag: str = "--resume") -> subprocess.Popen[str]:
    """It returns once the run is set up."""
    settings = (
        "--steps",
        "150",
        "--threads",
        "1",
        "--set",
        "width=32",
        "--set",
        "batch_tokens=256",
        "--set",
        "dropout=0.1",
    )
    command = [sys.executable, "-m", "seqloom", "train", data_folder() / "g2p/fre/dev.tsv", "--out", out, *settings]
    process = subprocess.Popen([*command, flag], stderr=subprocess.PIPE, text=True)
    for line in process.stderr:
        if line.startswith(("Budget:", "Resuming", "Error")):
            process.last = line
            break
    return process


def finish(process: subprocess.Popen[str]) -> str:
    return process.last + process.communicate()[1]


def same(first: Path, second: Path) -> bool:
    ours, theirs = (seqloom.load(path).network.weights() for path in (first, second))
    return all(torch.equal(ours[name], theirs[name]) for name in theirs)


def kills(count: int, whole: Path, seconds: float) -> None:
    rng, out, killed, saving, ends = random.Random(0), RUNS / "crashes/killed", 0, 0, []
    while killed < count:
        process = start(out)
        time.sleep(rng.uniform(0, seconds / 2))
        while killed % 2 and process.poll() is None and not (out / PARTIAL).exists():
            pass
        time.sleep(rng.uniform(0, 0.002))
        process.kill()
        if "Error" in (said := finish(process)):
            sys.exit(said)
        killed, saving = killed + bool(process.returncode), saving + (out / PARTIAL).exists()
        if any(out.glob("[!.]*")):
            seqloom.load(out).predict(["mot"])
        if not process.returncode or killed == count:
            finish(start(out))
            ends.append(same(out, whole))
            shutil.rmtree(out)
    verdict(f"{killed} kills, {saving} of them during a save; {sum(ends)} of {len(ends)} results equal", all(ends))


def full_disk(folder: Path, whole: Path) -> None:
    process, filler = start(folder / "model"), folder / "filler"
    next(line for line in process.stderr if "dev: " in line)
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while process.poll() is None:
            with suppress(OSError):
                file.write(bytes(4096))
    refused = "No space left" in finish(process)
    seqloom.load(folder / "model").predict(["mot"])
    filler.unlink()
    finish(start(folder / "model"))
    verdict("A full disk stops the run, which resumes to an equal result", refused and same(folder / "model", whole))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--small-disk", type=Path)
    options, whole, rivals = parser.parse_args(), RUNS / "crashes/whole", RUNS / "crashes/rivals"
    shutil.rmtree(whole.parent, ignore_errors=True)
    process, began = start(whole), time.monotonic()
    finish(process)
    kills(options.kills, whole, time.monotonic() - began)
    if options.small_disk:
        if shutil.disk_usage(options.small_disk).total > 100e6:
            sys.exit(f"{options.small_disk} is on a disk of over 100 MB, which this will not fill.")
        full_disk(options.small_disk, whole)
    first = start(rivals, "--overwrite")
    next(line for line in first.stderr if "dev: " in line)
    first.send_signal(signal.SIGSTOP)
    refused = "Another run" in finish(start(rivals, "--overwrite"))
    first.send_signal(signal.SIGCONT)
    finish(first)
    verdict("A second run is refused, and the first is unharmed", refused and same(rivals, whole))


if __name__ == "__main__":
    main()
