"""The options of decoding, and which of them go together."""

import math
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from seqloom.errors import SeqloomError, unknown
from seqloom.functions import resolve
from seqloom.metrics.sentences import find_similarity

MBR_SAMPLES, MBR_TOP_P = 32, 0.8
RANGES = {
    "beam": (1, 1000),
    "nbest": (1, 1000),
    "length_penalty": (0, 10),
    "coverage_penalty": (0, 10),
    "no_repeat": (0, 100),
    "temperature": (0, 100),
    "top_k": (1, 1000),
    "top_p": (1e-6, 1),
    "seed": (0, 2**63 - 1),
    "count": (1, 10_000),
    "noise": (0, 100),
    "neatness": (0, 100),
    "length_scale": (0.1, 10),
    "batch_size": (1, math.inf),
}
WHOLE_NUMBERS = ("beam", "nbest", "no_repeat", "top_k", "seed", "count", "batch_size")
SAMPLING = ("sample", "temperature", "top_k", "top_p")
TERMS = "glossary", "pass_through"
CLASHES = [
    (SAMPLING, ("beam", "exhaustive", "coverage_penalty"), "sampling does not search"),
    (("exhaustive",), ("beam", "count", "noise", "soft", "coverage_penalty"), "an exact search has one answer"),
    (("count",), ("nbest",), "they each print a list"),
    (TERMS, (*SAMPLING, "count", "exhaustive", "coverage_penalty", "mbr"), "terms are placed by a search of their own"),
    (("paragraphs",), ("nbest", "count", "prefix"), "each sentence is decoded alone"),
    (("coverage_penalty",), ("noise", "soft"), "outputs are ranked again without the disturbance"),
]
# The abilities that an option needs, if not just "stepwise" and "discrete".
NEEDS = {
    "coverage_penalty": ("stepwise", "discrete", "attends"),
    "noise": ("stepwise", "alone", "embeds"),
    "soft": ("stepwise", "discrete", "alone", "embeds"),
    "length_scale": ("parallel",),
    "neatness": ("handwrites",),
    "count": ("stepwise",),
    "sample": ("stepwise",),
    **dict.fromkeys(("mbr", "no_repeat"), ("stepwise", "discrete", "texts")),
    **dict.fromkeys(TERMS, ("rewrites", "stepwise", "texts")),
    "lexicon": ("rewrites",),
    **dict.fromkeys(("paragraphs", "language"), ("rewrites", "texts")),
}
REASONS = {
    "stepwise": "this model writes all positions at once, and so has no search",
    "discrete": "this model writes numbers, and has no tokens to choose among",
    "parallel": "it is for `nat` models; this one decides its own length, so try --length-penalty",
    "attends": "it counts attention, and this model has none, or is exported",
    "alone": "it changes the inputs of one model, and this is an ensemble",
    "embeds": "it changes the embeddings of tokens, and this model is not fed those, or is exported",
    "rewrites": "it is for models from text to text",
    "handwrites": "it is for `handwriting` models",
    "texts": "it is for running text, and this model writes pixels or labels",
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Decoding:
    """How to search. docs/predicting.md explains each option."""

    beam: int | None = None
    nbest: int | None = None
    length_penalty: float = 1.0
    coverage_penalty: float = 0.0
    no_repeat: int = 0
    prefix: str | Sequence[str] | None = None  # for all inputs, or for each
    exhaustive: bool = False
    sample: bool = False
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int = field(default_factory=lambda: secrets.randbits(63))
    count: int | None = None
    noise: float | None = None
    neatness: float | None = None
    soft: bool = False
    mbr: Any = None  # a similarity's name, or a user's function
    length_scale: float = 1.0
    batch_size: int | None = None  # the most inputs in a batch
    glossary: Any = None  # a path or a dict, until a model has read it into a `Glossary`
    lexicon: Any = None  # likewise, a `Lexicon`
    pass_through: bool = False
    paragraphs: bool = False
    language: str | None = None  # of the paragraphs

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From a user's options, in which None means the default."""
        for name in options.keys() - DEFAULTS.keys():
            raise unknown("decoding option", name, DEFAULTS)
        return cls(**{name: resolve(v) if name == "mbr" else v for name, v in options.items() if v is not None})

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            if (value := getattr(self, name)) is None:
                continue
            kind = "whole number" if name in WHOLE_NUMBERS else "number"
            if not (low <= value <= high and (kind == "number" or hasattr(value, "__index__"))):
                raise SeqloomError(f"{_flag(name)} must be a {kind} from {low:g} to {high:g}, not {value}.")
        if self.nbest and self.nbest > (most := self.draws if self.sampling else self.width):
            remedy = "Use --count for several samples." if self.sampling else "Widen --beam for more."
            raise SeqloomError(f"--nbest must be from 1 to {most}, the outputs found, not {self.nbest}. {remedy}")
        if self.mbr is not None:
            find_similarity(self.mbr, "mbr")
            if self.candidates < 2 or self.candidates > 1000:
                raise SeqloomError("--mbr chooses among 2 to 1,000 outputs. Change --count or --beam.")
        given = self.given - ({"count"} if self.mbr and self.nbest else set())
        for firsts, seconds, reason in CLASHES:
            if (a := given.intersection(firsts)) and (b := given.intersection(seconds)):
                raise SeqloomError(f"{_flag(min(a))} and {_flag(min(b))} do not go together: {reason}. Give one.")
        if self.language and not self.paragraphs:
            raise SeqloomError(
                "--language says how to cut paragraphs into sentences. Add --paragraphs, or leave it out."
            )
        if self.count and self.beam not in (None, 1) and not self.noise:
            raise SeqloomError("--count draws samples, and --beam would find the same output each time. Use --nbest.")

    @cached_property
    def given(self) -> set[str]:
        """The options that ask for more than greedy search."""
        changed = {name for name, default in DEFAULTS.items() if getattr(self, name) != default}
        return changed - {
            "seed",
            "batch_size",
            "length_penalty",
            "beam" if self.beam == 1 else "",
            "" if self.noise else "noise",
        }

    @cached_property
    def assisted(self) -> bool:
        return not self.given.isdisjoint((*TERMS, "lexicon", "paragraphs"))

    @property
    def sampling(self) -> bool:
        if self.sample or (self.temperature, self.top_k, self.top_p) != (None, None, None):
            return True
        return not self.noise and bool(self.count or (self.mbr and not self.beam and not self.exhaustive))

    @property
    def width(self) -> int:
        """Of the beam."""
        return 1 if self.sampling else self.beam or max(5, self.nbest or 0)

    @property
    def draws(self) -> int:
        """How many times each input is decoded."""
        return self.count or (MBR_SAMPLES if self.mbr and (self.sampling or self.noise) else 1)

    @property
    def kept(self) -> int:
        """How many outputs of each draw are needed."""
        return self.width if self.mbr and self.draws == 1 else 1 if self.mbr else self.nbest or 1

    @property
    def candidates(self) -> int:
        return self.draws * self.kept

    @property
    def nucleus(self) -> float:
        """Unless told otherwise, MBR leaves out the tail, which label smoothing has made heavy."""
        return self.top_p or (MBR_TOP_P if self.mbr and not self.given.intersection(SAMPLING) else 1.0)

    def for_inputs(self, chosen: Iterable[int]) -> Self:
        if self.prefix is None or isinstance(self.prefix, str):
            return self
        return replace(self, prefix=[self.prefix[number] for number in chosen if number < len(self.prefix)])

    def check(self, abilities: Collection[str]) -> None:
        """Refuse what a model with these abilities cannot do."""
        for name in sorted(self.given):
            for need in NEEDS.get(name, ("stepwise", "discrete")):
                if need not in abilities:
                    raise SeqloomError(f"{_flag(name)} cannot be used here: {REASONS[need]}. Leave it out.")


DEFAULTS = {each.name: each.default for each in fields(Decoding)}
