"""Random changes to a source of media that leave its text the same. `strength` scales each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from seqloom.codecs.media.medium import Medium, stacked
from seqloom.codecs.media.sound import Hearing
from seqloom.codecs.media.strokes import Trace
from seqloom.codecs.media.video import Film
from seqloom.data.batches import Batch, Sequences
from seqloom.kernels import noise

Change = Callable[[np.ndarray, float, Generator], np.ndarray]  # one example's rows


def _resampled(x: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The rows of `x` at fractional places."""
    places = places.clip(0, len(x) - 1)
    low = places.astype(np.int64)
    return x[low] + (x[np.minimum(low + 1, len(x) - 1)] - x[low]) * (places - low).astype(np.float32)[:, None]


def _times(count: int, most: float, random: Generator) -> np.ndarray:
    """Places that play `count` frames faster or slower, by up to this share."""
    return np.linspace(0, count - 1, max(1, round(count * np.exp(most * random.uniform(-1, 1)))))


def _span(size: int, most: float, random: Generator) -> slice:
    length = int(random.uniform(0, min(most, size / 4) + 1))
    start = int(random.integers(max(1, size - length + 1)))
    return slice(start, start + length)


def spec_augment(rows: np.ndarray, strength: float, random: Generator) -> np.ndarray:
    """Masks over bands and over time (Park et al. 2019). For the paper's time warp, it changes the whole tempo, and
    stretches the bands as another speaker's throat would.
    """
    frames = rows.astype(np.float32).reshape(len(rows) * Hearing.stack, -1)
    bands = frames.shape[1]
    frames = _resampled(frames, _times(len(frames), 0.15 * strength, random))
    frames = _resampled(frames.T, np.arange(bands) * np.exp(0.08 * strength * random.uniform(-1, 1))).T
    for _ in range(2):
        frames[:, _span(bands, 0.15 * bands * strength, random)] = 0
    for _ in range(1 + len(frames) // 60):
        frames[_span(len(frames), 8 * strength, random)] = 0
    return stacked(frames, Hearing.stack)


def jitter(film: Film, rows: np.ndarray, strength: float, random: Generator) -> np.ndarray:
    """Another tempo, a shift of the whole clip, and moments at which it freezes."""
    times = _times(len(rows), 0.15 * strength, random).round().astype(np.int64)
    for _ in range(1 + len(times) // 40):
        span = _span(len(times), 3 * strength, random)
        times[span] = times[span][:1]
    y, x = (round(0.06 * strength * side * random.uniform(-1, 1)) for side in (film.down, film.across))
    return np.roll(rows[times], (y * film.across + x) * film.channels, 1)


def distort(rows: np.ndarray, strength: float, random: Generator) -> np.ndarray:
    """Another size, slant and speed of writing, and a shaky hand."""
    points = rows.reshape(-1, 4)
    points = points[_times(len(points), 0.2 * strength, random).round().astype(np.int64)]
    steps = np.sinh(points[:, :2]) @ (np.eye(2) + strength * random.normal(0, [[0.15, 0.05], [0.2, 0.15]]))
    points[:, :2] = np.arcsinh(steps + random.normal(0, 0.1 * strength, steps.shape))
    return stacked(points, Trace.stack)


def change_for(medium: Medium | None) -> Change | None:
    if isinstance(medium, Film):
        return partial(jitter, medium)
    return spec_augment if isinstance(medium, Hearing) else distort if isinstance(medium, Trace) else None


@dataclass(frozen=True)
class Augmentation:
    """The changes grow to full strength over the first third of a run: they would hide the first weak clues."""

    change: Change
    strength: float

    def __call__(self, batch: Batch, progress: float) -> Batch:
        sources, strength, random = batch.pairs.sources, self.strength * min(1, 3 * progress), noise.generator()
        assert sources.frames is not None
        changed = [self.change(x, strength, random) for x in np.split(sources.frames, sources.layout.offsets[1:-1])]
        new = Sequences.of_frames(np.concatenate(changed), np.array([len(rows) for rows in changed]))
        return batch.pairs._replace(sources=new).batch(batch.labels.device, batch.multiple)
