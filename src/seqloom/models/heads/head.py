"""What every head answers."""

import numpy as np
import torch
from torch import Tensor, nn

from seqloom.codecs.vocabulary import END, PAD
from seqloom.kernels.softmax import CHUNK, best_of
from seqloom.models.interfaces import Decoded, reorder


class Head(nn.Module):
    """A subclass must give the whole distribution. It may answer the other questions faster."""

    def log_probs(self, decoded: Decoded) -> Tensor:
        """[N, V]."""
        raise NotImplementedError

    def log_probs_of(self, decoded: Decoded, labels: Tensor) -> Tensor:
        """[N]: each label's log-probability."""
        chunks = np.split(np.arange(len(labels)), range(CHUNK, len(labels), CHUNK))
        rows = (self.log_probs(reorder(decoded._replace(weights=()), chunk)) for chunk in chunks)
        return torch.cat(
            [row.gather(1, ids[:, None])[:, 0] for row, ids in zip(rows, labels.split(CHUNK), strict=True)]
        )

    def loss(self, decoded: Decoded, labels: Tensor, smoothing: float, weights: Tensor | None = None) -> Tensor:
        """Cross-entropy, summed with constant `weights` [N]. By default, all labels but padding count once."""
        return self.weighted_loss(decoded, labels, smoothing, (labels != PAD).float() if weights is None else weights)

    def weighted_loss(self, decoded: Decoded, labels: Tensor, smoothing: float, weights: Tensor) -> Tensor:
        raise NotImplementedError

    def top(self, decoded: Decoded, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities and ids of the best `k` tokens that may be written, or of all if they are fewer."""
        return best_of(self.log_probs(decoded), k, END)
