"""Train on public data with no flags but the budget, recipe and columns, and score on the test sets.

python benchmarks/quality.py [TASK ...] [--scale N]

The budgets are meant for two cores with bfloat16. On a processor without it they are tripled, unless
--scale says otherwise. The tasks whose names start with long- run only if they are named.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

from harness import RUNS, ask_hardware, data_folder, machine, multi30k, print_table, repeated, seqloom

from seqloom.data.corpus import Reading, read_corpus
from seqloom.data.split import split_dev

OFFICIAL = {"fre": 8.5, "kor": 16.3, "bul": 18.3, "geo": 0.0}  # % of words that SIGMORPHON 2021's ensemble got wrong


class Task(NamedTuple):
    minutes: float
    train: list[Path]
    dev: list[Path]
    test: list[Path]
    shown: list[str]  # the first is held against the target
    target: float | None = None
    flags: tuple[str, ...] = ()
    long: bool = False  # then it runs only if it is named


def hold_out(path: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """Move the lines of 1,000 sources to a test file. All lines stay as they are."""
    held = {example.line for example in split_dev(read_corpus(path, Reading()).examples)[1]}
    lines, train, test = path.read_bytes().splitlines(keepends=True), RUNS / "train.txt", RUNS / "test.txt"
    for file, wanted in ((train, False), (test, True)):
        file.write_bytes(b"".join(line for number, line in enumerate(lines, 1) if (number in held) == wanted))
    return [train], [], [test]


def tasks(data: Path) -> dict[str, Task]:
    splits = ("train", "dev", "test")
    german_english = [multi30k(split) for split in splits]
    g2p = {name: [[data / f"g2p/{name}/{split}.tsv"] for split in splits] for name in (*OFFICIAL, "cmudict")}
    english_german = [files[::-1] for files in german_english]
    german = [[data / f"inflection/german/{split}.tsv"] for split in ("train-high", "dev", "test")]
    columns = ("--source", "1", "--source", "3", "--target", "2")
    return {
        "multi30k": Task(3, *german_english, ["bleu", "chrf"], 37),
        "multi30k-rnn": Task(10, *german_english, ["bleu", "chrf"], 35, ("--recipe", "attention-rnn")),
        "g2p-french": Task(2, *g2p["fre"], ["wrong words", "wer"], 9.5),
        "inflection-german": Task(3, *german, ["exact_match", "cer"], flags=columns),
        "tatoeba-chinese": Task(3, *hold_out(data / "tatoeba/cmn.txt"), ["bleu", "chrf"]),
        **{f"long-{n}": Task(5, *g2p[n], ["wrong words"], OFFICIAL[n], long=True) for n in OFFICIAL},
        "long-cmudict": Task(30, *g2p["cmudict"], ["wrong words", "wer"], 22, long=True),
        "long-de-en": Task(30, *german_english, ["bleu", "chrf"], 41, long=True),
        "long-en-de": Task(60, *english_german, ["bleu", "chrf"], long=True),
    }


def run(name: str, task: Task, scale: float) -> list[object]:
    folder, minutes = RUNS / name, task.minutes * scale
    dev = repeated("--dev", task.dev)
    training = seqloom("train", *task.train, *dev, *task.flags, "--out", folder, "--minutes", minutes, "--overwrite")
    scores = json.loads(seqloom("evaluate", folder, *task.test, "--json").output)
    scores["wrong words"] = 100 - scores["exact_match"]  # what work on pronunciation calls word error rate
    print(name, json.dumps(scores), flush=True)
    value, verdict = round(scores[task.shown[0]], 6), "none"
    if task.target is not None:
        met = value <= task.target if task.shown[0] == "wrong words" else value >= task.target
        verdict = f"{task.target:g}, {'met' if met else 'MISSED'}"
    shown = ", ".join(f"{metric} {scores[metric]:.1f}" for metric in task.shown)
    return [name, f"{minutes:g}", f"{training.seconds:.0f}", f"{training.megabytes:.0f}", shown, verdict]


def main() -> None:
    RUNS.mkdir(exist_ok=True)
    known = tasks(data_folder())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", help=", ".join(known))
    parser.add_argument("--scale", type=float, help="what to multiply the budgets by")
    options = parser.parse_args()
    if strange := set(options.tasks) - set(known):
        parser.error(f"no task {min(strange)!r}; choose from {', '.join(known)}")
    scale = options.scale or (1 if ask_hardware("float_precision(cpu)") == "bfloat16" else 3)
    rows = [run(name, known[name], scale) for name in options.tasks or [n for n in known if not known[n].long]]
    print(f"\n{machine()}. Budgets multiplied by {scale:g}.")
    print_table(["Task", "`--minutes`", "Seconds", "Peak MB", "Test scores, beam 5", "Target"], rows)


if __name__ == "__main__":
    main()
