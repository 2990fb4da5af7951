"""The captioning decoders on Flickr8k, all on the same features; self-critical training; and `rank`.

python benchmarks/captions.py

Each has 3 minutes on one core. The best on the dev set is then trained on CIDEr-D for 3 more.
"""

from harness import RUNS, data_folder, machine, print_table, records, repeated, scores, split_flags, train_each, verdict

import seqloom

SYSTEMS = ["m-rnn", "show-and-tell", "show-and-tell image=every-step", "show-attend-tell", "top-down", "transformer"]
METRICS = {"bleu_1": "BLEU-1", "bleu_4": "BLEU-4", "meteor": "METEOR", "rouge_l": "ROUGE-L", "cider": "CIDEr-D"}


def main() -> None:
    data = data_folder() / "captions"
    common = *split_flags(data), "--minutes", 3
    models = dict(zip(SYSTEMS, train_each(RUNS / "captions", dict.fromkeys(SYSTEMS, ()), *common), strict=True))
    best = max(models, key=lambda name: max(record["dev"]["cider"] for record in records(models[name] / "log.jsonl")))
    rewarded = f"{best} objective=self-critical reward=cider"
    (models[rewarded],) = train_each(RUNS / "captions", {rewarded: ("--init", models[best])}, *common)
    results = {name: scores(path, data / "test.jsonl", *repeated("--metric", METRICS)) for name, path in models.items()}
    print(f"{machine()}.")
    print_table(
        ["System", *METRICS.values()], [[name, *(f"{r[m]:.1f}" for m in METRICS)] for name, r in results.items()]
    )
    verdict(f"\n{best}, the best on dev, at 24 BLEU-4 or more", results[best]["bleu_4"] >= 24)
    verdict("Self-critical training raises CIDEr-D", results[rewarded]["cider"] > results[best]["cider"])

    model, rows = seqloom.load(models[best]), records(data / "test.jsonl")
    pictures, places = [data / row["image"] for row in rows], []
    for picture, row in list(zip(pictures, rows, strict=True))[::8]:
        places.append([each.input for each in model.rank(row["captions"][0], pictures)].index(picture))
    recalls = (f"{100 * sum(place < k for place in places) / len(places):.1f}% at {k}" for k in (1, 5, 10))
    print(f"Recall of rank, {len(places)} captions among {len(pictures):,} pictures: {', '.join(recalls)}.")


if __name__ == "__main__":
    main()
