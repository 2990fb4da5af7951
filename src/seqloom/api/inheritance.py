"""What a new run takes over from the model that it starts from."""

import math
from typing import Any

import numpy as np
import torch

from seqloom.codecs.codec import Codec
from seqloom.codecs.vocabulary import FIRST_PIECE
from seqloom.data.batches import Pairs, cut
from seqloom.errors import SeqloomError
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.recipes import find_recipe
from seqloom.recipes.recipe import Recipe
from seqloom.storage.folder import WEIGHTS, Saved

SAMPLE, SAMPLE_ROWS = 200, 8000  # pairs, and their padded rows
ACROSS_RECIPES = ("width", "source_tokenizer", "target_tokenizer", "subwords")  # what even another recipe must keep


def refuse_changes(before: dict[str, Any], now: dict[str, Any], what: str, remedy: str) -> None:
    changes = [
        f"{name} was {before[name]} and is now {now[name]}" for name in now if before.get(name, now[name]) != now[name]
    ]
    if changes:
        raise SeqloomError(f"{what}: {'; '.join(changes)}. {remedy}")


def inherited_settings(recipe: Recipe, given: dict[str, Any], init: Saved) -> dict[str, Any]:
    """`given`, and the settings that shape the weights of `init`. Another recipe may change its layers."""
    own = find_recipe(init.manifest.recipe)
    saved = own.parse(init.manifest.settings).model_dump(include=set(own.fixed_names()), exclude_none=True)
    fixed = saved if own is recipe else {name: saved[name] for name in ACROSS_RECIPES if name in saved}
    refuse_changes(fixed, given, f"A run keeps the shape of {init.path}", "Leave those settings out.")
    if own is not recipe:
        saved = {name: value for name, value in saved.items() if not own.settings.traits(name).needs}
    return saved | given


def inherit_weights(network: Network, codec: Codec, init: Saved) -> None:
    """Copy the weights of `init` that have a place. Its tokens keep their vectors, wherever they now stand."""
    rows = [*range(FIRST_PIECE), *(codec.vocabulary.ids[piece] for piece in init.codec.vocabulary.pieces)]
    saved, _ = init.tensors(WEIGHTS)
    tables = [module.table for module in network.modules() if isinstance(module, Embedding)]
    for name, weight in network.weights().items():
        old = saved.get(name, saved.get(name.replace("decoder.decoder.", "decoder.")))  # a pointer wraps a decoder
        if old is not None and any(map(weight.is_set_to, tables)):
            weight[rows] = old[: len(rows)]
        elif old is not None and old.shape == weight.shape:
            weight.copy_(old)


def strangeness(network: Network, pairs: Pairs, codec: Codec, init: Saved) -> tuple[float, float]:
    """On a sample: the inherited network's loss beside that of guessing, and the share of tokens that are new to it."""
    spread = np.random.default_rng(0).permutation(len(pairs.sources))[:SAMPLE]
    sample = pairs.take(cut(spread, pairs.sizes, SAMPLE_ROWS)[0])
    with torch.no_grad():
        loss = -float(network.eval().log_likelihood(sample.batch(network.device)).sum()) / sample.targets.layout.size
    new = [index for piece, index in codec.vocabulary.ids.items() if piece not in init.codec.vocabulary.ids]
    share = np.isin(np.concatenate([sample.sources.ids, sample.targets.ids]), new).mean()
    return loss / math.log(1 + len(codec.vocabulary.outputs)), float(share)
