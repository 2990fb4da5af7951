"""Inputs of many sentences, for a model that learned from single ones."""

import math
import re
from collections.abc import Sequence
from itertools import chain

from seqloom.errors import require
from seqloom.inference.results import Prediction

NEEDS_NO_SPACE = re.compile("[。！？」』]")


def sentences_of(text: str, language: str | None) -> list[list[str]]:
    """Those of each line."""
    segment = require("sentencex", "--paragraphs", extra="paragraphs").segment
    lines = text.replace("\r\n", "\n").split("\n")
    return [[each.strip() for each in segment(language or "en", line) if each.strip()] for line in lines]


def _line(outputs: Sequence[str]) -> str:
    return "".join(text + " " * (not NEEDS_NO_SPACE.match(text[-1])) for text in outputs if text).rstrip(" ")


def joined(lines: Sequence[Sequence[Prediction]]) -> Prediction:
    """A paragraph is as doubtful as its most doubtful sentence, and is refused if any of them is."""
    parts = list(chain(*lines))
    for number, part in enumerate(parts, 1):
        if part.error:
            return Prediction("", None, False, error=f"in sentence {number}, {part.error}")
    scores = [part.score for part in parts if part.score is not None]
    return Prediction(
        "\n".join(_line([part.output for part in line]) for line in lines),
        math.fsum(scores) if scores else None,
        all(part.finished for part in parts),
        confidence=min((part.confidence for part in parts if part.confidence is not None), default=None),
        unknown=tuple(dict.fromkeys(symbol for part in parts for symbol in part.unknown)),
        unplaced=tuple(term for part in parts for term in part.unplaced),
        looked_up=bool(parts) and all(part.looked_up for part in parts),
    )
