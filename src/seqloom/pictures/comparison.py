"""What `compare` found, as a table, plots and a report."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import cycle
from pathlib import Path

from seqloom.pictures.canvas import ACCENT, INK, canvas, label, render, write

REPORT, RESULTS = "report.md", "results.json"
PLOTS = {"scores.png": "Scores", "speed.png": "Speed", "beam.png": "Beam width", "length.png": "Source length"}


@dataclass(frozen=True)
class Result:
    """One system's figures."""

    name: str
    folder: str  # of its model, inside the comparison's
    score: float
    interval: tuple[float, float]  # 95%, by the bootstrap
    gain: tuple[float, float]  # the same for its score less the first system's, on the same draws
    parameters: int
    steps: int
    training_speed: float  # target tokens a second
    decoding_speed: float  # inputs a second
    by_beam: dict[int, float]
    by_length: dict[str, float]  # keyed by a range of source lengths


def _cell(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", label(text, 200))


@dataclass(frozen=True)
class Comparison:
    metric: str
    about: str  # the data, budget and decoding, in a sentence
    length_unit: str
    results: list[Result]

    def table(self) -> list[str]:
        """The lines of a Markdown table."""
        head = [
            "System",
            self.metric,
            "95% interval",
            "Against the first",
            "Parameters",
            "Steps",
            "Training tokens/s",
            "Outputs/s",
        ]
        rows = [
            [
                _cell(r.name),
                f"{r.score:.1f}",
                "{:.1f} to {:.1f}".format(*r.interval),
                "" if r is self.results[0] else "{:+.1f} to {:+.1f}".format(*r.gain),
                *(f"{value:,.0f}" for value in (r.parameters, r.steps, r.training_speed, r.decoding_speed)),
            ]
            for r in self.results
        ]
        return [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows)]

    def save(self, folder: Path) -> None:
        results = self.results
        write(folder / RESULTS, json.dumps(asdict(self), indent=1, ensure_ascii=False).encode() + b"\n")
        pictures = (
            self._scores(),
            self._speeds(),
            self._lines([r.by_beam for r in results], "beam width"),
            self._lines([r.by_length for r in results], f"source length, in {self.length_unit}"),
        )
        lines = ["# Comparison", "", _cell(self.about), "", *self.table(), ""]
        lines.append("The intervals cover the choice of examples, not the luck of one training run.")
        for (name, title), picture in zip(PLOTS.items(), pictures, strict=True):
            write(folder / name, picture)
            lines += ["", f"## {title}", "", f"![{title}]({name})"]
        write(folder / REPORT, "\n".join([*lines, ""]).encode())

    @property
    def _names(self) -> list[str]:
        return [label(result.name, 60) for result in self.results]

    def _scores(self) -> bytes:
        with canvas(6, 0.6 + 0.35 * len(self.results), self._names) as figure:
            axes = figure.add_subplot(xlabel=f"{self.metric}, with its 95% interval")
            for row, result in enumerate(self.results):
                axes.plot(result.interval, [row, row], color=ACCENT)
                axes.plot(result.score, row, "o", color=ACCENT)
                axes.annotate(
                    f"{result.score:.1f}", (result.score, row), (0, 5), textcoords="offset points", ha="center"
                )
            axes.set(yticks=range(len(self.results)), yticklabels=self._names, ylim=(len(self.results) - 0.5, -0.8))
            return render(figure, "png")

    def _speeds(self) -> bytes:
        with canvas(8, 0.6 + 0.35 * len(self.results), self._names) as figure:
            panels = figure.subplots(1, 2, sharey=True)
            speeds = {
                "training, target tokens/s": [result.training_speed for result in self.results],
                "decoding, outputs/s": [result.decoding_speed for result in self.results],
            }
            for axes, (title, values) in zip(panels, speeds.items(), strict=True):
                axes.bar_label(axes.barh(range(len(values)), values, color=ACCENT), fmt="{:,.0f}", padding=3, color=INK)
                axes.set(
                    xlabel=title,
                    xticks=[],
                    yticks=range(len(values)),
                    yticklabels=self._names,
                    xlim=(0, 1.2 * max(values)),
                )
            panels[0].invert_yaxis()
            return render(figure, "png")

    def _lines(self, series: Sequence[dict[int, float] | dict[str, float]], across: str) -> bytes:
        with canvas(6, 4, self._names) as figure:
            axes = figure.add_subplot(xlabel=across, ylabel=self.metric)
            lines = [
                axes.plot(list(map(str, points)), list(points.values()), marker=marker)[0]
                for points, marker in zip(series, cycle("os^vD<>"))
            ]
            axes.legend(lines, self._names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
            axes.grid(axis="y", alpha=0.3)
            return render(figure, "png")
