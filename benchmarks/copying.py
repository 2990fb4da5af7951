"""Copying, on WebNLG and on a constructed summarising task.

python benchmarks/copying.py [--minutes M]

Each system has one core. WebNLG's names are the subjects and objects of its triples; one is reproduced if the
output contains it, in any letter case.

The summaries are made by a rule, not by people: the source is three sentences of a film review, and the target is
the first ten words of the first of them, less the 60 commonest words. Most of it has to be copied.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import sacrebleu
from harness import RUNS, data_folder, machine, print_table, train_each, verdict

import seqloom

SYSTEMS = ["transformer", "pointer", "pointer coverage=0.2", "attention-rnn copying=true"]


def records(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def bleu(rows: list[dict[str, Any]]) -> float:
    most = max(len(row["references"]) for row in rows)
    streams = [[[*row["references"], *[None] * most][i] for row in rows] for i in range(most)]
    return sacrebleu.corpus_bleu([row["output"] for row in rows], streams, lowercase=True).score


def names_reproduced(rows: list[dict[str, Any]], field: str) -> str:
    hits = [
        name.lower() in row[field].lower()
        for row in rows
        for name in set(re.findall(r"<[so]> (.*?)(?= <[sp]>|$)", row["source"]))
    ]
    return f"{100 * sum(hits) / len(hits):.1f}%"


def webnlg(minutes: float) -> None:
    data, table = data_folder() / "copying", []
    common = data / "train.jsonl", "--dev", data / "dev.jsonl", "--minutes", minutes
    rows = records(data / "test.jsonl")
    seen, unseen = ([row for row in rows if row["seen"] == wanted] for wanted in (True, False))
    for system, path in zip(SYSTEMS, train_each(RUNS / "webnlg", dict.fromkeys(SYSTEMS, ()), *common), strict=True):
        for row, prediction in zip(rows, seqloom.load(path).predict(row["source"] for row in rows), strict=True):
            row["output"] = prediction.output
        table.append(
            [system, *(f"{bleu(part):.1f}" for part in (seen, unseen, rows)), names_reproduced(unseen, "output")]
        )
    table.append(["the first reference", "", "", "", names_reproduced(unseen, "target")])
    print_table(["WebNLG", "BLEU, seen", "Unseen", "All", "Names reproduced, unseen"], table)
    verdict("\npointer at 50 or more on seen categories", float(table[1][1]) >= 50)


def summaries(minutes: float) -> None:
    folder = RUNS / "summaries"
    folder.mkdir(parents=True, exist_ok=True)
    reviews = {split: records(data_folder() / f"documents/{split}.jsonl") for split in ("train", "dev", "test")}
    common = dict(Counter(word for row in reviews["train"] for word in row["text"].split()).most_common(60))
    for split, rows in reviews.items():
        pairs = []
        for sentences in ([line.split() for line in row["text"].splitlines()] for row in rows):
            for start in range(0, len(sentences) - 2, 1 if split == "train" else 12):
                source, words = sentences[start : start + 3], [w for w in sentences[start] if w not in common][:10]
                if len(words) >= 4 and sum(map(len, source)) <= 90:
                    pairs.append({"source": " ".join(map(" ".join, source)), "target": " ".join(words)})
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    flags = folder / "train.jsonl", "--dev", folder / "dev.jsonl", "--minutes", minutes
    table = []
    for system, path in zip(SYSTEMS, train_each(folder, dict.fromkeys(SYSTEMS[:2], ()), *flags), strict=False):
        scores = seqloom.load(path).evaluate(folder / "test.jsonl")
        table.append([system, *(f"{scores[name]:.1f}" for name in ("bleu", "chrf", "exact_match"))])
    print_table(["Constructed summaries", "BLEU", "chrF", "Exact"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=4, help="for WebNLG; the summaries get half")
    minutes = parser.parse_args().minutes
    print(f"{machine()}.")
    webnlg(minutes)
    summaries(minutes / 2)


if __name__ == "__main__":
    main()
