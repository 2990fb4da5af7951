"""Maximum likelihood: the objective that the others start from."""

from collections.abc import Sequence

from torch import Tensor, nn

from seqloom.data.batches import Batch
from seqloom.models.network import Network
from seqloom.training.objectives.disturbances import Disturbance
from seqloom.training.objectives.feeding import Feeding, teacher_forcing
from seqloom.training.objectives.penalties import Penalty, total_penalty


class Objective(nn.Module):
    """A module, so that it can have weights of its own. They are trained, but are no part of the model."""

    def forward(self, network: Network, batch: Batch, progress: float) -> tuple[Tensor, int]:
        """`progress` runs from 0 to 1."""
        raise NotImplementedError


class Likelihood(Objective):
    """-sum over t of log p(y_t | the inputs so far, x), plus any `penalties` on the attention, and any CTC loss.

    The inputs are the reference, unless `feeding` or a disturbance changes them. Label smoothing (Szegedy et al.
    2016) spreads a share of each label over the whole vocabulary.
    """

    def __init__(
        self,
        smoothing: float,
        feeding: Feeding = teacher_forcing,
        disturbances: Sequence[Disturbance] = (),
        penalties: Sequence[tuple[float, Penalty]] = (),
    ) -> None:
        super().__init__()
        self.smoothing, self.feeding, self.disturbances, self.penalties = smoothing, feeding, disturbances, penalties

    def forward(self, network: Network, batch: Batch, progress: float) -> tuple[Tensor, int]:
        for disturb in self.disturbances:
            batch = disturb(batch, progress)
        if network.speller:
            batch = batch._replace(source=network.encode(batch.source))
        decoded = self.feeding(network, batch, progress, bool(self.penalties))
        loss = network.head.loss(decoded, batch.labels, self.smoothing)
        if speller := network.speller:
            loss = loss.lerp(speller.loss(batch.source, batch.targets, len(batch.pairs.targets)), speller.weight)
        return loss + total_penalty(self.penalties, decoded, batch) if self.penalties else loss, batch.size


class LinearStart(Objective):
    """For the first `share` of the run, a memory network reads without its softmax (Sukhbaatar et al. 2015)."""

    def __init__(self, likelihood: Objective, share: float) -> None:
        super().__init__()
        self.likelihood, self.share = likelihood, share

    def forward(self, network: Network, batch: Batch, progress: float) -> tuple[Tensor, int]:
        vars(network.encoder)["linear"] = progress < self.share
        return self.likelihood(network, batch, progress)
