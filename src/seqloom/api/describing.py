"""A run in words, for the terminal and for its report."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from seqloom.api.preparation import Encoded, Material
from seqloom.codecs.codec import Codec
from seqloom.models.network import Network
from seqloom.recipes.recipe import Recipe
from seqloom.training.budget import Budget
from seqloom.training.methods import Methods

if TYPE_CHECKING:
    from seqloom.api.runs import Request


def _bare(name: str) -> str:
    """Without the folders, which a shared report should not give away."""
    return " and ".join(Path(part).name for part in name.split(" and "))


def summary(material: Material, encoded: Encoded, counts: list[int], codec: Codec) -> dict[str, str]:
    def lengths(side: np.ndarray, unit: str) -> str:
        return f"{side.sum():,} {unit}; in an example {side.mean():.1f} on average and {side.max():,} at most"

    shares, (sources, targets, _) = zip(counts, material.shares, strict=True), encoded.pairs
    facts = {
        "Training": "\n".join(
            f"{n:,} examples of {_bare(share.corpus.name)}{f', weight {share.weight:g}' * (len(counts) > 1)}"
            for n, share in shares
        ),
        "Dev": f"{len(material.dev):,} examples" if material.held_out else "None: dev scores are training scores",
        "Sources": lengths(sources.lengths, "rows" if codec.reads else "tokens"),
        "Targets": lengths(targets.lengths, "rows" if codec.writes else "tokens"),
        "Tokens": _tokens(codec),
    }
    return {name: text for name, text in facts.items() if codec.source_count or name != "Sources"}


def in_use(recipe: Recipe, settings: Methods, name: str) -> bool:
    return not (recipe.lacks(name) or settings.missing_for(name))


def _tokens(codec: Codec) -> str:
    sources = codec.reads.about if codec.reads else " + ".join(each.kind for each in codec.sources) or "nothing"
    if not codec.plain:
        return f"Reads {sources}; writes {codec.writes.about if codec.writes else codec.target.kind}."
    vocabulary = codec.vocabulary
    return (
        f"{sources} to {codec.target.kind}; {len(vocabulary.pieces):,} in all, {len(vocabulary.outputs):,} in targets."
    )


def announce(request: "Request", codec: Codec, settings: Methods, network: Network, budget: Budget) -> None:
    note = request.display.note
    note("Tokens: " * codec.plain + _tokens(codec))
    used = (name for name, _ in settings if settings.changed(name) and in_use(request.recipe, settings, name))
    shown = [f"{name}={value}" for name in used if (value := getattr(settings, name)) not in (None, 0)]
    size = sum(parameter.numel() for parameter in network.parameters())
    note(f"Model: {request.recipe.name}, {size:,} parameters; {' '.join(shown)}")
    origin = "" if request.budget else " (chosen from the data; change it with --minutes or --steps)"
    place = (
        f"{request.threads} CPU thread{'s' * (request.threads > 1)}" if request.device.type == "cpu" else request.device
    )
    note(
        f"Budget: {budget}{origin}, on {place}{f' in each of {request.team.size} processes' * (request.team.size > 1)}."
    )
