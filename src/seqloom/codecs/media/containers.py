"""Decoding sound and video files, with FFmpeg's libraries."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from seqloom.codecs.media.items import Unreadable
from seqloom.codecs.media.medium import too_long
from seqloom.codecs.media.photos import MOST_PIXELS
from seqloom.errors import SeqloomError, require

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
    except SeqloomError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:  # the last, if the sample rate changes on the way
        cause = getattr(error, "strerror", error)
        raise Unreadable(f"is not {kind}, or is cut off or damaged ({cause}). Check the file") from None


def _decoded(container: Any, stream: Any, live: bool = False) -> Iterator[Any]:
    """The stream's frames. FFmpeg stops quietly where a file does, so this compares with the duration that it states.

    That is the longest stream's. For an MP3 without an encoder's header, or bare MPEG video, it is only a guess.
    """
    reached, any_frames = 0.0, False
    for packet in container.demux():
        if (time := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, float((time + (packet.duration or 0)) * packet.time_base))
        for frame in packet.decode() if packet.stream.index == stream.index else ():
            any_frames = True
            yield frame
    guessed = container.format.name == "mpegvideo" or (container.format.name == "mp3" and not stream.start_time)
    stated = 0 if guessed else (container.duration or 0) / 1e6
    if not live and (not any_frames or reached < 0.97 * stated - 0.15):
        raise _cut_off(f"it holds {reached:.2f} s of the {stated:.2f} s that it states")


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
        for frame in chain(_decoded(container, stream), [None]):  # None asks for what the resampler has held back
            for piece in resampler.resample(frame):
                pieces.append(piece.to_ndarray().mean(0))
                count += piece.samples
            if count > longest * rate:
                raise too_long(f"{longest:.1f} s")
    return np.nan_to_num(np.concatenate(pieces), posinf=0, neginf=0)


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
        period, origin, given = 1 / float(stream.guessed_rate or 25), None, 0
        for number, frame in enumerate(_decoded(container, stream, live)):
            time = number * period if frame.time is None else frame.time
            origin = time if origin is None else origin
            end, pixels = time - origin + (float(frame.duration * frame.time_base) or period), None
            while given < end * rate - 0.01:
                if pixels is None:
                    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                given += 1
                yield pixels
