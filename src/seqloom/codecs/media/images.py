"""Pictures as a source: a backbone's features for a grid or for regions, or plain pixels for a CNN to learn from."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field

from seqloom.codecs.media.items import Item, Unreadable
from seqloom.codecs.media.medium import Medium
from seqloom.codecs.media.photos import is_grey, open_picture, resized
from seqloom.codecs.media.regions import selective_search

DEFAULT_BACKBONE = "facebook/dinov2-small"
PLACE = 16  # values at the end of a row of features that say where it is. The first four are its box
CELL = 8  # pixels along the side of a cell, without a backbone


def grid_boxes(rows: int, columns: int) -> np.ndarray:
    """[rows x columns, 4]: left, top, right and bottom, as shares of the picture."""
    y, x = np.divmod(np.arange(rows * columns), columns)
    return np.stack([x / columns, y / rows, (x + 1) / columns, (y + 1) / rows], 1)


def _placed(features: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The first of the `features` is the whole picture's, and has no box."""
    boxes = np.vstack([[0, 0, 1, 1], boxes])
    waves = [np.cos(np.pi * turns * boxes) for turns in (1, 2, 4)]
    return np.hstack([features, boxes, *waves])


def looks_photographic(pictures: Sequence[Any]) -> bool:
    """Large, of ordinary proportions, and not mostly one flat shade, as text and diagrams are."""

    def judge(picture: Any) -> bool:
        shades = np.bincount(resized(picture.convert("L"), 64, 64).ravel() // 16)
        return min(picture.size) >= 96 and max(picture.size) < 3 * min(picture.size) and shades.max() < 0.6 * 64**2

    return sum(map(judge, pictures)) > len(pictures) / 2


class Pretrained(Medium):
    """A medium that looks through a frozen backbone."""

    backbone: str
    checksum: str
    features: int = Field(gt=0, le=65_536)

    @classmethod
    def of(cls, name: str, **fields: Any) -> Self:
        from seqloom.codecs.media import backbone

        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        checksum = backbone.checksum(name, fetch=True)
        return cls(
            backbone=name,
            checksum=checksum,
            features=backbone.load(name, checksum, name == DEFAULT_BACKBONE).width,
            **fields,
        )

    def moved(self, name: str) -> Self:
        """With the backbone that a user has named, which is downloaded if need be."""
        from seqloom.codecs.media import backbone

        backbone.folder_of(name, fetch=True)
        return self.model_copy(update={"backbone": name})

    def look(self, picture: Any, grid: int) -> np.ndarray:
        """The picture is squeezed to the backbone's square, not cropped: nothing at its edge is lost."""
        from seqloom.codecs.media import backbone

        network = backbone.load(self.backbone, self.checksum, self.backbone == DEFAULT_BACKBONE)
        return network(resized(picture, network.size, network.size), grid)


class Grid(Pretrained):
    """A row for the whole picture, then one for each cell."""

    kind = "image"
    grid: int = Field(ge=1, le=32)

    @property
    def width(self) -> int:
        return self.features + PLACE

    @property
    def about(self) -> str:
        return f"{self.grid} x {self.grid} features of {self.backbone}"

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        return _placed(self.look(open_picture(content), self.grid), grid_boxes(self.grid, self.grid))

    def boxes(self, rows: np.ndarray, picture: Any) -> np.ndarray:
        return rows[:, -PLACE : 4 - PLACE]


class Regions(Grid):
    """A row for the whole picture, then one for each box: the grid's features, averaged over the box's area.

    Boxes come from the data if it has them, and otherwise from selective search.
    """

    count: int = Field(ge=1, le=1000)

    @property
    def about(self) -> str:
        return f"up to {self.count} regions, with features of {self.backbone}"

    @property
    def base(self) -> Medium:
        return Grid(**self.model_dump(exclude={"count"}))

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        assert base is not None
        picture, cells = open_picture(content), grid_boxes(self.grid, self.grid)
        given = _given_boxes(item.boxes, picture.size)
        if len(given) >= most:
            raise Unreadable(f"has {len(given):,} boxes, and the limit is {most - 1:,}. Keep the surest")
        boxes = given if len(given) else selective_search(resized(picture, 64, 64), self.count)
        sides = np.minimum(boxes[:, None, 2:], cells[:, 2:]) - np.maximum(boxes[:, None, :2], cells[:, :2])
        shares, features = sides.clip(0).prod(2), base[:, :-PLACE].astype(np.float32)
        pooled = (shares / shares.sum(1, keepdims=True)).astype(np.float32) @ features[1:]
        return _placed(np.vstack([features[:1], pooled]), boxes)


def _given_boxes(text: str, size: tuple[int, int]) -> np.ndarray:
    wrong = Unreadable(
        f"has the boxes {text:.60}. Each must be [left, top, right, bottom] inside the picture, "
        "in pixels or from 0 to 1"
    )
    try:
        boxes = np.asarray_chkfinite(json.loads(text or "[]"), float)
    except (ValueError, TypeError, RecursionError):
        raise wrong from None
    if boxes.size and boxes.shape[1:] != (4,):
        raise wrong
    boxes = boxes.reshape(-1, 4)
    boxes = (boxes if boxes.max(initial=0) <= 1 else boxes / np.tile(size, 2)).clip(0, 1)
    if (boxes[:, 2:] <= boxes[:, :2]).any():
        raise wrong
    return boxes


class Cells(Medium):
    """The picture fitted into a canvas, with its proportions kept, and cut into squares: a row for each."""

    kind, dtype = "image", np.uint8
    down: int = Field(ge=1, le=64)
    across: int = Field(ge=1, le=256)
    channels: int = Field(ge=1, le=3)

    @classmethod
    def fit(cls, pictures: Sequence[Any]) -> Self:
        """A line of text gets a height of 32 pixels and the width that the longer ones need; other pictures, 64."""
        heights, shapes = np.array([(p.height, p.width / p.height) for p in pictures]).T
        height = min(np.median(heights), 32 if np.median(shapes) > 2 else 64)
        down = max(1, round(height / CELL))
        across = int(np.clip(np.ceil(down * np.quantile(shapes, 0.95) - 0.01), 1, 128))
        return cls(down=down, across=across, channels=1 if all(is_grey(resized(p, 32, 32)) for p in pictures) else 3)

    @property
    def width(self) -> int:
        return CELL * CELL * self.channels

    @property
    def about(self) -> str:
        return f"{CELL * self.across} x {CELL * self.down} pixels, for a CNN trained from scratch"

    def _fitted(self, picture: Any) -> tuple[int, int]:
        scale = CELL * min(self.down / picture.height, self.across / picture.width)
        return max(1, round(scale * picture.height)), max(1, round(scale * picture.width))

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        picture = open_picture(content)
        pixels = resized(picture.convert("L") if self.channels == 1 else picture, *self._fitted(picture))
        canvas = np.empty((CELL * self.down, CELL * self.across, self.channels), np.uint8)
        canvas[:] = np.median(pixels, (0, 1))
        canvas[: len(pixels), : pixels.shape[1]] = pixels
        return canvas.reshape(self.down, CELL, self.across, -1).swapaxes(1, 2).reshape(-1, self.width)

    def boxes(self, rows: np.ndarray, picture: Any) -> np.ndarray:
        height, width = self._fitted(picture)
        return grid_boxes(self.down, self.across) * np.tile([CELL * self.across / width, CELL * self.down / height], 2)
