"""What training minimises. An objective returns a summed loss and the count that it is summed over."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from seqloom.data.batches import Batch
from seqloom.models.network import Network

Objective = Callable[[Network, Batch, float], tuple[Tensor, int]]  # the float is progress, from 0 to 1


@dataclass(frozen=True)
class TeacherForcing:
    """-sum over t of log p(y_t | y_<t, x), with the reference as the decoder's input.

    Label smoothing (Szegedy et al. 2016) spreads a share of each label over the whole vocabulary.
    """

    smoothing: float

    def __call__(self, network: Network, batch: Batch, progress: float) -> tuple[Tensor, int]:
        return network.head.loss(network(batch), batch.labels, self.smoothing), batch.size
