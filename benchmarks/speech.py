"""Recognition and synthesis, on spoken digits and on AN4. A recogniser trained on real speech judges the synthesis.

python benchmarks/speech.py

Each model has one core: 2 minutes for the digits, and 6 for AN4.
"""

from pathlib import Path

from harness import RUNS, data_folder, machine, print_table, scores, train_each, verdict

import seqloom
from seqloom.metrics.text import wer

SYSTEMS = {"speech-to-text": (), "text-to-speech": ()}


def texts(path: Path) -> list[str]:
    return [line.split("\t")[1] for line in path.read_text(encoding="utf-8").splitlines()]


def round_trip(recogniser: Path, synthesiser: Path, wanted: list[str]) -> list[str]:
    sounds = [prediction.media for prediction in seqloom.load(synthesiser).predict(wanted, seed=0)]
    return [prediction.output for prediction in seqloom.load(recogniser).predict(sounds)]


def main() -> None:
    rows, right = [], {}
    for name, minutes in (("fsdd", 2), ("an4", 6)):
        data = data_folder() / "speech" / name
        models = train_each(RUNS / "speech" / name, SYSTEMS, data / "train.tsv", "--minutes", minutes)
        wanted = texts(data / "test.tsv")
        if name == "an4":
            wanted = sorted(set(wanted) - set(texts(data / "train.tsv")))
        heard, real = round_trip(*models, wanted), scores(models[0], data / "test.tsv", "--metric", "wer")["wer"]
        right[name] = 100 * sum(a == b for a, b in zip(heard, wanted, strict=True)) / len(wanted)
        rows.append([name, real, wer(heard, [[text] for text in wanted]).value, right[name], len(wanted)])
    print(f"{machine()}.")
    head = ["Data", "Word error rate, real", "Synthesised", "Synthesised and exact", "Texts synthesised"]
    print_table(head, [[name, *(f"{value:.1f}" for value in values), count] for name, *values, count in rows])
    verdict("\nAN4 at a word error rate of 20% or lower", rows[1][1] <= 20)
    verdict("90% of synthesised digits are recognised", right["fsdd"] >= 90)


if __name__ == "__main__":
    main()
