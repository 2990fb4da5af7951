"""Token ids to batches. torch is imported only when tensors are made, so that exported models need none."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seqloom.codecs.vocabulary import END, FIRST_PIECE, FRAME, PAD, START
from seqloom.kernels.layout import Layout

if TYPE_CHECKING:
    import torch
    from torch import Tensor

MOST_PADDING = 6  # rows for each real one, in the parts that pad


class Tokens(NamedTuple):
    """Sequences of ids, end to end."""

    ids: Tensor  # [N]
    layout: Layout
    vectors: Tensor | None = None  # [N, D]: if given, they stand in for the ids' rows of the embedding table
    frames: Tensor | None = None  # [N, F], where the rows are numbers and no tokens


class Batch(NamedTuple):
    source: Any  # Tokens, or what an encoder has made of them
    inputs: Tokens  # the target shifted right, behind START
    labels: Tensor  # [N]; PAD carries no loss. For frames [N, 1 + F]: the id, then the frame
    size: int  # labels that are not PAD
    pairs: Pairs  # what it was made from
    multiple: int  # of each side's rows. If over 1, each side ends in one more sequence, of PAD
    owners: np.ndarray | None = None  # each target's source, where they are not one for one

    @property
    def targets(self) -> Sequences:
        """`labels`, on the host."""
        return self.pairs.targets.filled(self.multiple) if self.multiple > 1 else self.pairs.targets

    def with_targets(self, targets: Sequences, owners: np.ndarray) -> Batch:
        """The same sources with other targets, any number for each."""
        if self.multiple > 1:
            owners = np.append(owners, len(self.pairs.sources))
        return Pairs(self.pairs.sources, targets).batch(self.labels.device, self.multiple)._replace(owners=owners)


class Sequences:
    """Many sequences of ids in one flat array, and perhaps a row of `frames` for each id."""

    def __init__(self, ids: np.ndarray, lengths: np.ndarray, frames: np.ndarray | None = None) -> None:
        self.ids, self.layout, self.lengths, self.frames = ids, Layout(lengths), lengths, frames

    @classmethod
    def of(cls, sequences: Iterable[Sequence[int]]) -> Sequences:
        ids, lengths = array("i"), array("q")
        for sequence in sequences:
            ids.extend(sequence)
            lengths.append(len(sequence))
        return cls(np.asarray(ids), np.asarray(lengths))

    @classmethod
    def of_frames(cls, frames: np.ndarray, lengths: np.ndarray, ended: np.ndarray | None = None) -> Sequences:
        """Rows [N, F] with the id FRAME. The sequences that have `ended` get one more, of zeros, for END."""
        ids = np.full(len(frames), FRAME, np.int32)
        if ended is None:
            return cls(ids, lengths, frames)
        ends = lengths.cumsum()[ended]
        return cls(np.insert(ids, ends, END), lengths + ended, np.insert(frames, ends, 0, 0))

    def __len__(self) -> int:
        return len(self.lengths)

    def lists(self) -> list[list[int]]:
        ids = self.ids.tolist()
        return [ids[start:end] for start, end in pairwise(self.layout.offsets.tolist())]

    def shifted(self) -> Sequences:
        """Each sequence one place later, behind START and without its last id."""
        ids, frames = np.roll(self.ids, 1), None if self.frames is None else np.roll(self.frames, 1, 0)
        ids[self.layout.offsets[:-1]] = START
        if frames is not None:
            frames[self.layout.offsets[:-1]] = 0
        return Sequences(ids, self.lengths, frames)

    def take(self, indices: np.ndarray) -> Sequences:
        rows = _rows(self.layout.offsets[indices], self.lengths[indices])
        return Sequences(self.ids[rows], self.lengths[indices], None if self.frames is None else self.frames[rows])

    def filled(self, multiple: int) -> Sequences:
        """With one more sequence, of PAD, that brings the number of ids to a multiple."""
        missing = multiple - len(self.ids) % multiple
        frames = None if self.frames is None else np.pad(self.frames, ((0, missing), (0, 0)))
        return Sequences(np.append(self.ids, [PAD] * missing), np.append(self.lengths, missing), frames)

    def padded(self, count: int = 0, steps: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The ids as [B, T], and the lengths. PAD fills it up to `count` sequences and `steps` columns."""
        ids = np.full((max(count, len(self)), max(steps, self.lengths.max())), PAD, np.int64)
        ids[self.layout.owners, self.layout.positions] = self.ids
        return ids, np.pad(self.lengths, (0, len(ids) - len(self)), constant_values=1)

    def tokens(self, device: torch.device) -> Tokens:
        import torch

        frames = None if self.frames is None else torch.from_numpy(self.frames).to(device).float()
        return Tokens(torch.from_numpy(self.ids).to(device, torch.int64), self.layout, None, frames)


def _rows(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    taken = Layout(lengths)
    return starts[taken.owners] + taken.positions


class Stored(Sequences):
    """Sequences whose rows stay in a `table`, which may be on disk, until some are taken. Nothing else
    can be done with them.

    Targets are `written`: they end in END. Rows that are `levels` become tokens.
    """

    def __init__(self, table: np.ndarray, starts: np.ndarray, counts: np.ndarray, written: bool, levels: bool) -> None:
        self.table, self.starts, self.written, self.levels = table, starts, written, levels
        self.lengths = counts + written
        self.layout = Layout(self.lengths)

    def take(self, indices: np.ndarray) -> Sequences:
        counts = self.lengths[indices] - self.written
        frames = np.asarray(self.table[_rows(self.starts[indices], counts)])
        if self.levels:
            return Sequences(np.insert(frames[:, 0].astype(np.int32) + FIRST_PIECE, counts.cumsum(), END), counts + 1)
        return Sequences.of_frames(frames, counts, np.ones(len(counts), bool) if self.written else None)


class Pairs(NamedTuple):
    """Sources and their targets. Text and targets end in END."""

    sources: Sequences
    targets: Sequences
    numbers: np.ndarray | None = None  # of the pairs, in the set that they were taken from

    @property
    def sizes(self) -> np.ndarray:
        """Rows in each pair, on both sides."""
        return self.sources.lengths + self.targets.lengths

    def take(self, indices: np.ndarray) -> Pairs:
        return Pairs(self.sources.take(indices), self.targets.take(indices), indices)

    def batch(self, device: torch.device, multiple: int = 1) -> Batch:
        """All the pairs as one batch, each side's rows a `multiple`."""
        import torch

        sources, targets = (side.filled(multiple) if multiple > 1 else side for side in (self.sources, self.targets))
        inputs, (labels, _, _, frames) = targets.shifted().tokens(device), targets.tokens(device)
        labels = labels if frames is None else torch.column_stack([labels, frames])
        return Batch(sources.tokens(device), inputs, labels, len(self.targets.ids), self, multiple)


def cut(indices: np.ndarray, sizes: np.ndarray, budget: int, most: int | None = None) -> list[np.ndarray]:
    """`indices`, in runs whose `sizes` fit the budget even if all were padded to the largest of the run."""
    runs, start, largest = [], 0, 0
    for end, size in enumerate(sizes[indices].tolist()):
        largest = max(largest, size)
        if end > start and (largest * (end - start + 1) > budget or end - start == most):
            runs.append(indices[start:end])
            start, largest = end, size
    return [*runs, indices[start:]] if len(indices) else []


def evened(indices: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """`indices`, or if a freak length among them would make padding costly, runs of like lengths."""
    own = sizes[indices]
    if own.max() * len(own) <= MOST_PADDING * own.sum():
        return [indices]
    return cut(indices[own.argsort(kind="stable")], sizes, 2 * int(own.sum()))


class Shuffler:
    """Batches of pair numbers without end. Its whole state is `position`: how many pairs it has given out.

    Batches are plain random samples. Rows are packed, so mixing lengths wastes nothing. With `shares`, the
    count and the weight of each corpus in turn, an epoch keeps its length but draws from each by its weight.
    """

    def __init__(self, sizes: np.ndarray, tokens: int, seed: int, shares: Sequence[tuple[int, float]] = ()) -> None:
        self.sizes, self.tokens, self.seed, self.position = sizes, tokens, seed, 0
        self._epoch, self._shares = -1, shares

    def _drawn(self, epoch: int) -> np.ndarray:
        random = np.random.default_rng([self.seed, epoch])
        if len(self._shares) < 2:
            return random.permutation(len(self.sizes))
        counts, weights = map(np.array, zip(*self._shares, strict=True))
        ends = np.floor((counts * weights).cumsum() / (counts @ weights) * len(self.sizes) + random.random())
        draws = np.diff([0, *ends[:-1].clip(max=len(self.sizes)), len(self.sizes)]).astype(np.int64)
        each = zip(counts.cumsum() - counts, counts, draws, strict=True)
        return random.permutation(np.concatenate([start + np.resize(random.permutation(n), k) for start, n, k in each]))

    @property
    def epochs(self) -> float:
        return self.position / len(self.sizes)

    def next(self, parts: int) -> list[np.ndarray]:
        """The next batch, in up to `parts` parts of about equal size."""
        epoch, start = divmod(self.position, len(self.sizes))
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._drawn(epoch)
            self._ends = self.sizes[self._order].cumsum()
        before = self._ends[start - 1] if start else 0
        left = self._ends[-1] - before
        share = left / max(1, round(left / self.tokens))  # an even share: an epoch never ends on a scrap
        bounds = np.searchsorted(self._ends, before + share * np.arange(1, parts + 1) / parts + 0.5, "right")
        bounds[-1] = max(bounds[-1], start + 1)
        self.position += int(bounds[-1]) - start
        return [part for part in np.split(self._order[start : bounds[-1]], bounds[:-1] - start) if len(part)]
