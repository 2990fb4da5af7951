"""What a user sees while a model trains, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from seqloom.data.extraction import reporting
from seqloom.errors import printable


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


class Display:
    """A live bar on a terminal. Elsewhere, such as in a log file, a line of progress now and then."""

    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._live = self.console.is_terminal or self.console.is_jupyter
        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self.console, transient=True, auto_refresh=False, redirect_stdout=False)
        self._task = self._bar.add_task("", total=1)
        self._shown = time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def note(self, text: str, style: str | None = None) -> None:
        self.console.print(printable(text), style=style)

    def progress(self, share: float, step: int, loss: float, seconds_left: float) -> None:
        self._show(share, f"step {step:,}  loss {loss:.3f}  {duration(seconds_left)} left")

    def _show(self, share: float, text: str) -> None:
        if time.monotonic() - self._shown < (0.25 if self._live else 30):
            return
        self._shown = time.monotonic()
        if self._live:
            self._bar.update(self._task, completed=share, description=text, refresh=True)
        else:
            self.note(f"{share:4.0%}  {text}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Show how many media files have been read, and of how many."""
        began = time.monotonic()

        def report(done: int, total: int) -> None:
            left = (time.monotonic() - began) * (total - done) / done
            self._show(done / total, f"reading media: {done:,} of {total:,}  {duration(left)} left")

        with self, reporting(report):
            yield

    def validation(self, record: dict[str, Any]) -> None:
        scores = "  ".join(f"{name} {value:.2f}" for name, value in record["dev"].items())
        self.note(
            f"{record['progress']:4.0%}  step {record['step']:,}  epoch {record['epoch']:.1f}  "
            f"loss {record['loss']:.3f}  {record['tokens_per_second']:,.0f} tokens/s  "
            f"{duration(record['seconds_left'])} left  dev: {scores}{'  (best)' * record['best']}",
            "bold" if record["best"] else None,
        )
        for sample in record["samples"]:
            self.note(f"      {' | '.join(sample['source']):.90}  ->  {sample['output']:.90}".replace("\n", " "), "dim")
        self._shown = time.monotonic()
