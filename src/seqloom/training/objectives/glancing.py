"""Training a network that writes all positions at once."""

import numpy as np
import torch
from torch import Tensor

from seqloom.data.batches import Batch
from seqloom.kernels import noise
from seqloom.kernels.layout import on
from seqloom.models.network import Network
from seqloom.models.parallel import ParallelNetwork
from seqloom.training.objectives.likelihood import Objective


class Glancing(Objective):
    """The slots' likelihood, after a glance at the answer (Qian et al. 2021).

    A first pass counts each example's wrong slots. Then `share` times that many, drawn at random, get their
    label as their input, so that the others learn to agree with them. The share falls by half over the run.
    """

    def __init__(self, smoothing: float, share: float) -> None:
        super().__init__()
        self.smoothing, self.share = smoothing, share

    def forward(self, network: Network, batch: Batch, progress: float) -> tuple[Tensor, int]:
        assert isinstance(network, ParallelNetwork)
        memory, state, layout, targets = network.prepare(batch)
        shown = np.zeros(layout.size, np.int64)
        if self.share:
            with torch.no_grad():
                first = network.fill(memory, state, layout)
                labels = network.slots.labels(network.head, first, targets)
                wrong = network.head.guesses(first.decoded.features) != labels
            chances = self.share * (1 - progress / 2) * np.bincount(layout.owners, wrong) / layout.lengths
            shown = labels * (noise.generator().random(layout.size) < chances[layout.owners])
        counted = network.slots.fit(layout, targets) & (np.arange(len(layout)) < len(batch.pairs.targets))
        sequences, rows = (on(batch.labels, mask.astype(np.float32)) for mask in (counted, shown == 0))
        filled = network.fill(memory, state, layout, shown)
        return network.slots.loss(network.head, filled, targets, sequences, rows, self.smoothing), batch.size
