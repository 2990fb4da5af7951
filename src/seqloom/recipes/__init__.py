"""Each named system: which parts, and which defaults."""

from seqloom.errors import unknown
from seqloom.recipes.nat import NAT
from seqloom.recipes.recipe import Recipe
from seqloom.recipes.recurrent import ATTENTION_RNN, GNMT, SEQ2SEQ
from seqloom.recipes.transformer import POINTER, TRANSFORMER

RECIPES = {recipe.name: recipe for recipe in (TRANSFORMER, POINTER, NAT, SEQ2SEQ, ATTENTION_RNN, GNMT)}
DEFAULT = TRANSFORMER


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]
