"""Each text recipe's training and decoding, on short and on long inputs with a large vocabulary, on one core.

python benchmarks/breadth.py

The data are made up and the models barely trained, so outputs run to their limit. Speeds are in tokens a second.
"""

import random
import time
from itertools import accumulate

from harness import RUNS, machine, print_table

import seqloom
from seqloom.cli.main import keep_freed_memory

RECIPES = ("transformer", "pointer", "nat", "seq2seq", "attention-rnn", "gnmt", "ntm")
SHAPES = {"15 tokens of 2,000": (15, 2_000, 2_000), "200 tokens of 32,000": (200, 32_000, 600)}  # and the pairs
SETTINGS = {"width": 128, "batch_tokens": 4096, "source_tokenizer": "symbols", "target_tokenizer": "symbols"}


def corpus(length: int, size: int, count: int) -> list[tuple[str, str]]:
    """Every symbol occurs, and the rest are drawn by Zipf's law."""
    rng, weights = random.Random(0), list(accumulate(1 / rank for rank in range(1, size + 1)))
    drawn = [*range(size), *rng.choices(range(size), cum_weights=weights, k=length * count - size)]
    rng.shuffle(drawn)
    rows = ([f"w{n}" for n in drawn[start : start + length]] for start in range(0, len(drawn), length))
    return [(" ".join(row), " ".join(row[::-1])) for row in rows]


def decoding_speed(model: seqloom.Model, sources: list[str], **options: object) -> str:
    if "stepwise" not in model.abilities and options["beam"] > 1:
        return ""
    model.predict([sources[0][:9]], **options)
    started = time.perf_counter()
    written = sum(prediction.output.count(" ") + 2 for prediction in model.predict(sources, **options))
    return f"{written / (time.perf_counter() - started):,.0f}"


def main() -> None:
    keep_freed_memory()
    rows = []
    for shape, (length, size, count) in SHAPES.items():
        pairs = corpus(length, size, count)
        for recipe in RECIPES:
            options = {"steps": 4, "dev": pairs[:1], "threads": 1, "overwrite": True, "quiet": True}
            model = seqloom.train(pairs, RUNS / "breadth", recipe=recipe, settings=SETTINGS, **options)
            sources = [source for source, _ in pairs[: 3000 // length]]
            searches = (sources, 1), (sources[:1], 1), (sources[: len(sources) // 7], 20)
            speeds = (decoding_speed(model, inputs, beam=beam) for inputs, beam in searches)
            rows.append([shape, recipe, f"{model.log[-1]['tokens_per_second']:,}", *speeds])
    print(f"{machine()}.")
    print_table(["Inputs", "Recipe, width 128", "Training", "Greedy", "Greedy, one input", "Beam 20"], rows)


if __name__ == "__main__":
    main()
