"""CTC on the encoder, beside a decoder that attends (Kim et al. 2017)."""

import torch
from torch import Tensor, nn

from seqloom.data.batches import Sequences
from seqloom.kernels.layout import on
from seqloom.models.heads.slots import Ctc, Filled
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoded, Memory
from seqloom.models.layers import Linear, Norm, Recurrent


class Speller(nn.Module):
    """Each row of the memory writes a token or a blank. That can only go left to right, so it teaches the encoder
    to put each token where it is heard, long before the attention has found its way.

    On a `causal` encoder it would learn to guess each token before it comes, so there it first reads backwards.
    """

    def __init__(self, head: SoftmaxHead, weight: float, causal: bool) -> None:
        super().__init__()
        width = head.embedding.width
        self.head, self.weight, self.slots = head, weight, Ctc(1, 0)
        self.project, self.norm = Linear(width, width), Norm(width)
        self.backward = Recurrent("lstm", width, width, reverse=True) if causal else None

    def fill(self, memory: Memory) -> Filled:
        x = self.project(
            memory.values, residual=self.backward(memory.values, memory.layout)[0] if self.backward else None
        )
        return Filled(memory, memory.layout, Decoded(self.norm(x)))

    def loss(self, memory: Memory, targets: Sequences, real: int) -> Tensor:
        """Summed over those of the first `real` sequences that have rows enough for their target."""
        counted = self.slots.fit(memory.layout, targets)
        counted[real:] = False
        weights = on(memory.values, counted).to(torch.float32)
        return self.slots.loss(self.head, self.fill(memory), targets, weights, weights, 0.0)
