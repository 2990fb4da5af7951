"""Nine small experiments from the textbook, each with a picture. docs/lessons.md goes through them.

python examples/lessons.py FOLDER [LESSON ...]
"""

import math
import random
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

import seqloom
from seqloom.codecs.media.items import Item
from seqloom.kernels.layout import Layout
from seqloom.models.layers import Recurrent
from seqloom.pictures.canvas import ACCENT, canvas, render
from seqloom.pictures.tree import Node, draw_tree
from seqloom.search.beam import Beam
from seqloom.search.loop import search
from seqloom.training.objectives.penalties import regulariser

Lesson = tuple[Any, bytes]  # what it found, and a PNG
SMALL = {"width": 32, "metric": "last", "validations": 1}


def train(rows: list[Any], recipe: str, steps: int = 80, **settings: Any) -> seqloom.Model:
    settings |= {} if recipe == "pixel-grid" else {"dropout": 0, "label_smoothing": 0}
    with tempfile.TemporaryDirectory() as folder:
        return seqloom.train(rows, folder, recipe=recipe, steps=steps, settings=SMALL | settings, quiet=True)


def bars(values: dict[str, float], unit: str) -> bytes:
    with canvas(3.5, 0.3 * len(values) + 0.4, values) as figure:
        axes = figure.add_subplot(xlabel=unit)
        axes.bar_label(axes.barh([*values], [*values.values()], color=ACCENT), fmt="%.2f", padding=3)
        axes.margins(x=0.22)
        axes.invert_yaxis()
        return render(figure, "png")


def language_model() -> Lesson:
    model, line = train([{"text": "床前明月光"}], "language-model", 40, network="recurrent"), "床前明月光"
    orders = line, line[::-1], "床前明光月", line[:3]
    scores = {text: score.score for text, score in zip(orders, model.score([{"text": t} for t in orders]), strict=True)}
    return model.predict(beam=1)[0].output, bars(scores, "log-probability")


def memory() -> Lesson:
    inputs, outputs = torch.zeros(100, 1), {}
    inputs[0] = 1e-4  # so small that the cell's tanh is a straight line
    with canvas(3.5, 2, []) as figure:
        axes = figure.add_subplot(xlabel="step", ylabel="output")
        for w in (1.01, 0.99):
            layer = Recurrent("rnn", 1, 1).requires_grad_(False)
            layer.gates.weight[:], layer.recurrent[:] = 1, w
            series = layer(inputs, Layout(np.array([100])))[0][:, 0] / inputs[0]
            axes.plot(range(1, 101), series, label=f"w = {w}")
            outputs[w] = round(float(series[-1]), 2)
        axes.legend(frameon=False)
        return outputs, render(figure, "png")


def attention() -> Lesson:
    words = {
        "机器": "machine",
        "学习": "learning",
        "深度": "deep",
        "翻译": "translation",
        "语言": "language",
        "模型": "model",
    }
    rng = random.Random(0)
    drawn = [rng.choices([*words], k=rng.randint(1, 4)) for _ in range(300)]
    rows = [("".join(each), " ".join(words[word] for word in each)) for each in drawn]
    tokens = {"source_tokenizer": "characters", "target_tokenizer": "symbols"}
    seen = train(rows, "attention-rnn", 150, match="additive", query="previous", guided_attention=1, **tokens).explain(
        "机器学习"
    )
    with tempfile.TemporaryDirectory() as folder:
        seen.save(path := Path(folder, "attention.png"))
        return (seen.output, round(float(seen.attention[1, 2:4].sum()), 2)), path.read_bytes()


def beam_search() -> Lesson:
    chance_of_b = {"": 0.4, "A": 0.6, "AA": 0.6, "AB": 0.6, "B": 0.9, "BA": 0.6, "BB": 0.9}
    nodes: dict[str, float] = {"": 0}

    class Table:
        """A search needs only `start` and `step`, so a table can stand in for a model. A is 1, and B is 2."""

        def __init__(self, prefixes: list[str]) -> None:
            self.prefixes = prefixes

        def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
            chances = np.array([[1 - chance_of_b[prefix], chance_of_b[prefix]] for prefix in self.prefixes], "f")
            order = np.argsort(-chances)
            return np.log(np.take_along_axis(chances, order, 1)), order + 1

        def start(self) -> tuple["Table", "Table"]:
            return self, self

        def step(self, state: "Table", parents: np.ndarray, tokens: np.ndarray) -> tuple["Table", "Table"]:
            after = Table(
                [state.prefixes[parent] + " AB"[token] for parent, token in zip(parents, tokens, strict=True)]
            )
            return after, after

    found = {width: search(Table([""]), Beam(np.array([3]), 0, width, 0))[0][0] for width in (1, 2)}
    best = {width: "".join(" AB"[token] for token in h.tokens) for width, h in found.items()}
    for prefix, b in chance_of_b.items():
        nodes |= {prefix + "A": nodes[prefix] + math.log(1 - b), prefix + "B": nodes[prefix] + math.log(b)}
    tree = [Node(tuple(map(ord, p)), p[-1], score, best[2].startswith(p)) for p, score in nodes.items() if p]
    return best, draw_tree(tree, "start", "png")


def dialogue() -> Lesson:
    dialogues, chances = [["Hi", "Hello"], ["Hey", "Hello", "Hi", "How are you"]], {}
    for name, history in (("with history", 10), ("last turn only", 1)):
        (score,) = train(dialogues, "hred", history=history).score([("Hey\nHello\nHi", "Hello")])
        chances[name] = round(math.exp(score.score), 2)
    return chances, bars(chances, "chance of saying Hello again")


def feeding() -> Lesson:
    rows, crossed, shares = [("你好", "高兴想笑"), ("你好", "难过想哭")], ("高兴想哭", "难过想笑"), {}
    soft = {"feed": "distribution", "schedule": "constant", "reference_share": 0}
    for name, settings in (("the chosen token", {}), ("the whole distribution", soft)):
        (drawn,) = train(rows, "seq2seq", 100, **settings).predict(["你好"], count=400, seed=0, soft=bool(settings))
        shares[name] = sum(each.output in crossed for each in drawn.samples) / 400
    scores = train(rows, "nat", 100, length="end", glancing=0).score([("你好", text) for text in crossed])
    shares["nothing: all at once"] = round(sum(math.exp(each.score) for each in scores), 2)
    return shares, bars(shares, "share of crossed replies")


def metrics() -> Lesson:
    from sacrebleu import sentence_bleu

    bleu = sentence_bleu("The dog is is fast", ["The dog is running fast"])
    precisions = {f"{n}-grams: {a}/{b}": a / b for n, a, b in zip(range(1, 5), bleu.counts, bleu.totals, strict=True)}
    return [*precisions], bars(precisions, "precision")


def even_attention() -> Lesson:
    weights, real = (
        torch.stack([torch.eye(4)[[1, 1, 1, 1]], torch.full((4, 4), 0.25)]),
        torch.ones(2, 4, dtype=torch.bool),
    )
    costs = regulariser(weights, real, real).tolist()
    with canvas(4, 2, []) as figure:
        for axes, each, cost in zip(figure.subplots(1, 2, sharey=True), weights.numpy(), costs, strict=True):
            axes.imshow(each, cmap="Blues", vmin=0, vmax=1)
            axes.set(title=f"cost {cost:g}", xlabel="frame", xticks=range(4), yticks=range(4))
        figure.axes[0].set_ylabel("word")
        return costs, render(figure, "png")


def pixels() -> Lesson:
    def picture(bits: tuple[int, ...]) -> tuple[Item]:
        return (Item.of(f"{bits}.pgm", content=b"P5 3 3 255\n" + bytes(255 * bit for bit in bits)),)

    model = train([picture(row * 3) for row in product((0, 1), repeat=3)], "pixel-grid", 100)
    every = list(product((0, 1), repeat=9))
    chances = np.exp([score.score for score in model.score([picture(bits) for bits in every])])
    with canvas(6.5, 0.8, []) as figure:
        for axes, n in zip(figure.subplots(1, 10), np.argsort(-chances), strict=False):
            axes.imshow(np.reshape(every[n], (3, 3)), cmap="Blues", vmin=-0.2, vmax=1)
            axes.set_axis_off()
            axes.set_title(f"{chances[n]:.3f}")
        return round(float(chances.sum()), 2), render(figure, "png")


LESSONS = {
    f.__name__: f
    for f in (language_model, memory, attention, beam_search, dialogue, feeding, metrics, even_attention, pixels)
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not LESSONS.keys() >= set(sys.argv[2:]):
        sys.exit(f"{__doc__}\nLessons: {', '.join(LESSONS)}")
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or LESSONS:
        found, image = LESSONS[name]()
        (folder / f"{name}.png").write_bytes(image)
        print(f"{name}: {found}", flush=True)
