"""Choosing a column's medium from a sample of its files, and making one again from its description."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from seqloom.codecs.choice import spread
from seqloom.codecs.media import containers, strokes
from seqloom.codecs.media.images import DEFAULT_BACKBONE, Cells, Grid, Regions, looks_photographic
from seqloom.codecs.media.items import Item, Unreadable
from seqloom.codecs.media.medium import Medium
from seqloom.codecs.media.photos import is_grey, open_picture, pillow
from seqloom.codecs.media.pixels import Pixels
from seqloom.codecs.media.sound import Hearing, Voice
from seqloom.codecs.media.video import Film, Scenes
from seqloom.errors import SeqloomError

MEDIA = {
    m.__name__: m for m in (Grid, Regions, Cells, Film, Scenes, Hearing, Voice, strokes.Pen, strokes.Trace, Pixels)
}
SAMPLE = 40  # files that are looked at
FILM_PIXELS = 32 * 48  # in a frame, without a backbone
USUAL_ROWS = 200  # that a long clip is brought down to
Seen = TypeVar("Seen")


class Wishes(NamedTuple):
    """The settings that have a say. None, 0 and "auto" leave it to the data."""

    backbone: str = "auto"
    grid: int = 7
    regions: int = 0
    frame_rate: float | None = None
    sample_rate: int | None = None
    side: int | None = None
    shades: int | None = None


def restore(description: dict[str, Any] | None) -> Medium | None:
    fields = {name: value for name, value in (description or {}).items() if name not in ("kind", "medium")}
    return MEDIA[description["medium"]](**fields) if description else None


def _sample(items: Sequence[Item], look: Callable[[bytes], Seen]) -> list[Seen]:
    """What `look` makes of some of the items. Those that are unreadable are named later, with their lines."""
    seen = []
    for item in spread(items, SAMPLE):
        with suppress(Unreadable):
            seen.append(look(item.read()))
    return seen or [look(items[0].read())]


def _small(content: bytes) -> Any:
    picture = open_picture(content)
    picture.thumbnail((2048, 512))  # a sample of whole photographs would take gigabytes
    return picture


def _picture_source(items: Sequence[Item], wishes: Wishes) -> Medium:
    pictures, name = _sample(items, _small), wishes.backbone
    if name == "auto":
        name = DEFAULT_BACKBONE if wishes.regions or looks_photographic(pictures) else "scratch"
    if name == "scratch" and wishes.regions:
        raise SeqloomError("Regions take their features from a pretrained backbone. Name one, or use show-attend-tell.")
    if name == "scratch":
        return Cells.fit(pictures)
    return (
        Regions.of(name, grid=wishes.grid, count=wishes.regions) if wishes.regions else Grid.of(name, grid=wishes.grid)
    )


def _video_source(items: Sequence[Item], wishes: Wishes) -> Medium:
    def look(content: bytes) -> tuple[Any, float, float]:
        first = pillow().fromarray(next(containers.read_frames(io.BytesIO(content), 1)))
        first.thumbnail((512, 512))
        return first, *containers.video_facts(content)

    pictures, rates, seconds = zip(*_sample(items, look), strict=True)
    name, most = wishes.backbone, min(float(np.median(rates)), 30, USUAL_ROWS / max(*seconds, 1))
    if name == "auto":
        name = DEFAULT_BACKBONE if min(pictures[0].size) >= 160 and looks_photographic(pictures) else "scratch"
    if name != "scratch":
        return Scenes.of(name, rate=wishes.frame_rate or float(f"{min(2, most):.3g}"))
    scale = min(1, (FILM_PIXELS / (pictures[0].width * pictures[0].height)) ** 0.5)
    across, down = (int(np.clip(8 * round(scale * length / 8), 8, 256)) for length in pictures[0].size)
    channels = 1 if all(is_grey(np.asarray(picture)) for picture in pictures) else 3
    return Film(rate=wishes.frame_rate or float(f"{most:.4g}"), down=down, across=across, channels=channels)


def choose_medium(kind: str, items: Sequence[Item], wishes: Wishes, written: bool) -> Medium:
    """For a column of this kind, which the model reads or, if `written`, writes."""
    if kind == "strokes":
        return (strokes.Pen if written else strokes.Trace).fit(_sample(items, strokes.parse))
    if kind == "audio":
        usual = int(np.clip(np.median(_sample(items, containers.sample_rate)), 8000, 16_000))
        rate = wishes.sample_rate or usual
        bands = (40, 64, 80)[written + (rate > 11_025)]
        return (Voice if written else Hearing)(rate=rate, bands=bands)
    if written:
        return Pixels.fit(_sample(items, _small), wishes.side, wishes.shades)
    return (_video_source if kind == "video" else _picture_source)(items, wishes)
