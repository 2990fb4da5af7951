"""Token ids to batches."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqloom.codecs.vocabulary import PAD, START
from seqloom.kernels.layout import Layout


class Tokens(NamedTuple):
    """Sequences of ids, end to end."""

    ids: Tensor  # [N]
    layout: Layout
    vectors: Tensor | None = None  # [N, D]: if given, they stand in for the ids' rows of the embedding table


class Batch(NamedTuple):
    source: Tokens
    inputs: Tokens  # the target shifted right, behind START
    labels: Tensor  # [N]; PAD carries no loss
    size: int  # labels that are not PAD
    pairs: "Pairs"  # what it was made from
    multiple: int  # of each side's rows. If over 1, each side ends in one more sequence, of PAD
    owners: np.ndarray | None = None  # each target's source, where they are not one for one

    @property
    def targets(self) -> "Sequences":
        """`labels`, on the host."""
        return self.pairs.targets.filled(self.multiple) if self.multiple > 1 else self.pairs.targets

    def with_targets(self, targets: "Sequences", owners: np.ndarray) -> "Batch":
        """The same sources with other targets, any number for each."""
        if self.multiple > 1:
            owners = np.append(owners, len(self.pairs.sources))
        return Pairs(self.pairs.sources, targets).batch(self.labels.device, self.multiple)._replace(owners=owners)


class Sequences:
    """Many sequences of ids in one flat array."""

    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids, self.layout, self.lengths = ids, Layout(lengths), lengths

    @classmethod
    def of(cls, sequences: Iterable[Sequence[int]]) -> "Sequences":
        ids, lengths = array("i"), array("q")
        for sequence in sequences:
            ids.extend(sequence)
            lengths.append(len(sequence))
        return cls(np.asarray(ids), np.asarray(lengths))

    def __len__(self) -> int:
        return len(self.lengths)

    def lists(self) -> list[list[int]]:
        ids = self.ids.tolist()
        return [ids[start:end] for start, end in pairwise(self.layout.offsets.tolist())]

    def shifted(self) -> "Sequences":
        """Each sequence one place later, behind START and without its last id."""
        ids = np.roll(self.ids, 1)
        ids[self.layout.offsets[:-1]] = START
        return Sequences(ids, self.lengths)

    def take(self, indices: np.ndarray) -> "Sequences":
        taken = Layout(self.lengths[indices])
        return Sequences(self.ids[self.layout.offsets[indices][taken.owners] + taken.positions], taken.lengths)

    def filled(self, multiple: int) -> "Sequences":
        """With one more sequence, of PAD, that brings the number of ids to a multiple."""
        missing = multiple - len(self.ids) % multiple
        return Sequences(np.append(self.ids, [PAD] * missing), np.append(self.lengths, missing))

    def tokens(self, device: torch.device) -> Tokens:
        return Tokens(torch.from_numpy(self.ids).to(device, torch.int64), self.layout)


class Pairs(NamedTuple):
    """Sources and their targets, each ending in END."""

    sources: Sequences
    targets: Sequences

    @property
    def sizes(self) -> np.ndarray:
        """Tokens in each pair, on both sides."""
        return self.sources.lengths + self.targets.lengths

    def take(self, indices: np.ndarray) -> "Pairs":
        return Pairs(self.sources.take(indices), self.targets.take(indices))

    def batch(self, device: torch.device, multiple: int = 1) -> Batch:
        """All the pairs as one batch, each side's rows a `multiple`."""
        sources, targets = (side.filled(multiple) for side in self) if multiple > 1 else self
        inputs, labels = targets.shifted().tokens(device), targets.tokens(device).ids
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


class Shuffler:
    """Batches of pair numbers without end. Its whole state is `position`: how many pairs it has given out.

    Batches are plain random samples. Rows are packed, so mixing lengths wastes nothing.
    """

    def __init__(self, sizes: np.ndarray, tokens: int, seed: int) -> None:
        self.sizes, self.tokens, self.seed, self.position = sizes, tokens, seed, 0
        self._epoch = -1

    @property
    def epochs(self) -> float:
        return self.position / len(self.sizes)

    def next(self, parts: int) -> list[np.ndarray]:
        """The next batch, in up to `parts` parts of about equal size."""
        epoch, start = divmod(self.position, len(self.sizes))
        if epoch != self._epoch:
            self._epoch, self._order = epoch, np.random.default_rng([self.seed, epoch]).permutation(len(self.sizes))
            self._ends = self.sizes[self._order].cumsum()
        before = self._ends[start - 1] if start else 0
        left = self._ends[-1] - before
        share = left / max(1, round(left / self.tokens))  # an even share: an epoch never ends on a scrap
        bounds = np.searchsorted(self._ends, before + share * np.arange(1, parts + 1) / parts + 0.5, "right")
        bounds[-1] = max(bounds[-1], start + 1)
        self.position += int(bounds[-1]) - start
        return [part for part in np.split(self._order[start : bounds[-1]], bounds[:-1] - start) if len(part)]
