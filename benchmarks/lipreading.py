"""`video-to-text` on GRID: with and without the attention regulariser, and live.

python benchmarks/lipreading.py

Each has 6 minutes on one core.
"""

from statistics import mean

from harness import RUNS, data_folder, machine, print_table, records, scores, split_flags, train_each, verdict

import seqloom

SYSTEMS = ["video-to-text", "video-to-text attention_regulariser=0.05", "video-to-text live=true"]


def main() -> None:
    data = data_folder() / "video"
    models = train_each(RUNS / "lipreading", dict.fromkeys(SYSTEMS, ()), *split_flags(data), "--minutes", 6)
    errors = [[scores(m, data / "test.jsonl", "--metric", "wer", "--beam", k)["wer"] for k in (5, 1)] for m in models]
    print(f"{machine()}.")
    steps = (records(model / "log.jsonl")[-1]["step"] for model in models)
    rows = [[name, f"{n:,}", f"{a:.1f}", f"{b:.1f}"] for name, n, (a, b) in zip(SYSTEMS, steps, errors, strict=True)]
    print_table(["System", "Steps", "Word error rate", "Greedy"], rows)
    verdict("\nA word error rate of 15% or lower", errors[0][0] <= 15)
    live = seqloom.load(models[-1])
    times = [[piece.seconds for piece in live.live(data / row["video"])] for row in records(data / "test.jsonl")]
    first, last = (mean(each[place] for each in times) for place in (0, -1))
    print(f"Live, in clips of 3 s: the first piece comes after {first:.2f} s and the last after {last:.2f} s.")


if __name__ == "__main__":
    main()
