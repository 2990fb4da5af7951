"""Decoding sound and video files, with FFmpeg's libraries."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from seqloom.codecs.media.items import Unreadable
from seqloom.codecs.media.medium import too_long
from seqloom.codecs.media.photos import MOST_PIXELS
from seqloom.errors import require

# Only formats that hold their own content. A playlist could make FFmpeg open other files or hosts.
OPTIONS = {"format_whitelist": "wav,flac,mp3,ogg,aiff,mov,matroska,avi,mpeg,mpegts,mpegvideo,h264"}


def _cut_off(cause: str) -> Unreadable:
    return Unreadable(f"is cut off or damaged ({cause}). Copy it again")


@contextmanager
def _opened(file: BinaryIO, kind: str, **options: str) -> Iterator[tuple[Any, Any]]:
    av = require("av", "Reading sound and video")
    try:
        with av.open(file, "r", options=OPTIONS | options) as container:
            streams = getattr(container.streams, kind)
            if not streams or streams[0].cctx is None:
                raise Unreadable(f"has no {kind} that can be decoded. Check the file")
            yield container, streams[0]
    except (av.FFmpegError, OSError) as error:
        raise Unreadable(f"is not {kind}, or is cut off or damaged ({error.strerror}). Check the file") from None


def _check_whole(container: Any, stream: Any, seconds: float) -> None:
    """A decoder stops quietly where a file does, so compare with the duration that the file states."""
    stated = float(stream.duration * stream.time_base) if stream.duration else 0.0
    if not stated and len(container.streams) == 1:
        stated = (container.duration or 0) / 1e6
    if not seconds or seconds < 0.97 * stated - 0.15:
        raise _cut_off(f"it holds {seconds:.2f} s of the {stated:.2f} s that it states")


def sample_rate(content: bytes) -> int:
    with _opened(io.BytesIO(content), "audio") as (_, stream):
        return int(stream.cctx.rate)


def read_sound(content: bytes, rate: int, longest: float) -> np.ndarray:
    """The channels' mean at this `rate`. Sound of over `longest` seconds is refused as soon as that shows."""
    stated = int.from_bytes(content[4:8], "little")  # a recorder that could not go back leaves 0 or a huge value
    if content[:4] == b"RIFF" and len(content) < stated < 0x7FFF0000:
        raise _cut_off(f"it has {len(content):,} bytes of the {stated + 8:,} that it states")
    with _opened(io.BytesIO(content), "audio") as (container, stream):
        resampler, pieces, count = require("av", "Reading sound").AudioResampler("fltp", rate=rate), [], 0
        for frame in _ending(container.decode(stream)):
            for piece in resampler.resample(frame):
                pieces.append(piece.to_ndarray().mean(0))
                count += piece.samples
            if count > longest * rate:
                raise too_long(f"{longest:.1f} s")
        _check_whole(container, stream, count / rate)
    return np.nan_to_num(np.concatenate(pieces), posinf=0, neginf=0)


def _ending(frames: Iterator[Any]) -> Iterator[Any]:
    """None, after the last frame, asks a resampler for what it has held back."""
    yield from frames
    yield None


def video_facts(content: bytes) -> tuple[float, float]:
    """Frames a second, and seconds."""
    with _opened(io.BytesIO(content), "video") as (container, stream):
        return float(stream.guessed_rate or 25), (container.duration or 0) / 1e6


def read_frames(file: BinaryIO, rate: float, live: bool = False) -> Iterator[np.ndarray]:
    """Upright RGB frames, `rate` of them a second, each as soon as it is decoded."""
    with _opened(file, "video", **({"probesize": "32", "analyzeduration": "0"} if live else {})) as (container, stream):
        if stream.cctx.width * stream.cctx.height > MOST_PIXELS // 3:
            raise Unreadable(
                f"has frames of {stream.cctx.width} x {stream.cctx.height}, which is over the limit. Scale it down"
            )
        period, origin, given, end = 1 / float(stream.guessed_rate or 25), None, 0, 0.0
        for number, frame in enumerate(container.decode(stream)):
            time = number * period if frame.time is None else frame.time
            origin = time if origin is None else origin
            end, pixels = time - origin + (float(frame.duration * frame.time_base) or period), None
            while given < end * rate - 0.01:
                if pixels is None:
                    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                given += 1
                yield pixels
        if not live:
            _check_whole(container, stream, end)
