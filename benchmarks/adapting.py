"""Making do with little data: fine-tuning on 500 examples, and back-translation. Every run has one core.

python benchmarks/adapting.py [fine-tuning] [back-translation]
"""

import random
import sys
from pathlib import Path

from harness import RUNS, data_folder, machine, multi30k, multi30k_model, print_table, repeated, scores, seqloom

FOLDER, PAIRS = RUNS / "adapting", 5000


def written(name: str, lines: list[str]) -> Path:
    (FOLDER / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return FOLDER / name


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def trained(name: str, minutes: float, *arguments: object) -> Path:
    seqloom("train", *arguments, "--out", FOLDER / name, "--minutes", minutes, "--threads", 1, "--overwrite", "--quiet")
    return FOLDER / name


def fine_tuning() -> None:
    g2p, french, rows = data_folder() / "g2p", RUNS / "long-fre", []
    if not french.exists():
        seqloom("train", g2p / "fre/train.tsv", "--dev", g2p / "fre/dev.tsv", "--out", french, "--minutes", 5)
    english = [[line.lower() for line in lines_of(g2p / f"cmudict/{split}.tsv")] for split in ("train", "test")]
    tasks = {
        "French to English pronunciation, % right": (french, *english, "exact_match"),
        "French to Bulgarian pronunciation, % right": (
            french,
            *(lines_of(g2p / f"bul/{split}.tsv") for split in ("train", "test")),
            "exact_match",
        ),
        "Multi30k, 500 further pairs, BLEU": (
            multi30k_model("multi30k", "--minutes", 3),
            *([f"{a}\t{b}" for a, b in zip(*map(lines_of, multi30k(s)), strict=True)] for s in ("dev", "test")),
            "bleu",
        ),
    }
    for name, (start, train, test, metric) in tasks.items():
        few, test = written("few.tsv", random.Random(0).sample(train, 500)), written("test.tsv", test)
        models = start, trained("scratch", 0.4, few), trained("tuned", 0.4, few, "--init", start)
        rows.append([name, *(f"{scores(model, test, '--metric', metric)[metric]:.1f}" for model in models)])
    print_table(["500 examples, 24 s", "The first model", "From scratch", "With `--init`"], rows)


def back_translation() -> None:
    (german, english), dev = map(lines_of, multi30k("train")), repeated("--dev", multi30k("dev"))
    pair, alone = (
        (written("few.de", german[:PAIRS]), written("few.en", english[:PAIRS])),
        written("alone.en", english[PAIRS:]),
    )
    seqloom("predict", trained("reverse", 1, *pair[::-1]), alone, "--beam", 1, "--out", FOLDER / "made.de")
    systems = {
        f"{PAIRS:,} pairs": trained("plain", 2, *pair, *dev),
        f"And {len(english) - PAIRS:,} back-translated, `--weight 0.5`": trained(
            "more", 2, *pair, *dev, "--also", f"{FOLDER / 'made.de'},{alone}", "--weight", 0.5
        ),
    }
    results = {name: scores(model, *multi30k("test")) for name, model in systems.items()}
    print_table(
        ["Data, 2 minutes", "BLEU", "chrF"], [[n, f"{r['bleu']:.1f}", f"{r['chrf']:.1f}"] for n, r in results.items()]
    )


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    studies = {"fine-tuning": fine_tuning, "back-translation": back_translation}
    print(f"{machine()}.")
    for study in sys.argv[1:] or studies:
        studies[study]()
