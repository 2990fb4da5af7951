"""From saved models to the network that they hold."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch

from seqloom.api.opening import Opened
from seqloom.errors import SeqloomError, damaged
from seqloom.functions import UserFunction, is_custom, resolve
from seqloom.inference.engine import NetworkEngine
from seqloom.kernels.hardware import choose_device, choose_threads, decoding_precision
from seqloom.kernels.workers import Workers
from seqloom.models.ensemble import Ensemble
from seqloom.models.network import Network
from seqloom.recipes import find_recipe
from seqloom.storage.folder import WEIGHTS, Saved


def _has_own_match(saved: Saved) -> bool:
    return is_custom(str(saved.manifest.settings.get("match")))


def _load(saved: Saved, weights: dict[str, torch.Tensor], match: Any) -> Network:
    recipe, settings = find_recipe(saved.manifest.recipe), saved.manifest.settings
    if match is not None and _has_own_match(saved):
        if match != settings["match"]:
            raise SeqloomError(f"{saved.path} was trained with the match {settings['match']}, not {match}. Give that.")
        settings = settings | {"match": match}
    parsed, size = recipe.parse(settings), sum(map(torch.numel, weights.values()))
    try:
        too_large = sum(recipe.weights(parsed)) > 100 * size  # to be true, and so to find memory for
        with torch.device("meta") if too_large else nullcontext():
            network = recipe.build(parsed, saved.codec)
        fits = {n: w.shape for n, w in weights.items()} == {n: w.shape for n, w in network.weights().items()}
    except (TypeError, AttributeError, AssertionError):  # settings are missing, or are for other kinds of data
        fits = False
    if not fits:
        raise damaged(saved.path / WEIGHTS, "does not fit the model's settings")
    network.load_weights(weights)
    return network.eval()


def _joined(
    members: Sequence[Saved], weights: Sequence[Any], match: UserFunction | None
) -> tuple[Network, frozenset[str]]:
    """One model's network or the ensemble of several, and what it can do."""
    first, recipes = members[0], [find_recipe(member.manifest.recipe) for member in members]
    abilities = [r.abilities - r.parse(m.manifest.settings).disabled for r, m in zip(recipes, members, strict=True)]
    networks = [_load(member, own, match) for member, own in zip(members, weights, strict=True)]
    if match is not None and not any(map(_has_own_match, members)):
        raise SeqloomError(f"{first.path} has no match function of your own. Leave out --match.")
    if len(members) == 1:
        return networks[0], abilities[0] | {"alone"}
    for member, able in zip(members, abilities, strict=True):
        cause = None
        if "stepwise" not in able:
            cause = "it writes all positions at once, and an ensemble agrees on one token at a time"
        elif member.codec.writes:
            cause = "it does not write text"
        elif member.manifest.files != first.manifest.files:
            cause = f"its tokens differ from those of {first.path}. Train all on the same data and tokenizers"
        elif bool(member.manifest.settings.get("copying")) != bool(first.manifest.settings.get("copying")):
            cause = f"of it and {first.path}, only one copies, so the other could not follow a copied token"
        if cause:
            raise SeqloomError(f"{member.path} cannot join this ensemble: {cause}.")
    return Ensemble(networks).eval(), frozenset.intersection(*abilities)


def open_networks(
    members: Sequence[Saved], device: str | None, precision: str | None, threads: int | None, match: Any
) -> Opened:
    """An ensemble's confidence is calibrated as its first member's."""
    place, threads, saved = choose_device(device), choose_threads(threads), members[0]
    precision = decoding_precision(place, precision)
    with Workers(torch.device("cpu"), 1):  # on a busy machine, threads would wait for each other at every copy
        weights, notes = zip(*(member.tensors(WEIGHTS) for member in members), strict=True)
        network, abilities = _joined(members, weights, resolve(match))
        engine = NetworkEngine(network.to(place), saved.codec, precision)
    calibration, shape = (notes[0] or {}).get("calibration"), find_recipe(saved.manifest.recipe).shape
    return Opened(engine, abilities, threads, calibration, shape)
