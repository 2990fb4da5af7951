"""`memory-network` on bAbI 1k, all 20 tasks jointly, by task and by number of hops.

python benchmarks/babi.py

Each run has 5 minutes on one core. The default of three hops has two seeds, and the dev set picks one.
"""

import re
import zipfile
from pathlib import Path
from statistics import mean

from harness import RUNS, data_folder, machine, print_table, train_each, verdict

import seqloom

HOPS = (1, 2, 3)


def files(split: str) -> list[Path]:
    with zipfile.ZipFile(data_folder() / "babi/tasks_1-20_v1-2.zip") as archive:
        names = (name for name in archive.namelist() if "/en/" in name and name.endswith(f"_{split}.txt"))
        paths = [Path(archive.extract(name, RUNS / "babi")) for name in names]
    return sorted(paths, key=lambda path: int(re.findall(r"\d+", path.name)[0]))


def main() -> None:
    systems, tests = {f"memory-network hops={hops}": () for hops in HOPS}, files("test")
    common, default = (*files("train"), "--minutes", 5), list(systems)[-1]
    *fewer, first = map(seqloom.load, train_each(RUNS / "babi", systems, *common))
    (second,) = train_each(RUNS / "babi/seed-1", {default: ("--seed", 1)}, *common)
    restarts = first, seqloom.load(second)
    models = [*fewer, max(restarts, key=lambda model: max(record["dev"]["accuracy"] for record in model.log))]
    errors = [[100 - model.evaluate(path)["accuracy"] for path in tests] for model in models]
    rows = [[path.stem[2:-5].replace("_", " "), *row] for path, *row in zip(tests, *errors, strict=True)]
    rows.append(["Mean", *map(mean, errors)])
    print(f"{machine()}.")
    head = ["Task, % wrong", *(f"{hops} hop{'s' * (hops > 1)}" for hops in HOPS)]
    print_table(head, [[name, *(f"{value:.1f}" for value in values)] for name, *values in rows])
    verdict(f"\nWith three hops the mean error is {rows[-1][-1]:.2f}%; 12.4% or lower", rows[-1][-1] <= 12.4)


if __name__ == "__main__":
    main()
