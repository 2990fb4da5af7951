"""Attention laid over a picture, a video, a sound or pen strokes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqloom.pictures.canvas import ACCENT, FAINT, canvas, label, render

MOST_PANELS = 60


class Scene:
    written = False  # whether it is the output. Then the tokens are the source's

    def draw(self, weights: np.ndarray, tokens: Sequence[str], kind: str) -> bytes:
        """`weights` has a row for each token, and a column for each row of the medium."""
        raise NotImplementedError


def _size(tokens: Sequence[str], shape: float) -> tuple[int, int, float, float]:
    """Rows and columns of panels whose width is `shape` times their height, and a panel's inches."""
    count, width = min(len(tokens), MOST_PANELS), 1.7 * float(np.clip(shape, 0.5, 9)) ** 0.5
    columns = min(count, max(1, round(9 / width)))
    return -(-count // columns), columns, width, width / float(np.clip(shape, 0.25, 30)) + 0.35


def _panels(figure: Any, tokens: Sequence[str], rows: int, columns: int) -> Iterator[Any]:
    grid = figure.add_gridspec(rows, columns, left=0, right=1, top=1, bottom=0, wspace=0.05, hspace=0.3)
    for number, token in enumerate(tokens[:MOST_PANELS]):
        axes = figure.add_subplot(grid[divmod(number, columns)])
        axes.set_axis_off()
        axes.set_title(label(token, 24), fontsize=11, pad=3)
        yield axes


@dataclass(frozen=True)
class Photo(Scene):
    """For each token, the picture lit where it looked, with an outline around the box that it looked at most."""

    pixels: np.ndarray  # [height, width, 3]
    boxes: np.ndarray  # [S, 4]: left, top, right and bottom, from 0 to 1

    def draw(self, weights: np.ndarray, tokens: Sequence[str], kind: str) -> bytes:
        (height, width), boxes = self.pixels.shape[:2], self.boxes
        ys, xs = ((np.arange(count) + 0.5) / count for count in (height, width))
        down, across = (
            (boxes[:, i, None] <= places) & (places < boxes[:, i + 2, None]) for i, places in ((1, ys), (0, xs))
        )
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        rows, columns, *inches = _size(tokens, width / height)
        with canvas(columns * inches[0], rows * inches[1], tokens) as figure:
            for axes, row in zip(_panels(figure, tokens, rows, columns), weights, strict=False):
                light = (down.T * (row / areas)) @ across
                shade = 0.35 + 0.65 * (light / max(light.max(), 1e-9)) ** 0.7
                axes.imshow(
                    (self.pixels * shade[..., None]).astype(np.uint8), extent=(0, 1, 1, 0), aspect=height / width
                )
                left, top, right, bottom = boxes[row.argmax()].clip(0, 1)
                axes.plot([left, right, right, left, left], [top, top, bottom, bottom, top], color="#ffb703", lw=1.2)
            return render(figure, kind)


@dataclass(frozen=True)
class Ink(Scene):
    """For each token, the strokes, dark where it was attended to."""

    points: np.ndarray  # [P, 2]
    starts: np.ndarray  # [P]: whether each starts a stroke
    rows: np.ndarray  # [P]: the row that holds each
    written: bool

    def draw(self, weights: np.ndarray, tokens: Sequence[str], kind: str) -> bytes:
        from matplotlib.collections import LineCollection

        ends = np.where(self.starts[:, None], self.points, np.roll(self.points, 1, 0))
        segments: Any = np.stack([ends, self.points], 1)
        spread = np.ptp(self.points, axis=0) + 1e-9
        rows, columns, *inches = _size(tokens, spread[0] / spread[1])
        with canvas(columns * inches[0], rows * inches[1], tokens) as figure:
            for axes, row in zip(_panels(figure, tokens, rows, columns), weights, strict=False):
                strengths = (row / max(row.max(), 1e-9))[self.rows]
                axes.add_collection(LineCollection(segments, color=FAINT, lw=0.7))
                axes.add_collection(LineCollection(segments, color=ACCENT, lw=2.6 * strengths, capstyle="round"))
                axes.autoscale()
                axes.set(aspect="equal")
                axes.invert_yaxis()
            return render(figure, kind)


def _timeline(figure: Any, weights: np.ndarray, tokens: Sequence[str], seconds: float, share: float) -> Any:
    """A heat map of tokens against time, in the lower `share` of the figure. Each token's peak is the darkest."""
    axes, shown = figure.add_axes((0, 0, 1, share)), range(0, len(tokens), len(tokens) // MOST_PANELS + 1)
    extent = 0, seconds * weights.shape[1], len(tokens) - 0.5, -0.5
    scaled = weights / weights.max(1, keepdims=True).clip(1e-9)
    axes.imshow(scaled, cmap="Blues", vmin=0, extent=extent, aspect="auto", interpolation="nearest")
    axes.set_yticks(shown, [label(tokens[place], 24) for place in shown], fontsize=10)
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel("seconds")
    return axes


@dataclass(frozen=True)
class Sound(Scene):
    frames: np.ndarray  # [frames, bands]
    seconds: float  # of a row
    written: bool

    def draw(self, weights: np.ndarray, tokens: Sequence[str], kind: str) -> bytes:
        height = 0.22 * min(len(tokens), MOST_PANELS)
        with canvas(7, height + 1.4, tokens) as figure:
            share = height / (height + 1.4)
            _timeline(figure, weights[:, : weights.shape[1] - self.written or 1], tokens, self.seconds, share)
            axes = figure.add_axes((0, share + 0.01, 1, 0.99 - share))
            axes.imshow(self.frames.T, origin="lower", aspect="auto", cmap="magma")
            axes.set_axis_off()
            return render(figure, kind)


@dataclass(frozen=True)
class Clip(Scene):
    """Beside each token's row of the timeline stand the three frames that it used most, in their order."""

    frames: list[np.ndarray]
    seconds: float  # of a frame

    def draw(self, weights: np.ndarray, tokens: Sequence[str], kind: str) -> bytes:
        weights, tokens = weights[:MOST_PANELS], tokens[:MOST_PANELS]
        used = np.sort(np.argsort(-weights, 1, kind="stable")[:, :3])
        strip = np.vstack([np.hstack([self.frames[number] for number in row]) for row in used])
        height = 0.5 * len(tokens)
        with canvas(6, height, tokens) as figure:
            _timeline(figure, weights, tokens, self.seconds, 1)
            axes = figure.add_axes((1.02, 0, height * strip.shape[1] / len(strip) / 6, 1))
            axes.imshow(strip, aspect="auto")
            axes.set_axis_off()
            return render(figure, kind)
