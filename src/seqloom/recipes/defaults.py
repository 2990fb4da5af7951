"""Choosing size and regularisation from the data and the budget.

Everything follows from two numbers: the tokens in the data, and how many passes over them the budget buys.
"""

import math
from dataclasses import dataclass
from typing import Any

from seqloom.recipes.recipe import Recipe
from seqloom.training.budget import Budget
from seqloom.training.settings import Settings


@dataclass(frozen=True)
class Workload:
    source_tokens: int
    target_tokens: int
    examples: int
    outputs: int  # the size of the output layer
    speed: float  # operations a second

    @property
    def tokens(self) -> int:
        return self.source_tokens + self.target_tokens

    def epochs(self, recipe: Recipe, settings: Settings, budget: Budget) -> float:
        """Passes over the data that the budget buys."""
        if budget.steps:
            return budget.steps * min(1, settings.batch_tokens / self.tokens)
        source, target = recipe.weights(settings)
        products = source * self.source_tokens + (target + settings.width * self.outputs) * self.target_tokens
        return 60 * (budget.minutes or 0) * self.speed / (6 * products)


def _clamp(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))


def choose_budget(work: Workload) -> Budget:
    """Enough for some twenty passes of a small model, from half a minute to ten."""
    return Budget(minutes=_clamp(round(2 * work.tokens * 1e8 / work.speed / 60) / 2, 0.5, 10))


def choose_settings(recipe: Recipe, given: dict[str, Any], work: Workload, budget: Budget) -> Settings:
    """`given`, and a choice for every setting that it leaves open."""
    batch = {"batch_tokens": int(_clamp(2 ** round(math.log2(4 * work.tokens**0.5)), 256, 16384))}
    candidates = [recipe.parse(batch | size | recipe.complete(size | given) | given) for size in recipe.sizes]
    settings = candidates[0]
    for larger in candidates[1:]:
        if work.epochs(recipe, larger, budget) >= 12 and sum(recipe.weights(larger)) <= 12 * work.tokens:
            settings = larger
    epochs = work.epochs(recipe, settings, budget)
    rest = {
        "dropout": round(_clamp(0.05 * math.log2(epochs / 4), 0, 0.3), 2),
        "learning_rate": round(8e-3 * (128 / settings.width) ** 0.5 / (1 if settings.optimizer == "muon" else 3), 5),
        "weight_decay": 0.1,
    }
    return recipe.parse(rest | settings.model_dump(exclude_none=True))
