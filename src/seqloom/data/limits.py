"""How long inputs and outputs may be."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field


@dataclass(frozen=True)
class Limits:
    """In tokens, the end symbol included. An output may have `ratio` x its source's length + `slack`."""

    longest: Annotated[int, Field(ge=1, le=1 << 20)]  # for any source or target
    ratio: Annotated[float, Field(ge=0, le=1 << 20)]
    slack: Annotated[int, Field(ge=0, le=1 << 20)]

    @classmethod
    def fit(cls, sources: np.ndarray, targets: np.ndarray, longest: int) -> "Limits":
        """Limits that leave room for all but freak pairs of these lengths, and some more."""
        ratio = round(1.5 * float(targets.sum() / sources.sum()), 3)
        excess = np.quantile(targets - ratio * sources, 0.9995, method="higher")
        return cls(longest, ratio, int(1.25 * max(excess, 0)) + 8)

    def for_outputs(self, sources: np.ndarray) -> np.ndarray:
        return np.minimum(np.ceil(self.ratio * sources).astype(np.int64) + self.slack, self.longest)

    def refusal(self, what: str) -> str:
        return f"the {what} is longer than this model's limit of {self.longest:,} tokens; split it into shorter parts"
