"""Video as a row for each frame: its pixels, or a backbone's features."""

import io
from itertools import islice
from typing import Any

import numpy as np
from pydantic import Field

from seqloom.codecs.media.containers import read_frames
from seqloom.codecs.media.images import Pretrained
from seqloom.codecs.media.items import Item
from seqloom.codecs.media.medium import Medium, too_long
from seqloom.codecs.media.photos import pillow, resized


class Video(Medium):
    kind = "video"
    rate: float = Field(gt=0, le=240)  # rows a second

    def row(self, picture: Any) -> np.ndarray:
        raise NotImplementedError

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        frames = islice(read_frames(io.BytesIO(content), self.rate), most + 1)
        rows = [self.row(pillow().fromarray(pixels)) for pixels in frames]
        if len(rows) > most:
            raise too_long(f"{most / self.rate:.1f} s")
        return np.stack(rows)


class Film(Video):
    """Small frames, for a CNN that learns motion and shape from the data."""

    dtype = np.uint8
    down: int = Field(ge=8, le=256)
    across: int = Field(ge=8, le=256)
    channels: int = Field(ge=1, le=3)

    @property
    def width(self) -> int:
        return self.down * self.across * self.channels

    @property
    def about(self) -> str:
        return f"{self.across} x {self.down} pixels at {self.rate:g} frames a second, for a CNN trained from scratch"

    def row(self, picture: Any) -> np.ndarray:
        return resized(picture.convert("L") if self.channels == 1 else picture, self.down, self.across).ravel()


class Scenes(Video, Pretrained):
    @property
    def width(self) -> int:
        return self.features

    @property
    def about(self) -> str:
        return f"features of {self.backbone} at {self.rate:g} frames a second"

    def row(self, picture: Any) -> np.ndarray:
        return self.look(picture, 0)[0]
