"""`seqloom.compare`."""

import re
import shlex
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from seqloom.api.assignments import split_assignments
from seqloom.api.gathering import gather
from seqloom.api.model import Column, Model, PathLike, column_list
from seqloom.api.train import parse_settings, reading_for, train
from seqloom.codecs.media.items import Item
from seqloom.data.corpus import Corpus, Data, Example, Reading, check_shape, merge_references, read_corpus
from seqloom.errors import SeqloomError
from seqloom.metrics.text import METRICS, Tally, check_names
from seqloom.pictures import canvas
from seqloom.pictures.comparison import Comparison, Result
from seqloom.recipes import RECIPES, find_recipe, recipe_for
from seqloom.training.budget import Budget
from seqloom.training.display import Display
from seqloom.training.validation import choose_metrics

BEAMS, USUAL_BEAM = (1, 2, 5, 10), 5
LENGTH_GROUPS = 5


class System(NamedTuple):
    name: str
    folder: str
    recipe: str
    settings: dict[str, Any]


def _system(entry: str | Mapping[str, Any], shared: Mapping[str, Any], corpus: Corpus) -> System:
    if isinstance(entry, str):
        try:
            recipe, *assignments = shlex.split(entry.replace("\\", "\\\\"))
        except ValueError:
            raise SeqloomError(f"Cannot read --recipe {entry!r}. Write it as in 'attention-rnn match=dot'.") from None
        entry = {"recipe": recipe, **split_assignments(assignments)}
    chosen = recipe_for(corpus, find_recipe(entry["recipe"]) if "recipe" in entry else None)
    own = {name: value for name, value in entry.items() if name != "recipe"}
    settings = parse_settings(chosen, {**shared, **own})
    name = " ".join([chosen.name, *(f"{key}={settings[key.replace('-', '_')]}" for key in own)])
    return System(name, re.sub(r"[^\w.=-]+", "_", name)[:200], chosen.name, settings)


def compare(
    data: Data,
    out: PathLike,
    *,
    recipes: Sequence[str | Mapping[str, Any]] = (),
    dev: Data | None = None,
    test: Data | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    metric: str | None = None,
    settings: Mapping[str, Any] | None = None,
    source: Column | Sequence[Column] | None = None,
    target: Column | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    quiet: bool = False,
    **options: Any,
) -> Comparison:
    """Train each of `recipes` with the same budget, by default a minute, and write a report to the folder `out`.

    An entry is text such as "attention-rnn match=dot", or a dict such as {"recipe": "gnmt", "cell": "gru"}.
    Scores are on `test`, or else on the dev set. Other options, such as `seed` and `init`, go to `train`.
    """
    canvas.require()
    folder, display, budget = Path(out), Display(quiet), Budget(steps, minutes) or Budget(minutes=1)
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir()) and not (overwrite or resume)):
        raise SeqloomError(f"{folder} is taken. Add --resume to go on, add --overwrite, or choose another --out.")
    metric = metric and check_names([metric])[0]
    data, dev = _reusable(data), _reusable(dev)
    reading = reading_for(None, settings or {}, Reading(column_list(source), target, header, encoding))
    material = gather(data, dev, replace(reading, writes="text"), Display(quiet=True))
    kinds = material.corpus.kinds
    if kinds[1] != "text" or kinds[0] == "nothing":
        raise SeqloomError(
            f"compare needs a source and texts as targets, unlike {material.corpus.name}. Use train and evaluate."
        )
    able = [r.name for r in RECIPES.values() if r.takes(kinds) and r.shape == "pairs" and "texts" in r.abilities]
    entries = [recipes] if isinstance(recipes, str) else recipes or able
    systems = [_system(entry, settings or {}, material.corpus) for entry in entries]
    if len({system.folder for system in systems}) < len(systems):
        raise SeqloomError("Two of the systems are the same. Give each --recipe once.")
    examples, place = material.dev, "the dev set, which also chose each model's checkpoint"
    if test is not None:
        corpus = read_corpus(test, replace(reading, sources=(), target=None, like=material.corpus.columns))
        check_shape(corpus, len(examples[0].source), kinds)
        examples, place = corpus.examples, corpus.name
        for warning in corpus.warnings:
            display.note(warning)
    examples = merge_references(examples)

    _rehearse(systems, material.train, options)
    options |= {"dev": dev, "source": source, "target": target, "header": header, "encoding": encoding}
    options |= {"steps": budget.steps, "minutes": budget.minutes, "overwrite": overwrite, "resume": resume}
    models = []
    for number, system in enumerate(systems, 1):
        display.note(f"System {number} of {len(systems)}: {system.name}", "bold")
        models.append(
            train(data, folder / system.folder, recipe=system.recipe, settings=system.settings, quiet=quiet, **options)
        )

    usual = choose_metrics(examples, models[0].codec)[0]
    metric = metric or {"accuracy": "exact_match", "perplexity": "chrf"}.get(usual, usual)
    unit, groups = _length_groups(examples)
    results, first = [], None
    for system, model in zip(systems, models, strict=True):
        tallies, seconds = _decode(model, examples, metric)
        tally = tallies.get(USUAL_BEAM, tallies[1])
        drawn = tally.resampled()
        first = drawn if first is None else first
        result = Result(
            system.name,
            system.folder,
            tally.value,
            _middle(drawn),
            _middle(drawn - first),
            model.size,
            model.log[-1]["step"],
            mean(record["tokens_per_second"] for record in model.log),
            len(examples) / seconds,
            {beam: each.value for beam, each in tallies.items()},
            {name: tally.value_of(tally.counts[chosen].sum(0)) for name, chosen in groups.items()},
        )
        results.append(result)
    about = f"{budget} each, {models[0].threads} thread(s); beam {USUAL_BEAM} on {len(examples):,} examples of {place}."
    comparison = Comparison(metric, about, unit, results)
    comparison.save(folder)
    display.note(f"Wrote the report and its plots to {folder}.")
    return comparison


def _reusable(data: Any) -> Any:
    return list(data) if isinstance(data, Iterator) else data


def _rehearse(systems: Sequence[System], examples: Sequence[Example], options: dict[str, Any]) -> None:
    """A step of each system, so that any refusal comes before the long runs, and no budget pays for compiling."""
    rows = [(*example.source, example.targets[0]) for example in examples[:: len(examples) // 40 + 1]]
    columns: dict[str, Any] = {"source": range(1, len(rows[0])), "target": len(rows[0])}
    with tempfile.TemporaryDirectory() as scratch:
        for system in systems:
            place = Path(scratch, system.folder)
            train(
                rows, place, recipe=system.recipe, settings=system.settings, steps=2, quiet=True, **columns, **options
            )


def _decode(model: Model, examples: Sequence[Example], metric: str) -> tuple[dict[int, Tally], float]:
    """The metric at each beam width, and the seconds that the usual one took."""
    tallies, seconds = {}, {}
    for beam in BEAMS if "stepwise" in model.abilities else [1]:
        started = time.perf_counter()
        predictions = model.predict([example.source for example in examples], beam=beam)
        seconds[beam] = time.perf_counter() - started
        tallies[beam] = METRICS[metric].tally([p.output for p in predictions], [e.targets for e in examples])
    return tallies, seconds.get(USUAL_BEAM, seconds[1])


def _middle(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    return low, high


def _length_groups(examples: Sequence[Example]) -> tuple[str, dict[str, np.ndarray]]:
    """A unit of length that no tokenizer affects, and masks for about equal groups of examples by length: the
    source's, or beside media the target's.
    """
    texts = [example.targets[:1] if isinstance(example.source[0], Item) else example.source for example in examples]
    words = np.array([len(" ".join(each).split()) for each in texts])
    characters = np.array([sum(map(len, each)) for each in texts])
    unit, lengths = ("words", words) if words.mean() >= 4 else ("characters", characters)
    groups = np.searchsorted(np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS), lengths)
    masks = [groups == group for group in np.unique(groups)]
    return unit, {"–".join(dict.fromkeys(map(str, (lengths[m].min(), lengths[m].max())))): m for m in masks}
