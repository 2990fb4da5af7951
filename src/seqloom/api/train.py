"""`seqloom.train`."""

import time
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from seqloom.api.gathering import gather
from seqloom.api.model import Column, Model, PathLike, column_list, load
from seqloom.api.runs import Request, new_run, resumed_run
from seqloom.data.corpus import Data, Reading
from seqloom.data.lines import read_lines
from seqloom.errors import SeqloomError
from seqloom.functions import functions_among, resolve
from seqloom.kernels.hardware import choose_device, choose_threads
from seqloom.kernels.workers import Workers
from seqloom.recipes import find_recipe, recipe_for
from seqloom.recipes.recipe import Recipe
from seqloom.storage.folder import Saved, read_manifest
from seqloom.storage.hub import locate
from seqloom.storage.writer import check_destination, locked
from seqloom.training.board import BoardDisplay
from seqloom.training.budget import Budget
from seqloom.training.display import Display, duration
from seqloom.training.team import Team


def train(
    data: Data,
    out: PathLike,
    *,
    recipe: str | None = None,
    dev: Data | None = None,
    also: Sequence[Data] = (),
    weights: Sequence[float] = (),
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    source: Column | Sequence[Column] | None = None,
    target: Column | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    init: PathLike | None = None,
    teacher: PathLike | None = None,
    device: str | None = None,
    threads: int | None = None,
    quiet: bool = False,
    tensorboard: PathLike | None = None,
    started: float | None = None,
) -> Model:
    """Train a model into the folder `out`, and return it. The options are those of `seqloom train`.

    `data`, `dev` and the entries of `also` are each a table's path, a pair of paths to line-aligned files, a list of
    pairs, or a list of dicts. `minutes` count from this call, or from `started` on `time.monotonic`. On Ctrl-C the
    model is saved before KeyboardInterrupt is raised.
    """
    started = time.monotonic() if started is None else started
    team, threads = Team.join(choose_device(device)), choose_threads(threads)
    folder, budget, display = Path(out), Budget(steps, minutes), Display(quiet or not team.leads)
    device = str(team.device)
    if tensorboard and team.leads:
        display = BoardDisplay(Path(tensorboard), quiet)
    if resume and overwrite:
        raise SeqloomError("--resume trains the model in --out on and --overwrite replaces it. Give only one.")
    if seed is not None and not 0 <= seed < 2**63:
        raise SeqloomError(f"--seed must be from 0 to 2^63 - 1, not {seed}.")
    if resume and read_manifest(folder) is None and not any(folder.glob("[!.]*")):
        display.note(f"{folder} holds no run to resume, so this one starts from the beginning.")
        resume = False
    if not resume:
        check_destination(folder, overwrite)
    earlier = Saved.open(folder) if resume else None if init is None else Saved.open(locate(Path(init)))

    name = recipe or (earlier and earlier.manifest.recipe)
    asked = find_recipe(name) if name else None
    if asked and earlier and earlier.manifest.recipe not in (asked.name, None if resume else asked.starts_from):
        raise SeqloomError(
            f"{earlier.path} is a {earlier.manifest.recipe} model, not {asked.name}. Leave out --recipe."
        )
    values = (_read_config(Path(config)) if config else {}) | dict(settings or {})
    if asked:
        parse_settings(asked, values)  # a slip shows before the data is read
    tutor = None if teacher is None else load(teacher, device=device, threads=threads)

    reading = reading_for(asked, values, Reading(column_list(source), target, header, encoding), earlier)
    material = gather(data, dev, reading, display, also, weights)
    chosen = recipe_for(material.corpus, asked)
    given = parse_settings(chosen, values)
    if tutor:
        material, width = material.distilled(tutor, display), tutor.settings["width"]
        if not earlier and tutor.recipe == chosen.starts_from and given.get("width", width) == width:
            earlier = Saved.open(tutor.path)
    request = Request(folder, chosen, given, budget, seed, team, threads, display, started)
    with Workers(team.device, threads) as workers:
        trainer = None if resume else new_run(request, material, earlier, workers)  # it may refuse: no folder yet
        with locked(folder) if team.leads else nullcontext():
            if trainer is None:
                trainer = resumed_run(request, material, Saved.open(folder), workers)
            else:
                check_destination(folder, overwrite)  # another run may have come and gone since the first look
            finished = trainer.run(workers, request.started, asked=bool(budget))
    if not finished:
        display.note(f"Interrupted at step {trainer.state.step:,}. {folder} is usable; add --resume to train on.")
        raise KeyboardInterrupt
    if team.leads:
        if trainer.clock.excused >= 1:
            display.note(f"Compiling took {duration(trainer.clock.excused)} outside the budget. Later runs skip it.")
        best = next(record for record in reversed(trainer.state.log) if record["best"])
        scores = ", ".join(f"{name} {value:.2f}" for name, value in best["dev"].items())
        display.note(f"Saved to {folder} after {duration(trainer.clock.elapsed)}: step {best['step']:,}, dev {scores}.")
    return load(folder, device=device, threads=threads, match=functions_among(given).get("match"))


def reading_for(
    recipe: Recipe | None, settings: Mapping[str, Any], asked: Reading, earlier: Saved | None = None
) -> Reading:
    """How a run reads its data. Cells are text, whatever they look like, if both sides' tokenizers are named."""
    named = {name.replace("-", "_") for name, value in settings.items() if value != "auto"}
    plain = earlier.codec.plain if earlier else {"source_tokenizer", "target_tokenizer"} <= named
    regions = bool(recipe and "regions" in recipe.settings.model_fields)
    like = earlier.manifest.columns if earlier else None
    return replace(
        asked,
        like=like,
        writes=recipe.target if recipe else None,
        plain=plain,
        regions=regions,
        shape=recipe.shape if recipe else "pairs",
    )


def parse_settings(recipe: Recipe, values: Mapping[str, Any]) -> dict[str, Any]:
    """A user's settings, checked and converted, with the functions that they name imported."""
    named = {name.replace("-", "_"): value for name, value in values.items()}
    takes_code = {name for name in recipe.settings.model_fields if recipe.settings.traits(name).functions}
    named |= {name: resolve(named[name]) for name in takes_code.intersection(named)}
    return recipe.parse(named).model_dump(exclude_unset=True)


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise SeqloomError(f"{path} is not valid TOML: {error}. Write one setting a line, as in width = 128.") from None
