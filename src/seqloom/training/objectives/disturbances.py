"""Random changes to a batch, which a model must learn to see through."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seqloom.codecs.vocabulary import END, FIRST_PIECE, UNKNOWN
from seqloom.data.batches import Batch, Pairs, Sequences
from seqloom.kernels import noise
from seqloom.kernels.layout import Layout, on

Disturbance = Callable[[Batch, float], Batch]  # it also gets the progress


@dataclass(frozen=True)
class Corruption:
    """With this `chance`, a decoder input is another token of the batch, from the `size` that can be generated.

    The labels stay.
    """

    chance: float
    size: int

    def __call__(self, batch: Batch, progress: float = 0) -> Batch:
        random, ids = noise.generator(), batch.targets.shifted().ids.astype(np.int64)
        pieces = (ids >= FIRST_PIECE) & (ids < self.size)
        hit = pieces & (random.random(len(ids)) < self.chance)
        ids[hit] = random.choice(ids[pieces], hit.sum())
        return batch._replace(inputs=batch.inputs._replace(ids=on(batch.labels, ids)))


@dataclass(frozen=True)
class TokenDropout:
    """With this `chance`, a token of the source becomes the unknown one (Iyyer et al. 2015)."""

    chance: float

    def __call__(self, batch: Batch, progress: float = 0) -> Batch:
        ids = batch.source.ids
        hit = on(ids, noise.generator().random(len(ids)) < self.chance) & (ids >= FIRST_PIECE)
        return batch._replace(source=batch.source._replace(ids=ids.masked_fill(hit, UNKNOWN)))


@dataclass(frozen=True)
class Cropping:
    """A longer source gives way to a random stretch of it, of a log-uniform length from `shortest` tokens to all.

    A few hundred documents are easy to tell apart. Their stretches are not, so every word must carry its own share.
    """

    shortest: int

    def __call__(self, batch: Batch, progress: float = 0) -> Batch:
        sources, random = batch.pairs.sources, noise.generator()
        lengths, (sizes, places) = sources.lengths, random.random((2, len(sources)))
        kept = Layout(np.ceil(lengths * np.minimum(1, self.shortest / lengths) ** sizes).astype(np.int64))
        starts = sources.layout.offsets[:-1] + ((lengths - kept.lengths + 1) * places).astype(np.int64)
        ids = sources.ids[starts[kept.owners] + kept.positions]
        ids[kept.offsets[1:] - 1] = END
        return batch.pairs._replace(sources=Sequences(ids, kept.lengths)).batch(batch.labels.device, batch.multiple)


@dataclass(frozen=True)
class FrameNoise:
    """Gaussian noise of this `deviation` on the frames that the decoder is fed. The labels stay.

    It keeps a synthesiser from merely repeating the last frame, and so makes it read the text.
    """

    deviation: float

    def __call__(self, batch: Batch, progress: float = 0) -> Batch:
        frames = batch.inputs.frames
        assert frames is not None
        drawn = on(frames, noise.generator().standard_normal(frames.shape, "f"))
        return batch._replace(inputs=batch.inputs._replace(frames=frames.add(drawn, alpha=self.deviation)))


@dataclass(frozen=True)
class Disguise:
    """With this `chance`, a token that a source and its target share becomes another one in both.

    Training has no unseen names, so a model could recall each name instead of copying it. A disguised token can
    only be copied. Most become a random token of the vocabulary, of this `size`, and the rest an unseen one.
    """

    chance: float
    size: int

    def __call__(self, batch: Batch, progress: float = 0) -> Batch:
        random, (sources, targets, numbers) = noise.generator(), batch.pairs
        source_keys, target_keys = (side.layout.owners * self.size + side.ids for side in (sources, targets))
        keys = np.intersect1d(source_keys[sources.ids >= FIRST_PIECE], target_keys)
        keys = np.append(keys[random.random(len(keys)) < self.chance], len(sources) * self.size)  # and a sentinel
        unseen = self.size + keys % self.size
        masks = np.where(random.random(len(keys)) < 0.2, unseen, random.integers(FIRST_PIECE, self.size, len(keys)))

        def disguised(side: Sequences, own: np.ndarray) -> Sequences:
            places = np.searchsorted(keys, own)
            return Sequences(np.where(keys[places] == own, masks[places], side.ids), side.lengths)

        pairs = Pairs(disguised(sources, source_keys), disguised(targets, target_keys), numbers)
        return pairs.batch(batch.labels.device, batch.multiple)
