"""Setting up a run: a new one, perhaps from another model's weights, or the rest of an interrupted one."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seqloom.api.describing import announce, in_use, summary
from seqloom.api.inheritance import inherit_weights, inherited_settings, refuse_changes, strangeness
from seqloom.api.preparation import Encoded, Material
from seqloom.codecs.codec import Codec
from seqloom.data.batches import Shuffler
from seqloom.data.limits import Limits
from seqloom.errors import SeqloomError
from seqloom.functions import functions_among
from seqloom.kernels.hardware import nominal_speed, training_precision
from seqloom.kernels.workers import Workers, worker_count
from seqloom.models.network import Network
from seqloom.pictures.report import report
from seqloom.recipes.defaults import Workload, choose_budget, choose_settings, fine_tuning_rate
from seqloom.recipes.recipe import Recipe
from seqloom.storage.folder import CHECKPOINT, Manifest, Saved, describe
from seqloom.training.budget import Budget
from seqloom.training.checkpoint import RunState, Saver
from seqloom.training.display import Display
from seqloom.training.methods import Methods
from seqloom.training.team import Team
from seqloom.training.trainer import Trainer
from seqloom.training.validation import Validator

SMALLEST_PART = 512  # tokens. Smaller shares of a batch are all Python, and threads would only queue for the GIL


@dataclass
class Request:
    """What the user asked for, checked."""

    out: Path
    recipe: Recipe
    given: dict[str, Any]  # settings
    budget: Budget
    seed: int | None
    team: Team
    threads: int
    display: Display
    started: float  # when the budget began, on `time.monotonic`

    @property
    def device(self) -> torch.device:
        return self.team.device


def new_run(request: Request, material: Material, init: Saved | None, workers: Workers) -> Trainer:
    recipe, given, device, seed = request.recipe, request.given, request.device, request.seed or 0
    if init:
        given = inherited_settings(recipe, given, init)
    early = recipe.parse(given)
    recipe.refuse_idle(early, request.given, material.corpus.kinds[0])
    if early.objective not in ("likelihood", "mixer") and not init and not early.likelihood_weight:
        raise SeqloomError(
            f"objective={early.objective} cannot start from nothing: a new model's outputs earn no reward. "
            "Train a model as usual first, then fine-tune it with --init."
        )
    codec = material.fit_codec(early, init.codec if init else None)
    encoded = material.encode(codec, early.max_length, request.display, workers)
    pairs = encoded.pairs
    given = recipe.adapt(early, pairs, codec) | given

    precision = training_precision(device, early.precision, coarse=codec.plain and recipe.coarse)
    speed = nominal_speed(device, precision, request.threads) * request.team.size**0.9
    work = Workload.of(recipe, pairs, codec, speed)
    budget = request.budget or choose_budget(work)
    settled = {"precision": precision, "subwords": len(codec.subwords.processor) if codec.subwords else 0}
    settings = choose_settings(recipe, given | settled, work, budget, fine_tuning=bool(init))
    _report_unfit(recipe.unfit(settings, pairs), encoded, material, request)
    limits = recipe.limits(pairs, settings.max_length)
    network = recipe.build(settings, codec, seed)
    if init:
        inherit_weights(network, codec, init)
        usual = settings.objective == "likelihood" and init.manifest.recipe == recipe.name and not codec.writes
        if usual and "learning_rate" not in given:
            plenty = min(work.tokens, work.seen(recipe, settings, budget)) / sum(map(torch.numel, network.parameters()))
            rate = fine_tuning_rate(settings, *strangeness(network, pairs, codec, init), plenty)
            settings = settings.model_copy(update={"learning_rate": rate})
        earlier = init.manifest.limits
        limits = Limits(limits.longest, max(limits.ratio, earlier.ratio), max(limits.slack, earlier.slack))

    run = {"seed": seed, "budget": asdict(budget), "init": init and init.identity, **material.fingerprint}
    run |= encoded.fingerprint
    manifest = Manifest(
        recipe=recipe.name,
        settings=settings.model_dump(exclude_none=True),
        limits=limits,
        columns=material.corpus.columns,
        run=run,
    )
    files, identity = describe(manifest, codec)
    most_parts = max(1, min(settings.batch_tokens, work.tokens) // SMALLEST_PART)
    state = RunState(asdict(budget), parts=min(worker_count(device, request.threads) * request.team.size, most_parts))
    if init:
        request.display.note(f"Starting from the weights of {init.path}.")
    announce(request, codec, settings, network, budget)
    return _trainer(
        request, material, manifest, settings, codec, encoded, network, state, Saver(request.out, identity, files)
    )


def resumed_run(request: Request, material: Material, saved: Saved, workers: Workers) -> Trainer:
    manifest, recipe = saved.manifest, request.recipe
    asked = request.given | material.fingerprint | ({} if request.seed is None else {"seed": request.seed})
    asked = {name: value for name, value in asked.items() if value != "auto" and name != "subwords"}
    remedy = f"Repeat the first command, or start a new run from these weights with --init {saved.path}."
    refuse_changes(manifest.settings | manifest.run, asked, f"Cannot resume {saved.path}", remedy)
    tensors, notes = saved.tensors(CHECKPOINT)
    state = RunState(**notes)
    if request.budget and request.budget != Budget(**state.budget):
        steps, minutes = request.budget.steps, request.budget.minutes
        state.budget = asdict(request.budget)
        state.progress = state.step / steps if steps else state.seconds / (60 * (minutes or 0))
        if state.progress >= 1:
            raise SeqloomError(
                f"{saved.path} has already trained for {state.step:,} steps in {state.seconds / 60:.2f} minutes. "
                "With --resume the budget is the total: give a larger one."
            )
    settings = recipe.parse(manifest.settings | functions_among(request.given))
    encoded = material.encode(saved.codec, settings.max_length, request.display, workers)
    refuse_changes(manifest.run, encoded.fingerprint, f"Cannot resume {saved.path}", remedy)
    network = recipe.build(settings, saved.codec)
    trainer = _trainer(
        request, material, manifest, settings, saved.codec, encoded, network, state, Saver(saved.path, saved.identity)
    )
    trainer.restore(tensors)
    done = " The budget is used up: give a larger one to train on." if state.progress >= 1 else ""
    request.display.note(f"Resuming at step {state.step:,}, {state.progress:.0%} of {Budget(**state.budget)}.{done}")
    return trainer


def _trainer(
    request: Request,
    material: Material,
    manifest: Manifest,
    settings: Methods,
    codec: Codec,
    encoded: Encoded,
    network: Network,
    state: RunState,
    saver: Saver,
) -> Trainer:
    limits, seed = manifest.limits, manifest.run["seed"]
    trained = {example.key for example in material.dev}.intersection(example.key for example in material.train)
    validator = Validator(material.dev, codec, limits, settings.selection, trained)
    objective = settings.make_objective(codec, limits, encoded.examples).to(request.device)
    request.started += encoded.seconds
    network, display, pairs = network.to(request.device), request.display, encoded.pairs
    counts = np.bincount(encoded.origins, minlength=len(material.shares)).tolist()
    shares = [(count, share.weight) for count, share in zip(counts, material.shares, strict=True)]
    shuffler = Shuffler(pairs.sizes, settings.batch_tokens, seed, shares)
    used = {name: value for name, value in settings if in_use(request.recipe, settings, name) and value is not None}
    saver.report = partial(report, manifest.recipe, summary(material, encoded, counts, codec), used)
    return Trainer(network, objective, pairs, shuffler, validator, settings, state, saver, display, request.team)


def _report_unfit(unfit: np.ndarray, encoded: Encoded, material: Material, request: Request) -> None:
    if not unfit.any():
        return
    cause = request.recipe.misfit
    if unfit.all():
        raise SeqloomError(f"Every example has {cause}")
    if request.recipe.strict:
        raise SeqloomError(f"{material.places(encoded.lines[unfit], encoded.origins[unfit])}: found {cause}")
    request.display.note(f"Nothing is learned from {unfit.sum():,} of {len(unfit):,} examples, which have {cause}")
