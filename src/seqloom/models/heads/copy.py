"""Generating or copying (See et al. 2017)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.codecs.vocabulary import END
from seqloom.kernels.softmax import best_of
from seqloom.models.heads.head import Head
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoded

TINY = 1e-30  # stands for "no chance" under a logarithm


class CopyHead(Head):
    """p(w) = g p_vocabulary(w) + (1 - g) sum over the source's positions s that hold w of a_s.

    Any id in the source can be copied, also those beyond the vocabulary that stand for its unseen pieces.
    """

    def __init__(self, generator: SoftmaxHead) -> None:
        super().__init__()
        self.generator = generator

    def _beyond(self, ids: Tensor) -> int:
        """How many ids past the generator's the source may hold. An exported graph cannot look at them."""
        if torch.compiler.is_exporting():
            return self.generator.embedding.size + ids.shape[1] - self.generator.size
        return max(0, int(ids.max()) + 1 - self.generator.size)

    def log_probs(self, decoded: Decoded) -> Tensor:
        assert decoded.pointed is not None
        gate, weights, ids = decoded.pointed
        generated = (self.generator.log_probs(decoded) + F.logsigmoid(gate)[:, None]).exp()
        generated = F.pad(generated, (0, self._beyond(ids)))
        mixed = generated.scatter_add(1, ids, weights * (-gate).sigmoid()[:, None])
        return (mixed + TINY if mixed.requires_grad else mixed).log()

    def top(self, decoded: Decoded, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Relative to the gate, only the source's tokens differ from the generator's, so only they are mixed."""
        assert decoded.pointed is not None
        gate, weights, ids = decoded.pointed
        scores, share = self.generator.log_probs(decoded), F.logsigmoid(gate)[:, None].float()
        if beyond := self._beyond(ids):
            scores = F.pad(scores, (0, beyond), value=-torch.inf)
        scores.scatter_(1, ids, (scores.gather(1, ids) + share).exp())
        scores.scatter_add_(1, ids, (weights * (-gate).sigmoid()[:, None]).float())
        best, tokens = best_of(scores.scatter_(1, ids, scores.gather(1, ids).log() - share), k, END)
        return best + share.numpy(force=True), tokens

    def _parts(self, decoded: Decoded, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The labels' log-probabilities by generating and by copying, and the labels as the generator knows them."""
        assert decoded.pointed is not None
        gate, weights, ids = decoded.pointed
        writable = labels < self.generator.size
        known = labels * writable
        with torch.no_grad():
            scores = self.generator.log_probs_of(decoded, known).masked_fill(~writable, -torch.inf)
        copied = ((weights * (ids == labels[:, None])).sum(1) + TINY).log()
        return scores + F.logsigmoid(gate), copied + F.logsigmoid(-gate), known

    def log_probs_of(self, decoded: Decoded, labels: Tensor) -> Tensor:
        return torch.logaddexp(*self._parts(decoded, labels)[:2])

    def weighted_loss(self, decoded: Decoded, labels: Tensor, smoothing: float, weights: Tensor) -> Tensor:
        """The generator's gradient is its own fused loss, weighted by the chance that it wrote the label."""
        generated, copied, known = self._parts(decoded, labels)
        mixed = torch.logaddexp(generated, copied)
        own = self.generator.loss(decoded, known, smoothing, weights * (generated - mixed).detach().exp())
        return own - own.detach() - (weights * mixed).sum()
