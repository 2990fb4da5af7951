"""Muon for the hidden matrices, AdamW for everything else.

`torch.optim` has both, but importing it takes longer than a small model's first epoch, and its Muon always
works in bfloat16, one matrix at a time.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn

from seqloom.kernels.workers import Workers
from seqloom.models.layers import Embedding

MOMENTUM, BETAS, EPSILON = 0.95, (0.9, 0.98), 1e-9
NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)] * 5


def orthogonalise(x: Tensor) -> Tensor:
    """For each matrix U S V' of the stack `x`, roughly U V': the same directions, all about equally strong."""
    tall = x.shape[1] > x.shape[2]
    x = x.mT if tall else x
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-20)
    for a, b, c in NEWTON_SCHULZ:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


class Group:
    """Parameters that are updated together."""

    def __init__(self, parameters: dict[str, Tensor]) -> None:
        self.names, self.parameters = list(parameters), list(parameters.values())
        self.state: dict[str, Tensor] = {}

    def update(self, grads: list[Tensor], rate: float, step: int) -> None:
        raise NotImplementedError


class Muon(Group):
    """Nesterov momentum, orthogonalised (Jordan et al. 2024), at the size of an AdamW step (Liu et al. 2025)."""

    def __init__(self, parameters: dict[str, Tensor], dtype: torch.dtype) -> None:
        super().__init__(parameters)
        self.dtype, self.state = dtype, {"momentum": torch.stack(self.parameters).zero_()}

    def update(self, grads: list[Tensor], rate: float, step: int) -> None:
        stack = torch.stack(grads)
        momentum = self.state["momentum"].lerp_(stack, 1 - MOMENTUM)
        updates = orthogonalise(stack.lerp_(momentum, MOMENTUM).to(self.dtype))
        for parameter, update in zip(self.parameters, updates, strict=True):
            parameter.add_(update, alpha=-rate * 0.2 * max(parameter.shape) ** 0.5)


class Adam(Group):
    """Each value moves by its mean gradient over its root mean square (Kingma and Ba 2015)."""

    def __init__(self, parameters: dict[str, Tensor]) -> None:
        super().__init__(parameters)
        self.sizes = [parameter.numel() for parameter in self.parameters]
        self.state = {name: self.parameters[0].new_zeros(sum(self.sizes)) for name in ("mean", "square")}

    def update(self, grads: list[Tensor], rate: float, step: int) -> None:
        grad = torch.cat([grad.reshape(-1) for grad in grads]) if len(grads) > 1 else grads[0].reshape(-1)
        mean = self.state["mean"].lerp_(grad, 1 - BETAS[0])
        square = self.state["square"].mul_(BETAS[1]).addcmul_(grad, grad, value=1 - BETAS[1])
        root = square.sqrt().add_(EPSILON)
        rate *= (1 - BETAS[1] ** step) ** 0.5 / (1 - BETAS[0] ** step)
        for parameter, top, bottom in zip(self.parameters, mean.split(self.sizes), root.split(self.sizes), strict=True):
            parameter.view(-1).addcdiv_(top, bottom, value=-rate)


class Optimizer:
    def __init__(self, network: nn.Module, muon: bool, weight_decay: float, precision: str) -> None:
        tables = {module.table for module in network.modules() if isinstance(module, Embedding)}
        kinds: dict[object, dict[str, Tensor]] = defaultdict(dict)
        for name, parameter in network.named_parameters():
            kind = name if parameter in tables else parameter.shape if parameter.ndim == 2 else "vectors"
            kinds[kind][name] = parameter.detach()
        dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        self.groups = [
            Muon(group, dtype) if muon and isinstance(kind, torch.Size) else Adam(group)
            for kind, group in kinds.items()
        ]
        self.groups.sort(key=lambda group: -sum(parameter.numel() for parameter in group.parameters))
        self.weight_decay = weight_decay

    def step(self, grads: dict[str, Tensor], rate: float, step: int, workers: Workers) -> None:
        """`step` counts from 1. Matrices also decay towards zero, apart from their gradient."""

        def update(group: Group) -> None:
            for parameter in group.parameters:
                if parameter.ndim > 1:
                    parameter.mul_(1 - rate * self.weight_decay)
            group.update([grads[name] for name in group.names], rate, step)

        workers.map(update, self.groups)

    def state(self) -> dict[str, Tensor]:
        """The optimiser's own tensors, by name. Copying into them restores it."""
        return {f"{group.names[0]}/{name}": tensor for group in self.groups for name, tensor in group.state.items()}
