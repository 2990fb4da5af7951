"""What a recipe declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from pydantic import ValidationError

from seqloom.codecs.vocabulary import Vocabulary
from seqloom.errors import SeqloomError, unknown
from seqloom.models.network import Network
from seqloom.training.objectives import Objective, TeacherForcing
from seqloom.training.settings import Settings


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
    data: str  # the shape of data that it learns from
    settings: type[Settings]
    assemble: Callable[[Any, Vocabulary], Network]
    sizes: list[dict[str, Any]]  # from smallest to largest; the data and the budget pick one
    complete: Callable[[dict[str, Any]], dict[str, Any]]  # the defaults that follow from a size
    weights: Callable[[Any], tuple[int, int]]  # how many a source token and a target token pass through
    abilities: frozenset[str]  # of: stepwise, conditioned, discrete, attends
    variants: list[dict[str, Any]] = field(default_factory=list)  # settings that take other paths through the parts
    objective: Callable[[Settings], Objective] = lambda settings: TeacherForcing(settings.label_smoothing)

    def parse(self, values: Mapping[str, Any]) -> Settings:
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

    def fixed_names(self) -> list[str]:
        """The settings that saved weights depend on."""
        fields = self.settings.model_fields.items()
        return [
            name
            for name, info in fields
            if isinstance(info.json_schema_extra, dict) and info.json_schema_extra["fixed"]
        ]

    def build(self, settings: Settings, vocabulary: Vocabulary, seed: int = 0) -> Network:
        """A new network on the CPU. The caller's random numbers are left as they were."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return self.assemble(settings, vocabulary)
