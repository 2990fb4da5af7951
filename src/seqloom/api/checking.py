"""`seqloom.check`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqloom.api.gathering import gather
from seqloom.api.model import Column, column_list
from seqloom.api.preparation import Material, list_faults
from seqloom.api.train import reading_for
from seqloom.codecs.codec import Codec
from seqloom.codecs.media.items import Item, Unreadable, name_kinds
from seqloom.codecs.tokenizers import Characters
from seqloom.data.corpus import Data, Reading
from seqloom.errors import printable
from seqloom.recipes import find_recipe, recipe_for
from seqloom.training.display import Display
from seqloom.training.methods import Methods

SAMPLES = 5
COUNTS = ", as {tokens}; {shortest:,} to {longest:,} of them, and {median:,} in the median"


@dataclass(frozen=True)
class Checked:
    recipe: str  # that training would choose
    examples: int  # for training; of a large corpus, those in its sample
    dev: int
    notes: list[str]  # how the data was read
    sides: dict[str, dict[str, Any]]  # the source's and the target's kind; for text also its tokens and their counts
    samples: list[dict[str, Any]]
    warnings: list[str]

    def __str__(self) -> str:
        lines = [*self.notes, f"Recipe: {self.recipe}", ""]
        for name, side in self.sides.items():
            counts = COUNTS.format(**side) if "tokens" in side else ""
            lines.append(f"{name.capitalize()}: {name_kinds([side['kind']])}{counts}")
        samples = [f"Line {s['line']}: {' | '.join(s['source'])!r:.70} -> {s['target']!r:.70}" for s in self.samples]
        verdict = [f"Warning: {text}" for text in self.warnings] or ["Nothing looks wrong."]
        return printable("\n".join([*lines, "", *samples, "", *verdict]))


def _lengths(material: Material, settings: Methods) -> dict[str, tuple[str, np.ndarray]]:
    """For each side of text, the kind of its tokens and their count in each example."""
    (source, target), train, found = material.corpus.kinds, material.train, {}
    columns = material.columns(train, settings.structure)
    tokenizers = material.tokenizers(settings, columns)
    if target != "text":  # the codec takes its last column for the target
        tokenizers, columns = [*tokenizers, Characters()], [*columns, ("",)]
    codec = Codec.fit(tokenizers, columns, structure=settings.structure)
    if source == "text":
        kinds = " + ".join(each.kind for each in codec.sources)
        found["source"] = kinds, codec.encode_sources([e.source for e in train])
    if target == "text":
        found["target"] = codec.target.kind, codec.encode_targets([e.targets[0] for e in train])
    return {name: (kind, np.array([len(each.ids) - 1 for each in encoded])) for name, (kind, encoded) in found.items()}


def _missing(material: Material) -> Iterator[tuple[str, int, str]]:
    """Media are only fetched, not decoded."""
    sets = (material.corpus.name, material.train), (material.dev_name, material.dev)
    cells = {
        (cell, cell.folder): (name, e.line, cell)
        for name, rows in sets
        for e in rows
        for cell in e.source + e.targets
        if isinstance(cell, Item)
    }
    for name, line, item in cells.values():
        try:
            item.read()
        except Unreadable as fault:
            yield name, line, f"{item.label} {fault}"


def check(
    data: Data,
    *,
    dev: Data | None = None,
    recipe: str | None = None,
    source: Column | Sequence[Column] | None = None,
    target: Column | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Checked:
    """What `train` would read with these options, and what looks wrong in it."""
    asked = find_recipe(recipe) if recipe else None
    reading = reading_for(asked, {}, Reading(column_list(source), target, header, encoding))
    material = gather(data, dev, reading, Display(quiet=True))
    chosen, train, kinds = recipe_for(material.corpus, asked), material.train, material.corpus.kinds
    settings, warnings = chosen.parse({}), list(material.doubts)
    sides: dict[str, dict[str, Any]] = {"source": {"kind": kinds[0]}, "target": {"kind": kinds[1]}}
    if "text" in kinds:
        for name, (tokens, counts) in _lengths(material, settings).items():
            low, middle, high = map(int, np.quantile(counts, [0, 0.5, 1]))
            sides[name] |= {"tokens": tokens, "shortest": low, "median": middle, "longest": high}
            if len(long := np.flatnonzero(counts >= settings.max_length)):
                place = material.places(np.array([train[n].line for n in long]), 0 * long)
                warnings.append(f"{place}: the {name} has over {settings.max_length:,} tokens, and would be skipped.")
    warnings += list_faults(_missing(material))
    spread = (train[n] for n in np.unique(np.linspace(0, len(train) - 1, SAMPLES).astype(int)))
    samples = [{"line": e.line, "source": list(e.source), "target": e.targets[0]} for e in spread]
    held = len(material.dev) * material.held_out
    return Checked(chosen.name, len(train), held, list(material.notes), sides, samples, warnings)
