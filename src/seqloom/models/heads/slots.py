"""Three ways for slots that are filled all at once to spell an output whose length is not known beforehand."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Sequences
from seqloom.kernels.layout import Layout, on
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoded, Memory


class Filled(NamedTuple):
    """A batch's slots, after the decoder."""

    memory: Memory
    layout: Layout
    decoded: Decoded


def slots_needed(targets: Sequences, ctc: bool) -> np.ndarray:
    """[B]: a slot for each token and the end symbol. CTC needs none for that, but a blank between equal tokens."""
    if not ctc:
        return targets.lengths
    repeats = np.append(False, targets.ids[1:] == targets.ids[:-1]) & (targets.layout.positions > 0)
    return targets.lengths - 1 + np.add.reduceat(repeats * 1, targets.layout.offsets[:-1])


def _in_order(layout: Layout, targets: Sequences) -> np.ndarray:
    """[N]: token t for slot t, and the end symbol again in the slots that are left."""
    places = np.minimum(layout.positions, targets.lengths[layout.owners] - 1)
    return targets.ids[targets.layout.offsets[layout.owners] + places].astype(np.int64)


class Slots(nn.Module):
    """`stretch` slots for each source token, up to `most`. Slot t writes token t; the first end symbol ends it."""

    def __init__(self, stretch: float, most: int) -> None:
        super().__init__()
        self.stretch, self.most = stretch, most

    def count(self, memory: Memory, targets: Sequences | None = None) -> np.ndarray:
        """[B]: the number of slots. `targets` are given in training and scoring only."""
        return np.ceil(self.stretch * memory.layout.lengths).clip(max=self.most).astype(np.int64)

    def fit(self, layout: Layout, targets: Sequences) -> np.ndarray:
        """[B]: whether the slots can spell the target."""
        return slots_needed(targets, isinstance(self, Ctc)) <= layout.lengths

    def labels(self, head: SoftmaxHead, filled: Filled, targets: Sequences) -> np.ndarray:
        """[N]: what each slot should write."""
        return _in_order(filled.layout, targets)

    def log_likelihood(self, log_probs: Tensor, filled: Filled, targets: Sequences) -> Tensor:
        """[B], from the slots' `log_probs` [N, V], for targets that fit."""
        layout, labels = filled.layout, on(log_probs, _in_order(filled.layout, targets))
        written = on(log_probs, layout.positions < targets.lengths[layout.owners])
        return layout.sum(log_probs.gather(1, labels[:, None])[:, 0] * written)

    def loss(
        self, head: SoftmaxHead, filled: Filled, targets: Sequences, counted: Tensor, hidden: Tensor, smoothing: float
    ) -> Tensor:
        """Summed over the sequences `counted` [B]. Slots that are not `hidden` [N] were shown their label."""
        labels, weights = on(hidden, self.labels(head, filled, targets)), counted[on(hidden, filled.layout.owners)]
        return head.loss(filled.decoded, labels, smoothing, weights * hidden)


class PredictedLength(Slots):
    """There is a slot for each token and one for the end symbol; how many is predicted (Gu et al. 2018).

    Each source token has a fertility, and log(length) is logistic around the logarithm of their sum.
    """

    def __init__(self, stretch: float, most: int, width: int) -> None:
        super().__init__(stretch, most)
        self.fertility, self.spread = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(1))

    def centres(self, memory: Memory) -> Tensor:
        fertilities = (memory.values.float() * self.fertility).mean(1).mul(4).exp()
        return (self.stretch * memory.layout.sum(fertilities)).log()

    def count(self, memory: Memory, targets: Sequences | None = None) -> np.ndarray:
        if targets is not None:
            return targets.lengths.copy()
        return self.centres(memory).exp().nan_to_num(2, 2).round().clamp(2, self.most).long().numpy(force=True)

    def _length_scores(self, filled: Filled) -> Tensor:
        centres, scale = self.centres(filled.memory), (self.spread * 10).exp() * 0.2
        lengths = on(centres, filled.layout.lengths)
        low, high = (((lengths + half).log() - centres) / scale for half in (-0.5, 0.5))
        return F.logsigmoid(high) + F.logsigmoid(-low) + (-(low - high).expm1()).log()  # sigmoid(high) - sigmoid(low)

    def log_likelihood(self, log_probs: Tensor, filled: Filled, targets: Sequences) -> Tensor:
        return super().log_likelihood(log_probs, filled, targets) + self._length_scores(filled)

    def loss(
        self, head: SoftmaxHead, filled: Filled, targets: Sequences, counted: Tensor, hidden: Tensor, smoothing: float
    ) -> Tensor:
        tokens = super().loss(head, filled, targets, counted, hidden, smoothing)
        return tokens - (self._length_scores(filled) * counted).sum()


class Ctc(Slots):
    """A slot writes a token or a blank; equal neighbours merge, and then blanks go (Graves et al. 2006).

    A target's probability is the sum over all paths that spell it (Libovicky and Helcl 2018). The end symbol
    serves as the blank. A path uses only the blank and the target's own tokens, so only their scores are needed.
    """

    @staticmethod
    def _symbols(targets: Sequences) -> np.ndarray:
        """[B, U]: the blank, then the target's tokens."""
        return np.column_stack([np.full(len(targets), END), targets.ids[targets.layout.view.rows[:, :-1]]])

    @staticmethod
    def _path_sum(scores: Tensor, symbols: np.ndarray, layout: Layout, targets: Sequences) -> Tensor:
        """[B]: log of the sum over paths of exp(their `scores`), which are [B, T, U] for the `symbols`."""
        classes = np.arange(1, symbols.shape[1]) * (symbols[:, 1:] != symbols[:, :-1])
        classes = np.maximum.accumulate(classes, axis=1)  # equal neighbours must be one class, to need a blank between
        lengths = torch.from_numpy(layout.lengths), torch.from_numpy(targets.lengths - 1)
        shift: Tensor | float = 0.0
        if scores.requires_grad:  # PyTorch's gradient holds only for normalised scores
            normalisers = scores.logsumexp(2)
            scores, shift = scores - normalisers[..., None], (normalisers * on(scores, layout.view.mask)).sum(1)
        paths = F.ctc_loss(scores.transpose(0, 1), on(scores, classes), *lengths, reduction="none", zero_infinity=True)
        return shift - paths

    def labels(self, head: SoftmaxHead, filled: Filled, targets: Sequences) -> np.ndarray:
        """Each slot's most probable symbol among the paths that spell the target: the gradient of their sum."""
        symbols, layout, features = self._symbols(targets), filled.layout, filled.decoded.features
        logits = head.logits_of(layout.pad(features), on(features, symbols)).detach().requires_grad_()
        with torch.enable_grad():
            (shares,) = torch.autograd.grad(self._path_sum(logits, symbols, layout, targets).sum(), logits)
        return symbols[layout.owners, layout.pack(shares).argmax(1).numpy(force=True)]

    def log_likelihood(self, log_probs: Tensor, filled: Filled, targets: Sequences) -> Tensor:
        symbols, layout = self._symbols(targets), filled.layout
        own = log_probs.gather(1, on(log_probs, symbols[layout.owners]))
        return self._path_sum(layout.pad(own), symbols, layout, targets)

    def loss(
        self, head: SoftmaxHead, filled: Filled, targets: Sequences, counted: Tensor, hidden: Tensor, smoothing: float
    ) -> Tensor:
        """The fused loss of writing only blanks, less how much more probable than that the target's paths are."""
        symbols, layout = self._symbols(targets), filled.layout
        weights = counted[on(counted, layout.owners)]
        blanks = head.loss(filled.decoded, torch.full_like(weights, END, dtype=torch.int64), 0.0, weights)
        logits = head.logits_of(layout.pad(filled.decoded.features), on(counted, symbols))
        return blanks - (self._path_sum(logits - logits[..., :1], symbols, layout, targets) * counted).sum()
