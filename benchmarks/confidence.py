"""How well confidence is calibrated, and how well it tells right from wrong, on the pronunciation test sets.

python benchmarks/confidence.py

It uses the models of `quality.py long-fre` and the like, and trains those that are missing.
"""

from collections import defaultdict

import numpy as np
from harness import RUNS, data_folder, machine, print_table, verdict
from harness import seqloom as command
from sklearn.metrics import roc_auc_score

import seqloom

MINUTES = {"fre": 5, "kor": 5, "bul": 5, "geo": 5, "cmudict": 30}
BINS, REVIEWED = 10, 0.2


def measured(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each test word's confidence, and whether its output is right."""
    data, folder, known = data_folder() / "g2p" / name, RUNS / f"long-{name}", defaultdict(set)
    if not folder.exists():
        command("train", data / "train.tsv", "--dev", data / "dev.tsv", "--out", folder, "--minutes", MINUTES[name])
    for line in (data / "test.tsv").read_text(encoding="utf-8").splitlines():
        word, phonemes = line.split("\t")
        known[word].add(phonemes)
    predictions = seqloom.load(folder).predict(list(known))
    right = [p.output in wanted for p, wanted in zip(predictions, known.values(), strict=True)]
    return np.array([p.confidence for p in predictions]), np.array(right)


def main() -> None:
    rows, errors, areas = [], [], []
    for name in MINUTES:
        confidence, right = measured(name)
        bins = (confidence * BINS).astype(int).clip(max=BINS - 1)
        errors.append(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
        rows.append([name, f"{100 * right.mean():.1f}", f"{errors[-1]:.3f}", "", ""])
        if (~right).sum() >= 10:
            areas.append(roc_auc_score(right, confidence))
            caught = (~right[np.argsort(confidence)[: round(REVIEWED * len(right))]]).sum() / (~right).sum()
            rows[-1][3:] = f"{areas[-1]:.3f}", f"{100 * caught:.0f}"
    print(f"{machine()}.")
    print_table(["Data", "Right, %", "Calibration error", "Area under ROC", "Errors in the least sure fifth, %"], rows)
    verdict("Calibration error under 0.05", max(errors) < 0.05)
    verdict("Area of 0.8 or more", min(areas) >= 0.8)


if __name__ == "__main__":
    main()
