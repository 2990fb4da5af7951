"""Train on public data with no flags but the budget, recipe and columns, and score on the test sets.

python benchmarks/quality.py [TASK ...] [--scale N] [--threads N]

The budgets are meant for two cores with bfloat16. On a processor without it they are tripled, unless
--scale says otherwise. The tasks whose names start with long- run only if they are named.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

from harness import RUNS, ask_hardware, data_folder, machine, multi30k, print_table, repeated, seqloom
from sacrebleu import corpus_bleu
from sacremoses import MosesPunctNormalizer, MosesTokenizer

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
        "long-en-de": Task(60, *english_german, ["moses bleu", "bleu", "chrf"], 41.02, long=True),
    }


def moses_bleu(model: Path, sources: Path, references: Path) -> float:
    """BLEU as Wu et al. (2021) report it: in lower case, after Moses' normaliser and tokeniser."""
    normalizer, tokenizer = MosesPunctNormalizer("de"), MosesTokenizer("de")
    outputs, wanted = (
        [tokenizer.tokenize(normalizer.normalize(line.lower()), return_str=True) for line in text.splitlines()]
        for text in (seqloom("predict", model, sources).output, references.read_text(encoding="utf-8"))
    )
    bleu = corpus_bleu(outputs, [wanted], tokenize="none", force=True)
    print(f"The references have {bleu.ref_len} words; the paper's have 12103.")
    return bleu.score


def run(name: str, task: Task, scale: float, threads: int | None) -> list[object]:
    folder, minutes = RUNS / name, task.minutes * scale
    flags = *repeated("--dev", task.dev), *task.flags, *(("--threads", threads) if threads else ())
    training = seqloom("train", *task.train, *flags, "--out", folder, "--minutes", minutes, "--overwrite")
    scores = json.loads(seqloom("evaluate", folder, *task.test, "--json").output)
    scores["wrong words"] = 100 - scores["exact_match"]  # what work on pronunciation calls word error rate
    if "moses bleu" in task.shown:
        scores["moses bleu"] = moses_bleu(folder, *task.test)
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
    parser.add_argument("--threads", type=int, help="for training; the default is all cores")
    options = parser.parse_args()
    if strange := set(options.tasks) - set(known):
        parser.error(f"no task {min(strange)!r}; choose from {', '.join(known)}")
    scale = options.scale or (1 if ask_hardware("float_precision(cpu)") == "bfloat16" else 3)
    names = options.tasks or [name for name in known if not known[name].long]
    rows = [run(name, known[name], scale, options.threads) for name in names]
    print(f"\n{machine()}. Budgets multiplied by {scale:g}.")
    print_table(["Task", "`--minutes`", "Seconds", "Peak MB", "Test scores, beam 5", "Target"], rows)


if __name__ == "__main__":
    main()
