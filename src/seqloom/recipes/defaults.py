"""Choosing size, batch, rate and regularisation from the data and the budget.

Everything follows from two numbers: the tokens in the data, and the tokens that the budget lets a model of a
given size see. The constants were set on dev sets of translation, pronunciation and inflection, and of each medium.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.images import Grid
from seqloom.data.batches import Pairs
from seqloom.recipes.parts import inlet_weights
from seqloom.recipes.recipe import Recipe, Tempering
from seqloom.training.budget import Budget
from seqloom.training.methods import Methods

SEEN_PER_WEIGHT = 4  # with fewer tokens than this, a smaller model gets further in the same time
WEIGHTS_PER_TOKEN = 5  # of the data: more weights than this only memorise it
FEW_WEIGHTS = 200_000  # no text is too little for this many
OVERHEAD = 340_000  # what a token costs beside its products, as if it passed through this many more weights
REWARD_CAUTION = 100  # a reward's gradient is so noisy that it needs this much lower a rate, and twice the batch
START_UP = 6  # seconds


def tempering_for(codec: Codec) -> Tempering:
    if codec.writes:
        return Tempering(0.02, 0.35) if codec.writes.levels else Tempering(0.2, 0.35, 1, 0.2)
    if codec.reads and not isinstance(codec.reads, Grid):
        return Tempering(0.35, 0.45, 0.6, 0.4)
    return Tempering(0.4, hasty=True) if codec.plain else Tempering()


@dataclass(frozen=True)
class Workload:
    source_tokens: int
    target_tokens: int
    outputs: int  # the size of the output layer
    speed: float  # operations a second
    inlet: Callable[[int], int] = lambda width: 0  # weights that a row of media passes through on its way in
    tempering: Tempering = Tempering()  # noqa: RUF009

    @classmethod
    def of(cls, recipe: Recipe, pairs: Pairs, codec: Codec, speed: float) -> Self:
        outputs = codec.writes.levels or codec.writes.width if codec.writes else codec.vocabulary.output_size
        sizes = pairs.sources.layout.size, pairs.targets.layout.size
        return cls(*sizes, outputs, speed, partial(inlet_weights, codec), recipe.tempering or tempering_for(codec))

    @property
    def tokens(self) -> int:
        return self.source_tokens + self.target_tokens

    def seen(self, recipe: Recipe, settings: Methods, budget: Budget) -> float:
        """The tokens, of both sides, that training will get through."""
        if budget.steps:
            return budget.steps * min(self.batch(settings, math.inf), self.tokens)
        source, target = recipe.weights(settings)
        source += self.inlet(settings.width)
        products = source * self.source_tokens + (target + settings.width * self.outputs) * self.target_tokens
        seconds = 60 * (budget.minutes or 0)
        return (
            max(seconds - START_UP, seconds / 2)
            * self.speed
            / (6 * settings.effort * (products / self.tokens + OVERHEAD))
        )

    def batch(self, settings: Methods, seen: float) -> int:
        """A longer run can afford larger batches, which cost less for each token."""
        wanted = self.tempering.batch * min(2 * seen**0.5, 8 * self.tokens**0.5)
        return settings.batch_tokens or 256 * round(_clamp(wanted / 256, 1, 64))


def _clamp(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))


def choose_budget(work: Workload) -> Budget:
    """About five minutes for a million tokens on two cores, and from a quarter of a minute to ten."""
    return Budget(minutes=_clamp(round(4 * 1e9 * work.tokens**0.5 / work.speed) / 4, 0.25, 10))


def fine_tuning_rate(settings: Methods, surprise: float, new_share: float, tokens_per_weight: float) -> float:
    """The usual rate would undo what a model knows. It is approached only if the data is strange to the model, has
    new symbols, or is plentiful enough to teach it all again. A `surprise` of 1 is the loss of guessing.
    """
    share = max(surprise**3, 0.3 * min(1, 100 * new_share), tokens_per_weight / WEIGHTS_PER_TOKEN)
    return float(f"{settings.learning_rate * _clamp(share, 0.01, 1):.2g}")


def choose_settings(
    recipe: Recipe, given: dict[str, Any], work: Workload, budget: Budget, fine_tuning: bool = False
) -> Methods:
    """`given`, and a choice for every setting that it leaves open."""
    sizes = (recipe.parse(size | given) for size in recipe.sizes)
    settings, *larger = (recipe.parse(recipe.complete(s) | s.model_dump(exclude_unset=True)) for s in sizes)
    useful = max(work.tokens * WEIGHTS_PER_TOKEN, FEW_WEIGHTS * work.tempering.hasty)
    for candidate in larger:
        trainable = work.tempering.size * work.seen(recipe, candidate, budget) / SEEN_PER_WEIGHT
        if sum(recipe.weights(candidate)) <= min(trainable, useful):
            settings = candidate
    seen = work.seen(recipe, settings, budget)
    batch = work.batch(settings, math.inf if budget.steps else seen)
    steps = budget.steps or seen / min(batch, work.tokens)
    rate = 0.015 * (128 / settings.width) ** 0.5 * min(1, 600 / steps) ** 0.25
    if fine_tuning and settings.objective != "likelihood":
        rate, batch = rate / REWARD_CAUTION, 2 * batch
    highest = 0.025 if work.tempering.hasty else 0.018
    rest = {
        "batch_tokens": batch,
        "dropout": round(work.tempering.dropout * _clamp(0.05 * math.log2(seen / work.tokens / 2.5), 0, 0.3), 2),
        "learning_rate": float(
            f"{work.tempering.rate * min(rate, highest) / (1 if settings.optimizer == 'muon' else 4):.2g}"
        ),
    }
    if work.tempering.hasty and not fine_tuning:  # early gradients go stale within a few steps
        haste = {"momentum": round(1 - 1 / _clamp(steps / 80, 6, 20), 2), "warmup_steps": _clamp(steps // 40, 10, 30)}
        settings = recipe.parse(haste | settings.model_dump(exclude_unset=True))
    return recipe.parse(rest | settings.model_dump(exclude_none=True))
