"""Does `hred` use the history? DailyDialog's test set, less the dialogues that training has too.

python benchmarks/dialogue.py

It has 3 minutes on one core. Replies count from the third turn on, and intervals resample whole dialogues.
"""

from itertools import pairwise

import numpy as np
from harness import RUNS, data_folder, machine, print_table, records, split_flags, train_each, verdict

import seqloom
from seqloom.metrics.text import Tally


def main() -> None:
    data = data_folder() / "dialogue"
    model = seqloom.load(train_each(RUNS / "dialogue", {"hred": ()}, *split_flags(data), "--minutes", 3)[0])
    known = {pair for row in records(data / "train.jsonl") for pair in pairwise(row["turns"])}
    dialogues = [row["turns"] for row in records(data / "test.jsonl") if len(row["turns"]) > 2]
    dialogues = [turns for turns in dialogues if known.isdisjoint(pairwise(turns))]
    replies = [(number, n) for number, turns in enumerate(dialogues) for n in range(2, len(turns))]
    histories = {
        "True": lambda number, n: dialogues[number][:n],
        "The last turn only": lambda number, n: dialogues[number][n - 1 : n],
        "Another dialogue's, then the last turn": lambda number, n: [
            *dialogues[number - 1][: n - 1],
            dialogues[number][n - 1],
        ],
    }
    tallies = {}
    for name, history in histories.items():
        scores = model.score([{"source": "\n".join(history(d, n)), "target": dialogues[d][n]} for d, n in replies])
        sums = np.zeros((len(dialogues), 2))
        np.add.at(sums, [number for number, _ in replies], [(-score.score, score.tokens) for score in scores])
        tallies[name] = Tally(sums, lambda total: float(np.exp(total[0] / total[1])))
    true = tallies["True"].resampled()
    gaps = {
        name: np.quantile(tally.resampled() - true, [0.025, 0.975]) for name, tally in tallies.items() if name != "True"
    }
    print(f"{machine()}.\n{len(replies):,} replies in {len(dialogues):,} dialogues.")
    rows = [
        [name, f"{t.value:.1f}", "{:+.1f} to {:+.1f}".format(*gaps[name]) if name in gaps else ""]
        for name, t in tallies.items()
    ]
    print_table(["History", "Perplexity", "Against the true one, 95% interval"], rows)
    verdict("\nThe true history is best, beyond the interval", all(low > 0 for low, _ in gaps.values()))


if __name__ == "__main__":
    main()
