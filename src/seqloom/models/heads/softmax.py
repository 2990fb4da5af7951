"""A softmax over the vocabulary."""

import numpy as np
from torch import Tensor

from seqloom.codecs.vocabulary import END
from seqloom.kernels import softmax
from seqloom.kernels.hardware import is_fast
from seqloom.kernels.linear import PackedWeight
from seqloom.models.heads.head import Head
from seqloom.models.interfaces import Decoded
from seqloom.models.layers import Embedding, Packable


class SoftmaxHead(Head, Packable):
    """p(token) = softmax(features . embedding), with the input's own table (Press and Wolf 2017).

    Only the first `size` tokens compete: the vocabulary puts those that occur in targets first.
    """

    def __init__(self, embedding: Embedding, size: int) -> None:
        super().__init__()
        self.embedding, self.size = embedding, size
        self.packed: PackedWeight | None = None

    def pack(self, int8: bool) -> None:
        self.packed = self._packed(int8)

    def _packed(self, int8: bool) -> PackedWeight | None:
        table = self.embedding.table
        return PackedWeight(table[: self.size], int8=int8) if is_fast(table, self.embedding.width) else None

    def _weight(self) -> Tensor | PackedWeight:
        return self.packed or self.embedding.table[: self.size]

    def log_probs(self, decoded: Decoded) -> Tensor:
        return softmax.log_softmax(decoded.features, self._weight())

    def weighted_loss(self, decoded: Decoded, labels: Tensor, smoothing: float, weights: Tensor) -> Tensor:
        return softmax.cross_entropy(decoded.features, self.embedding.table, self.size, labels, weights, smoothing)

    def top(self, decoded: Decoded, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self.best(decoded.features, k)

    def best(self, features: Tensor | np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        return softmax.top_k(features, self._weight(), min(k, self.size - END), END)

    def guesses(self, features: Tensor) -> np.ndarray:
        """[N]: the best tokens, roughly and quickly, from a head that is still learning."""
        weight = self._packed(int8=True) or self._weight()
        return softmax.top_k(features.detach().float(), weight, 1, END)[1][:, 0]

    def logits_of(self, features: Tensor, ids: Tensor) -> Tensor:
        """For features [B, T, D] and a few tokens for each sequence, `ids` [B, U]: their logits, [B, T, U]."""
        return (features @ self.embedding.look_up(ids).mT).float()
