"""Each named system: which parts, and which defaults."""

from collections import Counter
from statistics import mean

from seqloom.codecs.media.items import name_kinds
from seqloom.data.corpus import Corpus
from seqloom.errors import SeqloomError, unknown
from seqloom.recipes.captioning import M_RNN, SHOW_AND_TELL, SHOW_ATTEND_TELL, TOP_DOWN
from seqloom.recipes.labelling import CLASSIFIER, HAN, MEMORY_NETWORK, TAGGER
from seqloom.recipes.language import HRED, LANGUAGE_MODEL
from seqloom.recipes.nat import NAT
from seqloom.recipes.pixels import PIXEL_GRID, PIXEL_RNN
from seqloom.recipes.recipe import Recipe
from seqloom.recipes.recurrent import ATTENTION_RNN, GNMT, SEQ2SEQ
from seqloom.recipes.signals import SPEECH_TO_TEXT, STROKES_TO_TEXT, VIDEO_TO_TEXT
from seqloom.recipes.synthesis import HANDWRITING, TEXT_TO_SPEECH
from seqloom.recipes.transformer import POINTER, TRANSFORMER
from seqloom.recipes.turing import NTM

RECIPES = {
    recipe.name: recipe
    for group in (
        (TRANSFORMER, POINTER, NAT, SEQ2SEQ, ATTENTION_RNN, GNMT, NTM),
        (LANGUAGE_MODEL, HRED, MEMORY_NETWORK, CLASSIFIER, HAN, TAGGER),
        (M_RNN, SHOW_AND_TELL, SHOW_ATTEND_TELL, TOP_DOWN),
        (VIDEO_TO_TEXT, SPEECH_TO_TEXT, STROKES_TO_TEXT, TEXT_TO_SPEECH, HANDWRITING, PIXEL_GRID, PIXEL_RNN),
    )
    for recipe in group
}
BUILT_IN = frozenset(RECIPES)
BY_SHAPE = {"turns": HRED, "questions": MEMORY_NETWORK, "tags": TAGGER, "labels": CLASSIFIER}
DEFAULTS = (
    VIDEO_TO_TEXT,
    SPEECH_TO_TEXT,
    STROKES_TO_TEXT,
    TRANSFORMER,
    TEXT_TO_SPEECH,
    HANDWRITING,
    PIXEL_GRID,
    LANGUAGE_MODEL,
)
FEW_TO_COPY = 400  # examples. With a thousand, a Transformer learns to copy and does better
AS_TEXT = "If the cells are plain text, say so with --set source_tokenizer=characters --set target_tokenizer=characters"


def register(recipe: Recipe) -> None:
    """Make a recipe of your own known by its name, to train it and to open its models."""
    if recipe.name in BUILT_IN:
        raise SeqloomError(f"seqloom has a recipe {recipe.name!r}. Give yours another name.")
    RECIPES[recipe.name] = recipe


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]


def shape_of(corpus: Corpus) -> str:
    """What the data says, or "labels" for texts whose few targets come again and again."""
    targets = Counter(example.targets[0] for example in corpus.examples)
    few = 2 <= len(targets) <= min(100, targets.total() / 20) and corpus.kinds == ("text", "text")
    if corpus.shape == "questions" and mean(target.count(" ") for target in targets.elements()) > 0.5:
        return "pairs"  # these answers are to be written, not chosen
    return "labels" if few and corpus.shape == "pairs" else corpus.shape


def _needs_copying(corpus: Corpus) -> bool:
    """Whether targets repeat much of their sources, in too few examples to learn that from."""
    examples = corpus.examples
    if corpus.kinds != ("text", "text") or len(examples) > FEW_TO_COPY:
        return False
    triples = ((e.targets[0][i : i + 3], e.source) for e in examples for i in range(min(len(e.targets[0]) - 2, 200)))
    found = [any(triple in text for text in source) for triple, source in triples]
    return sum(found) > 0.4 * len(found)


def recipe_for(corpus: Corpus, asked: Recipe | None = None) -> Recipe:
    """The recipe that was `asked` for, if it takes the data's kinds of source and target; or else the default."""
    kinds, data, asked = corpus.kinds, corpus.name, asked or BY_SHAPE.get(shape_of(corpus))
    if not asked and _needs_copying(corpus):
        return POINTER
    if found := next((recipe for recipe in ([asked] if asked else DEFAULTS) if recipe.takes(kinds)), None):
        return found
    able = [recipe.name for recipe in RECIPES.values() if recipe.takes(kinds)]
    cause, remedy = (
        "no recipe does",
        "Check --source and --target" + f", or choose from: {', '.join(able)}" * bool(able),
    )
    if asked:
        cause = f"{asked.name} goes from {name_kinds(asked.sources)} to {name_kinds([asked.target])}"
    if not {*kinds} <= {"text", "nothing"} and (not asked or asked.takes(("text", "text"))):
        remedy += f". {AS_TEXT}"
    raise SeqloomError(f"{data} goes from {name_kinds(kinds[:1])} to {name_kinds(kinds[1:])}, and {cause}. {remedy}.")
