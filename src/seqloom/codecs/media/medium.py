"""What every codec of media answers."""

import base64
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from seqloom.codecs.media.items import Item, Unreadable


@dataclass(frozen=True, eq=False)
class Artifact:
    """A picture, a sound or pen strokes that a model made."""

    suffix: str  # ".png", ".wav" or ".svg"
    content: bytes  # of such a file
    data: Any  # pixels [height, width, channels]; samples from -1 to 1; or strokes, each a list of [x, y]

    def __repr__(self) -> str:
        return f"<{self.suffix[1:].upper()}, {len(self.content):,} bytes>"

    @property
    def url(self) -> str:
        """The file as a data: URL."""
        kind = {".png": "image/png", ".wav": "audio/wav", ".svg": "image/svg+xml"}[self.suffix]
        return f"data:{kind};base64,{base64.b64encode(self.content).decode()}"

    def _repr_html_(self) -> str:
        if self.suffix == ".wav":
            return f'<audio controls src="{self.url}"></audio>'
        return f'<img alt="" src="{self.url}" style="height:84px;image-rendering:pixelated;background:white">'

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.content)


class Medium(BaseModel):
    """Turns an item into rows [S, width]. Its fields are all that decides them: they are saved with the model,
    and they name its part of the cache.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: ClassVar[str]  # of the column
    dtype: ClassVar[type] = np.float16  # of the rows in the cache
    suffix: ClassVar[str] = ""  # of the files that it writes

    @property
    def width(self) -> int:
        raise NotImplementedError

    @property
    def about(self) -> str:
        raise NotImplementedError

    @property
    def levels(self) -> int:
        """If above 0, a row is one whole number below this, and is written as a token."""
        return 0

    @property
    def base(self) -> "Medium | None":
        """Another medium, whose rows this one starts from, so that the cache serves both."""
        return None

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        """Raises `Unreadable`; also as soon as there would be over `most` rows."""
        raise NotImplementedError

    def render(self, rows: np.ndarray) -> Artifact:
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "medium": type(self).__name__, **self.model_dump(mode="json")}


def too_long(limit: str) -> Unreadable:
    return Unreadable(f"is longer than the limit of {limit}. Cut it, or train with a higher --set max_length")


def stacked(frames: np.ndarray, count: int) -> np.ndarray:
    """Every `count` frames side by side as one row. The last frame fills the last row."""
    return np.pad(frames, ((0, -len(frames) % count), (0, 0)), "edge").reshape(-1, count * frames.shape[1])
