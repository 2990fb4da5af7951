"""Pen strokes as steps of the pen: across, down, and whether it was in the air on the way."""

import json
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from seqloom.codecs.media.items import Item, Unreadable
from seqloom.codecs.media.medium import Artifact, Medium, stacked, too_long

LONGEST_STEP = 60  # usual steps. A longer one is shortened, so that a stray point cannot wreck a batch


def parse(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The points [P, 2], and whether each starts a stroke. What follows x and y in a point, such as time, is left."""
    try:
        strokes = [stroke for stroke in json.loads(content) if stroke]
        points = np.asarray_chkfinite([point[:2] for stroke in strokes for point in stroke], float)
        if points.shape[1:] != (2,):
            raise ValueError
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        raise Unreadable(
            "are not a list of strokes, each a list of [x, y] points, as in [[[0, 0], [9, 4]], [[5, 7]]]. Mend them"
        ) from None
    return points, np.array([index == 0 for stroke in strokes for index in range(len(stroke))])


def svg(strokes: Sequence[np.ndarray], thickness: float) -> bytes:
    points = np.concatenate(strokes)
    (left, top), (width, height) = points.min(0) - 3 * thickness, np.ptp(points, axis=0) + 6 * thickness
    path = "".join("M" + " ".join(f"{x:.6g} {y:.6g}" for x, y in stroke) + "h0" for stroke in strokes)
    box = f'x="{left:.6g}" y="{top:.6g}" width="{width:.6g}" height="{height:.6g}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left:.6g} {top:.6g} {width:.6g} {height:.6g}" '
        f'height="{3 * height / thickness:.0f}"><rect {box} fill="white"/><path d="{path}" fill="none" '
        f'stroke="#1f2933" stroke-width="{thickness:.3g}" stroke-linecap="round" stroke-linejoin="round"/></svg>\n'
    ).encode()


class Pen(Medium):
    """As a target: a row for each point. y grows downward."""

    kind, dtype, suffix = "strokes", np.float32, ".svg"
    stack: ClassVar[int] = 1  # points in a row
    unit: float = Field(gt=0, allow_inf_nan=False)  # the data's usual distance between two points

    @classmethod
    def fit(cls, samples: Sequence[tuple[np.ndarray, np.ndarray]]) -> Self:
        steps = np.concatenate([np.hypot(*np.diff(points, axis=0).T)[~starts[1:]] for points, starts in samples])
        return cls(unit=float(f"{np.median(steps[steps > 0]):.3g}") if steps.any() else 1.0)

    @property
    def width(self) -> int:
        return 3

    @property
    def about(self) -> str:
        return "steps of a pen"

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        points, starts = parse(content)
        if len(points) > self.stack * (most - 1):
            raise too_long(f"{self.stack * (most - 1):,} points")
        steps = np.diff(points, axis=0, prepend=points[:1]) / self.unit
        rows = np.column_stack([steps.clip(-LONGEST_STEP, LONGEST_STEP), starts])
        return rows[1:] if self.stack == 1 and len(rows) > 1 else rows  # the first point is where the pen starts

    def render(self, rows: np.ndarray) -> Artifact:
        points = np.vstack([[0, 0], rows[:, :2].cumsum(0)]) * self.unit
        points = (points - points.min(0)).round(2 - int(np.floor(np.log10(self.unit))))
        strokes = np.split(points, np.flatnonzero(rows[:, 2] > 0.5) + 1)
        return Artifact(self.suffix, svg(strokes, 0.35 * self.unit), [stroke.tolist() for stroke in strokes])


class Trace(Pen):
    """As a source: several points in a row, each with its height too, which tells an e from an l."""

    stack = 4

    @property
    def width(self) -> int:
        return 4 * self.stack

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        steps = super().rows(content, item, most, base)
        heights = steps[:, 1].cumsum()
        heights = (heights - heights.mean()) / max(heights.std(), 0.5)
        return stacked(np.column_stack([np.arcsinh(steps[:, :2]), steps[:, 2], heights]), self.stack)
