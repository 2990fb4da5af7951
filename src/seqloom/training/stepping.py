"""One step of training: a batch's gradient, worked out in parts, and the update."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from seqloom.data.batches import Batch
from seqloom.kernels import noise
from seqloom.kernels.hardware import autocast
from seqloom.kernels.workers import Workers
from seqloom.models.network import Network
from seqloom.training.graphed import GradientGraphs
from seqloom.training.objectives.likelihood import Objective
from seqloom.training.team import Team


def learning(network: Network, objective: Objective) -> dict[str, Tensor]:
    """All the parameters that training changes, by name."""
    return {**dict(network.named_parameters()), **dict(objective.named_parameters("objective"))}


def gradients(
    network: Network,
    objective: Objective,
    parts: Sequence[Batch],
    progress: float,
    seed: tuple[int, ...],
    precision: str,
    workers: Workers,
    team: Team | None = None,
    graphs: GradientGraphs | None = None,
) -> tuple[dict[str, Tensor], float, int]:
    """The gradient of the summed loss of all `parts`, that loss, and the count that it is summed over.

    In a `team`, the sums include the other members' parts. The batch is dealt out to them like cards.
    """
    names, parameters = zip(*learning(network, objective).items(), strict=True)
    team = team or Team(network.device)

    def differentiate(batch: Batch) -> tuple[Sequence[Tensor], Tensor, int]:
        with torch.enable_grad():
            with autocast(parameters[0].device, precision):
                loss, count = objective(network, batch, progress)
            return torch.autograd.grad(loss, parameters), loss.detach(), count

    def run(index: int) -> tuple[Sequence[Tensor], Tensor, int]:
        with noise.seeded(*seed, team.rank + team.size * index, device=network.device):
            return graphs.run(differentiate, parts[index]) if graphs else differentiate(parts[index])

    results = list((map if graphs else workers.map)(run, range(len(parts))))
    total = [grad.to_dense() for grad in results[0][0]] if results else [*map(torch.zeros_like, parameters)]
    for others, _, _ in results[1:]:
        torch._foreach_add_(total, list(others))
    team.add_up(total)
    loss, count = team.total(float(sum(each[1] for each in results)), sum(each[2] for each in results))
    return dict(zip(names, total, strict=True)), loss, int(count)


def average(grads: dict[str, Tensor], count: int, clip: float) -> bool:
    """Divide the gradients by `count` and shorten them to `clip` at most. False if they are not finite."""
    tensors = list(grads.values())
    norm = float(torch.linalg.vector_norm(torch.stack(torch._foreach_norm(tensors)))) / count
    if not math.isfinite(norm):
        return False
    torch._foreach_mul_(tensors, 1 / (count * max(1.0, norm / clip)))
    return True
