"""Each named system: which parts, and which defaults."""

from seqloom.errors import unknown
from seqloom.recipes import attention_rnn, transformer
from seqloom.recipes.recipe import Recipe

RECIPES: dict[str, Recipe] = {recipe.name: recipe for recipe in (transformer.RECIPE, attention_rnn.RECIPE)}
DEFAULT = transformer.RECIPE


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]
