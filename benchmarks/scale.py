"""Preparation time and memory for large corpora, made from Multi30k.

python benchmarks/scale.py

The goals are 5 million pairs in under 2 GB, and a time that grows linearly.
"""

import os
import random
import tempfile
from pathlib import Path

from harness import machine, multi30k, print_table, seqloom, verdict

COUNTS = (500_000, 5_000_000)


def write_corpus(folder: Path, count: int) -> list[Path]:
    """Each line is a sentence and the last word of another, so hardly any two are alike."""
    for path in multi30k("train"):
        lines, draw = path.read_text(encoding="utf-8").splitlines(), random.Random(0).choice
        with (folder / path.name).open("w", encoding="utf-8") as file:
            file.writelines(f"{draw(lines)} {draw(lines).split()[-1]}\n" for _ in range(count))
    return [folder / path.name for path in multi30k("train")]


def main() -> None:
    rows = []
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["SEQLOOM_CACHE"] = f"{folder}/cache"
            flags = "--steps", 50, "--threads", 1, "--set", "width=128", "--out", f"{folder}/model", "--overwrite"
            data = write_corpus(Path(folder), count)
            first, again = (seqloom("train", *data, *flags) for _ in range(2))
        rows.append([f"{count:,}", f"{first.seconds:.0f}", f"{again.seconds:.0f}", f"{first.megabytes:,.0f}"])
    print(f"{machine()}.")
    print_table(["Pairs", "Seconds, with 50 steps", "From the cache", "Peak MB"], rows)
    verdict("\nUnder 2 GB", first.megabytes < 2000)


if __name__ == "__main__":
    main()
