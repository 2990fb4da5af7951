"""Can a reader of real handwriting read words that the generator has never written?

python benchmarks/handwriting.py

A tenth of UNIPEN's vocabulary is kept out of the generator's training. Each model has 10 minutes on one core.
"""

import json
import random

from harness import RUNS, data_folder, machine, print_table, records, scores, split_flags, train_each, verdict

import seqloom


def main() -> None:
    data, folder = data_folder() / "strokes", RUNS / "handwriting"
    words = sorted({row["text"] for row in records(data / "train.jsonl")})
    unseen = sorted(random.Random(0).sample(words, len(words) // 10))
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("train.jsonl", "dev.jsonl"):
        kept = (json.dumps(row) + "\n" for row in records(data / name) if row["text"] not in unseen)
        (folder / name).write_text("".join(kept), encoding="utf-8")
    systems = {"handwriting": split_flags(folder), "strokes-to-text": split_flags(data)}
    generator, reader = map(seqloom.load, train_each(folder, systems, "--minutes", 10))
    wanted, right = unseen * 4, {}
    for neatness in (0, None, 3):
        traces = [prediction.media for prediction in generator.predict(wanted, seed=0, neatness=neatness)]
        read = zip(reader.predict(traces), wanted, strict=True)
        right[neatness] = 100 * sum(prediction.output == word for prediction, word in read) / len(wanted)
    real = scores(reader.path, data / "test.jsonl", "--metric", "exact_match")["exact_match"]
    print(f"{machine()}.\n{len(unseen)} unseen words, each written four times.")
    rows = [[f"Generated, neatness {'default' if n is None else n}", f"{value:.1f}"] for n, value in right.items()]
    print_table(["Strokes", "Words read correctly, %"], [["Real, by unseen writers", f"{real:.1f}"], *rows])
    verdict("\n70% of unseen words are read correctly", right[None] >= 70)


if __name__ == "__main__":
    main()
