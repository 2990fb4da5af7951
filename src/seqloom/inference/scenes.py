"""The side of an example that is not text, in the form that attention is drawn over."""

import io

import numpy as np

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.containers import read_frames
from seqloom.codecs.media.images import Cells, Grid
from seqloom.codecs.media.items import as_item
from seqloom.codecs.media.photos import open_picture, pillow
from seqloom.codecs.media.sound import Spectrogram
from seqloom.codecs.media.strokes import Pen, parse
from seqloom.codecs.media.video import Video
from seqloom.pictures import scenes


def _small(picture: object, side: int) -> np.ndarray:
    return np.asarray(pillow("ImageOps").contain(picture, (side, side)))


def scene_of(codec: Codec, source: str, rows: np.ndarray | None) -> scenes.Scene | None:
    """`rows` are those of the medium, whether it is read or written."""
    medium, item, written = codec.reads or codec.writes, as_item(source), bool(codec.writes)
    if rows is None:
        return None
    if isinstance(medium, Grid | Cells):
        picture = open_picture(item.read())
        return scenes.Photo(_small(picture, 400), medium.boxes(rows, picture).astype(float))
    if isinstance(medium, Video):
        frames = read_frames(io.BytesIO(item.read()), medium.rate)
        return scenes.Clip([_small(pillow().fromarray(frame), 128) for frame in frames], 1 / medium.rate)
    if isinstance(medium, Spectrogram):
        return scenes.Sound(
            rows[: len(rows) - written or 1].reshape(-1, medium.bands).astype(float), medium.seconds, written
        )
    assert isinstance(medium, Pen)
    if written:
        points = np.vstack([[0, 0], rows[:, :2].cumsum(0)])
        return scenes.Ink(points, np.append(True, rows[:, 2] > 0.5), np.arange(-1, len(rows)).clip(0), True)
    points, starts = parse(item.read())
    return scenes.Ink(points, starts, np.arange(len(points)) // medium.stack, False)
