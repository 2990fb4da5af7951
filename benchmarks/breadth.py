"""The speed of every recipe and every search option, through the library and the command line, on one core.

python benchmarks/breadth.py [text] [options] [others]

text: made-up data, short and long with a large vocabulary. The models are barely trained, so outputs are long.
options: the default Multi30k model, and the long Transformer of `text`.
others: the models that the other benchmarks have left in runs/, on their test sets.
"""

import random
import sys
import time
from itertools import accumulate
from pathlib import Path
from statistics import median

from harness import RUNS, data_folder, machine, multi30k, multi30k_model, print_table
from harness import seqloom as command

import seqloom
from seqloom.cli.main import tune_memory
from seqloom.data.corpus import Reading, read_corpus
from seqloom.recipes import find_recipe

RECIPES = ("transformer", "pointer", "nat", "seq2seq", "attention-rnn", "gnmt", "ntm")
SHAPES = {"15 tokens of 2,000": (15, 2_000, 2_000), "200 tokens of 32,000": (200, 32_000, 600)}  # and the pairs
SETTINGS = {"width": 128, "batch_tokens": 4096, "source_tokenizer": "symbols", "target_tokenizer": "symbols"}
OPTIONS = [
    *({"beam": width} for width in (1, 5, 20)),
    *({name: value} for name, value in (("nbest", 5), ("coverage_penalty", 0.2), ("no_repeat", 3), ("sample", True))),
    *({name: value} for name, value in (("top_k", 5), ("top_p", 0.8), ("count", 8), ("noise", 0.3), ("soft", True))),
    {"mbr": "chrf"},
]
OTHERS = {  # patterns of folders in runs/, and their data
    "captions/*": "captions/test.jsonl",
    "lipreading/video-to-text": "video/test.jsonl",
    "speech/an4/*": "speech/an4/test.tsv",
    "handwriting/*": "strokes/test.jsonl",
    "pixels/pixel-*": None,
    "poems/*": None,
    "dialogue/*": "dialogue/test.jsonl",
    "reviews/*": "documents/test.jsonl",
    "tagging/tagger": "tagging/test.conllu",
    "babi/*hops=3": RUNS / "babi/tasks_1-20_v1-2/en/qa2_two-supporting-facts_test.txt",
}


def corpus(length: int, size: int, count: int) -> list[tuple[str, str]]:
    """Every symbol occurs, and the rest are drawn by Zipf's law."""
    rng, weights = random.Random(0), list(accumulate(1 / rank for rank in range(1, size + 1)))
    drawn = [*range(size), *rng.choices(range(size), cum_weights=weights, k=length * count - size)]
    rng.shuffle(drawn)
    rows = ([f"w{n}" for n in drawn[start : start + length]] for start in range(0, len(drawn), length))
    return [(" ".join(row), " ".join(row[::-1])) for row in rows]


def timed(model: seqloom.Model, inputs: list, options: dict) -> tuple[list[seqloom.Prediction], float]:
    """The best of up to five runs, which stop after two once they have taken a second."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 5 and sum(times) < 1):
        started = time.perf_counter()
        predictions = model.predict(inputs, **options)
        times.append(time.perf_counter() - started)
    return predictions, min(times)


def decoding_speed(model: seqloom.Model, sources: list[str], **options: object) -> str:
    if "stepwise" not in model.abilities and options["beam"] > 1:
        return ""
    predictions, seconds = timed(model, sources, options)
    return f"{sum(prediction.output.count(' ') + 2 for prediction in predictions) / seconds:,.0f}"


def barely_trained(pairs: list[tuple[str, str]], recipe: str) -> seqloom.Model:
    options = {"steps": 4, "dev": pairs[:1], "threads": 1, "overwrite": True, "quiet": True}
    return seqloom.train(pairs, RUNS / "breadth", recipe=recipe, settings=SETTINGS, **options)


def rate(model: seqloom.Model, inputs: list[object], **options: object) -> str:
    """Inputs a second."""
    value = len(inputs) / timed(model, inputs, options)[1]
    return f"{value:,.{int(value < 20)}f}"


def whole_command(model: seqloom.Model, inputs: list[object], **options: object) -> str:
    """Seconds, with the start-up."""
    rows = (str(getattr(each[0], "path", "\t".join(each))) if isinstance(each, tuple) else each for each in inputs)
    if model.codec.kinds[0] == "strokes":
        rows = (each[0] for each in inputs)
    between = "\t" if model.codec.structure.parts == "turns" else " "
    (RUNS / "inputs.txt").write_text("".join(row.replace("\n", between) + "\n" for row in rows), encoding="utf-8")
    flags = [f"--{name.replace('_', '-')}{f'={value}' * (value is not True)}" for name, value in options.items()]
    out = RUNS / ("made" if model.codec.writes else "outputs.txt")
    return f"{command('predict', model.path, RUNS / 'inputs.txt', *flags, '--threads', 1, '--out', out).seconds:.1f}"


def text() -> None:
    rows = []
    for shape, (length, size, count) in SHAPES.items():
        pairs = corpus(length, size, count)
        for recipe in RECIPES:
            model, sources = barely_trained(pairs, recipe), [source for source, _ in pairs[: 3000 // length]]
            searches = (sources, 1), (sources[:1], 1), (sources[: len(sources) // 7], 20)
            speeds = (decoding_speed(model, inputs, beam=beam) for inputs, beam in searches)
            rows.append([shape, recipe, f"{model.log[-1]['tokens_per_second']:,}", *speeds])
    print_table(["Inputs", "Recipe, width 128", "Training", "Greedy", "Greedy, one input", "Beam 20"], rows)


def options() -> None:
    model, pairs = seqloom.load(multi30k_model("multi30k", "--minutes", 3), threads=1), corpus(200, 32_000, 600)
    sentences, large = (
        multi30k("test")[0].read_text(encoding="utf-8").splitlines()[:200],
        barely_trained(pairs, "transformer"),
    )
    rows = [
        [
            " ".join(f"`{name}={value}`" for name, value in each.items()),
            rate(model, sentences[:1], **each),
            rate(model, sentences, **each),
            whole_command(model, sentences, **each),
            rate(large, [source for source, _ in pairs[:2]], **each),
        ]
        for each in OPTIONS
    ]
    print_table(["Option", "One sentence", "200 sentences", "Their command, seconds", "200 tokens of 32,000"], rows)


def others() -> None:
    rows = {}
    for pattern, data in OTHERS.items():
        for folder in (path.parent for path in sorted(RUNS.glob(f"{pattern}/model.json"))):
            if (model := seqloom.load(folder, threads=1)).recipe in rows:
                continue
            inputs: list[object] = [""] * 32
            if data:
                reading = Reading(
                    like=model.columns, writes=model.codec.kinds[1], shape=find_recipe(model.recipe).shape
                )
                examples = read_corpus(Path(data_folder(), data), reading).examples
                inputs = list(dict.fromkeys(example.source for example in examples))[:32]
            training = f"{median(record['tokens_per_second'] for record in model.log):,.0f}"
            rows[model.recipe] = [
                model.recipe,
                training,
                rate(model, inputs[:1]),
                rate(model, inputs),
                whole_command(model, inputs),
            ]
    print_table(
        ["Recipe", "Training, target tokens/s", "One input", "32 inputs", "Their command, seconds"], [*rows.values()]
    )


if __name__ == "__main__":
    tune_memory()
    print(f"{machine()}.")
    parts = {part.__name__: part for part in (text, options, others)}
    for name in sys.argv[1:] or parts:
        parts[name]()
