"""`language-model` on Tang quatrains: does plain sampling keep the form?

python benchmarks/poems.py

It has 2 minutes on one core.
"""

import re

from harness import RUNS, data_folder, machine, records, split_flags, train_each, verdict

import seqloom

QUATRAIN = re.compile(r"(\w{5}[，。？！]){4}|(\w{7}[，。？！]){4}")


def main() -> None:
    data = data_folder() / "poems"
    model = seqloom.load(train_each(RUNS / "poems", {"language-model": ()}, *split_flags(data), "--minutes", 2)[0])
    samples = [each.output for each in model.predict(count=1000, seed=0)[0].samples]
    formed = 100 * sum(bool(QUATRAIN.fullmatch(text)) for text in samples) / len(samples)
    repeats = len({row["text"] for row in records(data / "train.jsonl")}.intersection(samples))
    perplexity = model.evaluate(data / "test.jsonl")["perplexity"]
    print(f"{machine()}.\nTest perplexity for each character: {perplexity:.1f}. The first sample: {samples[0]}")
    verdict(f"{formed:.1f}% of 1,000 samples have the form; 95% or more", formed >= 95)
    verdict(f"{repeats} repeat a training poem; none", repeats == 0)


if __name__ == "__main__":
    main()
