"""What a model answers."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from seqloom.codecs.media.medium import Artifact


@dataclass(frozen=True, slots=True)
class Prediction:
    """One output for one input."""

    output: str  # the text; for media, the path that it was written to, if any
    score: float | None  # log-probability, end symbol included; None for a blank or refused input
    finished: bool  # False if the output was cut at the length limit, or the input was refused
    ranking_score: float | None = None  # what orders an n-best list: the penalised score, or MBR's utility
    confidence: float | None = None  # from 0 to 1; None for media, and for a blank or refused input
    evidence: Any = field(default=None, repr=False, compare=False)  # that the confidence is worked out from
    unknown: tuple[str, ...] = ()  # characters or symbols of the input that training never saw
    error: str | None = None  # why the input was refused
    unplaced: tuple[str, ...] = ()  # glossary terms, or text to pass through, that the output lacks
    looked_up: bool = False  # whether the output is from the lexicon
    nbest: tuple["Prediction", ...] = ()  # if asked for: the best distinct outputs, this one first
    samples: tuple["Prediction", ...] = ()  # with `count`: every draw, this one first
    media: "Artifact | None" = None  # the picture, sound or strokes, from a model that writes those

    def as_json(self) -> dict[str, Any]:
        """The fields as JSON values, less the last ones where they are empty. Strokes stand for their `media`."""
        fields = {name: getattr(self, name) for name in ("output", "score", "finished", "ranking_score", "confidence")}
        lists = {name: [each.as_json() for each in getattr(self, name)] for name in ("nbest", "samples")}
        extras: dict[str, Any] = {"unknown": list(self.unknown), "error": self.error, "unplaced": list(self.unplaced)}
        extras |= {"looked_up": self.looked_up, **lists}
        extras["strokes"] = self.media.data if self.media and self.media.suffix == ".svg" else None
        return fields | {name: value for name, value in extras.items() if value}

    def _repr_html_(self) -> str:
        return Predictions(self.nbest or self.samples or [self])._repr_html_()


class Predictions(list[Prediction]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        from seqloom.pictures.notebook import predictions_table

        return predictions_table(self)


@dataclass(frozen=True, slots=True)
class Score:
    """How probable a model finds a given output."""

    score: float | None  # log-probability, end symbol included; None for an incomplete or refused pair
    tokens: int = 0  # in the output, end symbol included
    unknown: tuple[str, ...] = ()  # on either side
    error: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or name in ("score", "tokens")}


class Ranked(NamedTuple):
    """How well an input fits a query."""

    input: Any  # as it was given
    score: float | None  # the query's log-probability; None for a refused input
    error: str | None = None


class Piece(NamedTuple):
    """What a live commentary adds to its text."""

    text: str
    seconds: float  # of the video that had arrived
