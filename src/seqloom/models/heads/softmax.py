"""A softmax over the vocabulary."""

import numpy as np
import torch
from torch import Tensor

from seqloom.codecs.vocabulary import END
from seqloom.kernels import softmax
from seqloom.kernels.hardware import is_fast
from seqloom.kernels.linear import PackedWeight
from seqloom.models.layers import Embedding, Packable


class SoftmaxHead(Packable):
    """p(token) = softmax(features . embedding), with the input's own table (Press and Wolf 2017).

    Only the first `size` tokens compete: the vocabulary puts those that occur in targets first.
    """

    def __init__(self, embedding: Embedding, size: int) -> None:
        super().__init__()
        self.embedding, self.size = embedding, size
        self.packed: PackedWeight | None = None

    def pack(self, int8: bool) -> None:
        if is_fast(self.embedding.table, self.embedding.width):
            self.packed = PackedWeight(self.embedding.table[: self.size], int8=int8)

    def _weight(self) -> Tensor | PackedWeight:
        return self.packed or self.embedding.table[: self.size]

    def loss(self, features: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        """Cross-entropy, summed over the labels that are not padding."""
        return softmax.cross_entropy(features, self.embedding.table, self.size, labels, smoothing)

    def log_probs(self, features: Tensor) -> Tensor:
        """[N, V]."""
        return softmax.log_softmax(features, self._weight())

    def log_probs_of(self, features: Tensor, labels: Tensor) -> Tensor:
        """[N]: each label's log-probability."""
        chunks = zip(features.split(softmax.CHUNK), labels.split(softmax.CHUNK), strict=True)
        return torch.cat([self.log_probs(rows).gather(1, wanted[:, None])[:, 0] for rows, wanted in chunks])

    def top(self, features: Tensor, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities and ids of the best `k` tokens that may be written, or of all if they are fewer."""
        return softmax.top_k(features, self._weight(), min(k, self.size - END), END)
