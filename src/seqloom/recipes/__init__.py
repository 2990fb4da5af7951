"""Each named system: which parts, and which defaults."""

from seqloom.errors import SeqloomError, unknown
from seqloom.recipes.captioning import M_RNN, SHOW_AND_TELL, SHOW_ATTEND_TELL, TOP_DOWN
from seqloom.recipes.nat import NAT
from seqloom.recipes.pixels import PIXEL_GRID, PIXEL_RNN
from seqloom.recipes.recipe import Recipe, name_kinds
from seqloom.recipes.recurrent import ATTENTION_RNN, GNMT, SEQ2SEQ
from seqloom.recipes.signals import SPEECH_TO_TEXT, STROKES_TO_TEXT, VIDEO_TO_TEXT
from seqloom.recipes.synthesis import HANDWRITING, TEXT_TO_SPEECH
from seqloom.recipes.transformer import POINTER, TRANSFORMER

RECIPES = {
    recipe.name: recipe
    for group in (
        (TRANSFORMER, POINTER, NAT, SEQ2SEQ, ATTENTION_RNN, GNMT),
        (M_RNN, SHOW_AND_TELL, SHOW_ATTEND_TELL, TOP_DOWN),
        (VIDEO_TO_TEXT, SPEECH_TO_TEXT, STROKES_TO_TEXT, TEXT_TO_SPEECH, HANDWRITING, PIXEL_GRID, PIXEL_RNN),
    )
    for recipe in group
}
DEFAULTS = VIDEO_TO_TEXT, SPEECH_TO_TEXT, STROKES_TO_TEXT, TRANSFORMER, TEXT_TO_SPEECH, HANDWRITING, PIXEL_GRID
AS_TEXT = "If the cells are plain text, say so with --set source_tokenizer=characters --set target_tokenizer=characters"


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]


def recipe_for(kinds: tuple[str, str], data: str, asked: Recipe | None = None) -> Recipe:
    """The recipe that was `asked` for, if it takes these kinds of source and target; or else the default for them."""
    if found := next((recipe for recipe in ([asked] if asked else DEFAULTS) if recipe.takes(kinds)), None):
        return found
    able = [recipe.name for recipe in RECIPES.values() if recipe.takes(kinds)]
    cause = (
        f"{asked.name} goes from {name_kinds(asked.sources)} to {name_kinds([asked.target])}"
        if asked
        else "no recipe does"
    )
    remedy = f"Check --source and --target{', or choose from: ' + ', '.join(able) if able else ''}."
    hint = (
        f" {AS_TEXT}." if not {*kinds} <= {"text", "nothing"} and (not asked or asked.takes(("text", "text"))) else ""
    )
    raise SeqloomError(
        f"{data} goes from {name_kinds(kinds[:1])} to {name_kinds(kinds[1:])}, and {cause}. {remedy}{hint}"
    )
