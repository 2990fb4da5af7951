"""A picture as a sentence: a token for each channel of each pixel, row by row."""

import io
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from seqloom.codecs.media.items import Item, Unreadable
from seqloom.codecs.media.medium import Artifact, Medium
from seqloom.codecs.media.photos import is_grey, open_picture, pillow, resized

LONGEST_SIDE = 32  # pixels, unless more are asked for


class Pixels(Medium):
    kind, dtype, suffix = "image", np.uint8, ".png"
    down: int = Field(ge=1, le=1024)
    across: int = Field(ge=1, le=1024)
    channels: int = Field(ge=1, le=3)
    shades: int = Field(ge=2, le=256)

    @classmethod
    def fit(cls, pictures: Sequence[Any], side: int | None, shades: int | None) -> Self:
        """The commonest size, scaled down to a longest `side`; and two shades if the pictures have no others."""
        width, height = Counter(picture.size for picture in pictures).most_common(1)[0][0]
        scale = (side or min(LONGEST_SIDE, max(width, height))) / max(width, height)
        down, across = (max(1, round(scale * length)) for length in (height, width))
        arrays = [resized(picture, down, across) for picture in pictures]
        binary = all(np.isin(pixels, (0, 255)).all() for pixels in arrays)
        channels = 1 if all(map(is_grey, arrays)) else 3
        return cls(down=down, across=across, channels=channels, shades=shades or (2 if binary else 256))

    @property
    def levels(self) -> int:
        return self.shades

    @property
    def width(self) -> int:
        return 1

    @property
    def size(self) -> int:
        return self.down * self.across * self.channels

    @property
    def about(self) -> str:
        return f"{self.across} x {self.down} pixels, {self.shades} shades of {'grey' if self.channels == 1 else 'RGB'}"

    def _rows(self, picture: Any, down: int) -> np.ndarray:
        pixels = resized(picture.convert("L") if self.channels == 1 else picture, down, self.across)
        return (pixels.reshape(-1, 1) * ((self.shades - 1) / 255)).round()

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        return self._rows(open_picture(content), self.down)

    def beginning(self, content: bytes) -> np.ndarray:
        """The rows to complete: the top half of a whole picture, or all of one that stops short."""
        picture = open_picture(content)
        down = round(picture.height * self.across / picture.width)
        if not down:
            raise Unreadable("is less than one row of this model's pictures. Give more of it")
        if down < self.down:
            return self._rows(picture, down)
        return self._rows(picture, self.down)[: self.down // 2 * self.across * self.channels]

    def render(self, rows: np.ndarray) -> Artifact:
        pixels = (rows * (255 / (self.shades - 1))).round().astype(np.uint8).reshape(self.down, self.across, -1)
        file = io.BytesIO()
        pillow().fromarray(pixels[..., 0] if self.channels == 1 else pixels).save(file, "PNG")
        return Artifact(self.suffix, file.getvalue(), pixels)
