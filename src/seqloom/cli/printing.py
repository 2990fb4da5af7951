"""Results as lines of text."""

import json
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from seqloom.cli.streams import one_line
from seqloom.errors import SeqloomError, printable
from seqloom.inference.results import Prediction, Ranked, Score

if TYPE_CHECKING:
    from seqloom.recipes.recipe import Recipe

logger = logging.getLogger("seqloom")


def as_json(fields: dict[str, Any]) -> str:
    """One line, even for readers that also break lines at U+0085, U+2028 and U+2029."""
    text = json.dumps(fields, ensure_ascii=False)
    return text.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def prediction_lines(
    inputs: Sequence[str] | None, predictions: Sequence[Prediction], json: bool, listed: bool
) -> Iterator[str]:
    """A model without a source has no `inputs`, and its lists are of bare outputs."""
    for number, prediction in enumerate(predictions):
        if json:
            yield as_json(prediction.as_json())
            continue
        for each in prediction.nbest or prediction.samples or [prediction]:
            if listed and inputs:
                cells = (one_line(text, cell=True) for text in (inputs[number], each.output))
                yield "\t".join([*cells, _number(each.score)])
            else:
                yield one_line(each.output)


def rank_lines(ranked: Sequence[Ranked], top: int | None, json: bool) -> Iterator[str]:
    for each in ranked:
        if each.error:
            logger.warning("Left out: %s.", printable(each.error))
    if not (scored := [each for each in ranked if each.score is not None]):
        raise SeqloomError("None of the files could be ranked.")
    for path, score, _ in scored[:top]:
        yield as_json({"input": path, "score": score}) if json else f"{one_line(path, cell=True)}\t{_number(score)}"


def score_lines(scores: Sequence[Score], json: bool) -> Iterator[str]:
    return (as_json(score.as_json()) if json else _number(score.score) for score in scores)


def metric_lines(results: dict[str, Any], json: bool) -> Iterator[str]:
    if json:
        yield as_json(results)
        return
    for name, value in results.items():
        if name not in ("signatures", "confusion"):
            shown = "-" if value is None else value if name == "count" else f"{value:.2f}"
            yield f"{name:<14}{shown:>8}  {results['signatures'].get(name, '')}".rstrip()
    if confusion := results.get("confusion"):
        yield from _confusion_lines(confusion)


def _confusion_lines(counts: dict[str, dict[str, int]], most: int = 24) -> Iterator[str]:
    labels = sorted(counts.keys() | {output for row in counts.values() for output in row})
    if len(labels) > most:
        yield f"\nThe confusion matrix has {len(labels):,} labels; --json prints it."
        return
    names = [printable(one_line(label))[:16] or "(none)" for label in labels]
    rows: list[list[object]] = [
        ["", *names],
        *([name, *(counts.get(a, {}).get(b, 0) for b in labels)] for a, name in zip(labels, names, strict=True)),
    ]
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    yield "\nA row for each right label, a column for each output:"
    yield from (" ".join(str(cell).rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)


def recipe_lines(recipe: "Recipe") -> Iterator[str]:
    yield f"{recipe.name}: {recipe.summary}"
    yield f"Data: {recipe.data}"
    yield f"Abilities: {', '.join(sorted(recipe.abilities))}"
    yield "\nSettings, for --set KEY=VALUE or --config. 'auto' follows from the data, the budget and the hardware."
    for name, field in recipe.settings.model_fields.items():
        choices = [choice for choice in recipe.settings.choices(name) if choice != "auto"]
        about = f"{field.description}: {', '.join(choices)}" if choices else field.description
        default = "auto" if field.default is None else str(field.default).lower()
        if not recipe.lacks(name):
            yield f"  {name:<23}{default:<17}{about}"


class Warnings:
    """Names the lines of a stream of predictions that deserve a look, without flooding the terminal."""

    MOST = 20  # of each mild kind

    def __init__(self, name: str | None) -> None:
        """`name` is that of the file whose lines the inputs are, if they are."""
        self.name, self.line, self.cut, self.strange = name, 0, 0, 0
        self.named: set[str] = set()

    def check(self, predictions: Sequence[Prediction]) -> None:
        for prediction in predictions:
            self.line += 1
            if prediction.error:
                self._warn(f"{prediction.error}. Its output is blank.")
            elif not all(each.finished for each in (prediction, *prediction.samples)):
                self.cut += 1
                if self.cut <= self.MOST:
                    self._warn("the output reached the length limit and is unfinished.")
            if prediction.unplaced:
                self._warn(f"could not place {', '.join(map(repr, prediction.unplaced))}.")
            if prediction.unknown:
                self.strange += 1
                new = not self.named.issuperset(prediction.unknown) and len(self.named) < 10_000
                if new or self.strange <= self.MOST:
                    self.named.update(prediction.unknown)
                    self._warn(f"never seen in training: {', '.join(map(repr, prediction.unknown))}.")

    def summarise(self) -> None:
        for count, what in ((self.cut, "are unfinished"), (self.strange, "had symbols never seen in training")):
            if count > self.MOST:
                logger.warning("%s: %d lines in all %s; --json marks each.", self.name or "The inputs", count, what)

    def _warn(self, text: str) -> None:
        logger.warning(
            printable(f"{self.name}, line {self.line}: {text}" if self.name else f"Input {self.line}: {text}")
        )
