"""How long to train, how far along a run is, and the learning rate that follows."""

import math
import time
from dataclasses import dataclass

from seqloom.errors import SeqloomError
from seqloom.kernels.cpu.target import compiling_seconds


@dataclass(frozen=True)
class Budget:
    """Steps, or minutes of wall time."""

    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        if self.steps is not None and self.minutes is not None:
            raise SeqloomError("Give --minutes or --steps, not both.")
        for flag, value in (("--steps", self.steps), ("--minutes", self.minutes)):
            if value is not None and not 0 < value < math.inf:
                raise SeqloomError(f"{flag} must be a number above 0, not {value}.")

    def __bool__(self) -> bool:
        return self.steps is not None or self.minutes is not None

    def __str__(self) -> str:
        return f"{self.steps:,} steps" if self.steps else f"{self.minutes:g} minute{'s' * (self.minutes != 1)}"


def working_time() -> float:
    """For timing steps: `time.monotonic`, standing still while a first run compiles its kernels."""
    return time.monotonic() - compiling_seconds()


class Clock:
    """Progress through a budget, from 0 to 1."""

    def __init__(
        self, budget: Budget, started: float, spent: float = 0, progress: float = 0, asked: bool = True
    ) -> None:
        """`started` is when this command began, on `time.monotonic`; `spent` is what earlier ones used.

        Compiling may take half of a budget that the user `asked` for, and none of another.
        """
        self.budget, self.origin, self.progress = budget, started - spent, progress
        self.reserve = 0.0  # seconds to keep for the last validation and saving
        self._pace = 0.0  # seconds a step, smoothed
        self._counted = compiling_seconds() + 30 * (budget.minutes or 0) * asked

    @property
    def excused(self) -> float:
        """Seconds of compiling that are outside the budget."""
        return max(0.0, compiling_seconds() - self._counted)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.origin - self.excused

    def seconds_left(self, step: int) -> float:
        if self.budget.steps:
            return (self.budget.steps - step) * self._pace
        return max(0.0, 60 * (self.budget.minutes or 0) - self.elapsed)

    def advance(self, step: int, seconds: float) -> None:
        """Count a step that took `seconds`.

        On a timed run, it covers its share of the training time that was left. So start-up, validation or
        a busy machine squeeze the rest of the schedule evenly and it still ends on time.
        """
        self._pace += (seconds - self._pace) * max(0.05, 1 / step) if self._pace else seconds
        if self.budget.steps:
            self.progress = step / self.budget.steps
        else:
            left = self.seconds_left(step) - self.reserve
            self.progress = 1.0 if left <= 0 else self.progress + (1 - self.progress) * seconds / (left + seconds)


def rate_factor(step: int, progress: float, warmup: int, decay: float) -> float:
    """Up in a line over `warmup` steps, level, then down in a line to zero over the last `decay` of the budget."""
    return (step + 1) / warmup if step < warmup else min(1.0, (1 - progress) / decay)
