"""What a recipe declares."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import ValidationError

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.items import name_kinds
from seqloom.data.batches import Pairs
from seqloom.data.limits import Limits
from seqloom.errors import SeqloomError, unknown
from seqloom.models.network import Network
from seqloom.training.methods import Methods

LACKING = {
    "stepwise": "writes all positions at once, not step by step",
    "attends": "has no attention",
    "texts": "does not write running text",
}
TO_TEXT = frozenset({"stepwise", "conditioned", "discrete", "attends", "texts", "embeds"})


class Tempering(NamedTuple):
    """Factors on the usual choices. A row of a signal or a pixel says less than a token, and wants more steps."""

    size: float = 1  # the weights that the tokens seen can train
    batch: float = 1
    rate: float = 1
    dropout: float = 1
    hasty: bool = False  # whether a short run warms up sooner and has less momentum


def ladder(*sizes: tuple[int, int, int]) -> list[dict[str, Any]]:
    return [dict(zip(("width", "encoder_layers", "decoder_layers"), size, strict=True)) for size in sizes]


def head_count(width: int) -> int:
    """Heads of 32 values; of 64 in a wide model, of 16 in a narrow one."""
    best = 16 if width < 96 else 32 if width <= 256 else 64
    return next(width // size for size in (best, 32, 16, width) if width % size == 0)


@dataclass(frozen=True)
class Recipe:
    name: str
    summary: str
    settings: type[Methods]
    assemble: Callable[[Any, Codec], Network]
    sizes: list[dict[str, Any]]  # from smallest to largest; the data and the budget pick one
    weights: Callable[[Any], tuple[int, int]]  # how many a source token and a target token pass through
    complete: Callable[[Any], dict[str, Any]] = lambda s: {}  # defaults that follow from a size and other settings
    variants: list[dict[str, Any]] = field(default_factory=list)  # settings that take other paths through the parts
    data: str = "Text to text: one or more source columns and a target"  # the shape of data that it learns from
    sources: tuple[str, ...] = ("text",)  # the kinds of source that it takes; "nothing" is none at all
    target: str = "text"
    shape: str = "pairs"  # of the data, as in `Corpus`
    abilities: frozenset[str] = TO_TEXT  # others are "parallel" and "handwrites"
    starts_from: str | None = None  # another recipe, whose weights it can take over
    adapt: Callable[[Any, Pairs, Codec], dict[str, Any]] = lambda *_: {}  # defaults that follow from the data
    unfit: Callable[[Any, Pairs], np.ndarray] = lambda settings, pairs: np.zeros(0, bool)  # what it cannot learn
    misfit: str = ""  # what is wrong with those pairs, and the remedy
    strict: bool = False  # whether any such pair is an error
    limits: Callable[[Pairs, int], Limits] = lambda pairs, most: Limits.fit(
        pairs.sources.lengths, pairs.targets.lengths, most
    )
    coarse: bool = False  # whether it learns text as well with products in int8
    tempering: Tempering | None = None  # by default it follows from the media

    def takes(self, kinds: tuple[str, str]) -> bool:
        return kinds[0] in self.sources and kinds[1] == self.target

    def lacks(self, setting: str, source: str | None = None) -> str | None:
        """Why a setting cannot work with this recipe, or with it and this kind of `source`; if so."""
        traits, sources = self.settings.traits(setting), [source] if source else self.sources
        if setting in self.settings.absent:
            return "has no such part"
        if traits.reads and not set(traits.reads).intersection(sources):
            return f"{'here ' * (len(self.sources) > 1)}reads {name_kinds(sources)}"
        return next((LACKING[need] for need in traits.needs if need not in self.abilities), None)

    def parse(self, values: Mapping[str, Any]) -> Methods:
        """Check settings that a user or a file gave. Text is converted to each setting's type."""
        try:
            return self.settings.model_validate(dict(values))
        except ValidationError as error:
            problem = error.errors()[0]
            if not problem["loc"]:
                raise SeqloomError(str(problem["ctx"]["error"])) from None
            name = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                raise unknown(f"{self.name} setting", name, self.settings.model_fields) from None
            raise SeqloomError(
                f"Setting {name}={problem['input']!r}: {problem['msg']}. `seqloom recipes {self.name}` explains it."
            ) from None

    def refuse_idle(self, settings: Methods, asked: Iterable[str], source: str) -> None:
        """Refuse settings that a user `asked` for in vain. Saved ones are never judged so: defaults may change."""
        for name in filter(settings.changed, asked):
            if cause := self.lacks(name, source):
                raise SeqloomError(f"Setting {name} cannot work with {self.name}, which {cause}. Change one.")
            if off := settings.disabled.intersection(self.settings.traits(name).needs):
                raise SeqloomError(f"Setting {name} cannot work with a model that {LACKING[min(off)]}. Change one.")
            if missing := settings.missing_for(name):
                raise SeqloomError(f"Setting {name} has no effect here: it needs {missing}. Set that too, or drop it.")

    def fixed_names(self) -> list[str]:
        """The settings that saved weights depend on."""
        return [name for name in self.settings.model_fields if self.settings.traits(name).fixed]

    def build(self, settings: Methods, codec: Codec, seed: int = 0) -> Network:
        """A new network on the CPU. The caller's random numbers are left as they were."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return self.assemble(settings, codec)
