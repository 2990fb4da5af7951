"""The Neural Turing machine on longer inputs than it was trained on, beside an LSTM.

python benchmarks/turing.py

Copying has 350 steps for each of five seeds, and the LSTM 1.5 minutes. Recall has 1,800 steps for each of two
seeds, and the dev set picks one. Each run has one core.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import RUNS, machine, print_table, train_each, verdict

import seqloom

FOLDER = RUNS / "turing"
COPIER = "ntm feedback=false width=48 slots=96 slot_size=16 batch_tokens=512 validations=1"
RECALLER = "ntm feedback=false width=96 slots=32 slot_size=20 batch_tokens=768 learning_rate=0.015 dropout=0"


def examples(task: str) -> Path:
    path = FOLDER / f"{task}.tsv"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{a}\t{b}\n" for a, b in seqloom.generate(task, 100_000)), encoding="utf-8")
    return path


def bit_error(model: Path, task: str, length: int, bits: int) -> float:
    """In percent. All the bits of a vector that is missing, surplus or no vector are wrong."""
    sources, targets = zip(*seqloom.generate(task, 200, length, length, seed=1), strict=True)
    wrong = 0
    for prediction, target in zip(seqloom.load(model).predict(sources, beam=1), targets, strict=True):
        written, wanted = prediction.output.split(), target.split()
        wrong += bits * abs(len(written) - len(wanted))
        for a, b in zip(written, wanted, strict=False):
            wrong += sum(((ord(x) - 97) ^ (ord(y) - 97)).bit_count() for x, y in zip(a, b, strict=True))
    return 100 * wrong / (bits * sum(len(target.split()) for target in targets))


def main() -> None:
    copy, recall = examples("copy"), examples("associative-recall")
    runs = {f"`ntm`, seed {seed}": (f"copy-{seed}", COPIER, copy, "--steps", 350, "--seed", seed) for seed in range(5)}
    runs["LSTM (`seq2seq`)"] = "copy-lstm", "seq2seq", copy, "--minutes", 1.5
    runs |= {f"recall {seed}": (f"recall-{seed}", RECALLER, recall, "--steps", 1800, "--seed", seed) for seed in (0, 1)}
    with ThreadPoolExecutor(2) as pool:
        *models, first, second = pool.map(lambda run: train_each(FOLDER / run[0], {run[1]: run[2:]})[0], runs.values())
    errors = [[bit_error(model, "copy", length, 8) for length in (20, 40, 80)] for model in models]
    print(f"{machine()}.")
    rows = [[name, *(f"{error:.2f}" for error in row)] for name, row in zip(runs, errors, strict=False)]
    print_table(["Copying, % of bits wrong", "Length 20", "40", "80"], rows)
    verdict("\nUnder 1% at length 80 for 4 of 5 seeds", sum(row[-1] < 1 for row in errors[:5]) >= 4)
    recallers = sorted((first, second), key=lambda path: min(each["dev"]["cer"] for each in seqloom.load(path).log))
    error, other = (bit_error(model, "associative-recall", 6, 6) for model in recallers)
    verdict(f"Recall at 6 items has {error:.2f}% of bits wrong ({other:.2f}% for the other seed); under 1%", error < 1)


if __name__ == "__main__":
    main()
