"""Muon for the hidden matrices, AdamW for everything else.

`torch.optim` has both, but importing it takes longer than a small model's first epoch, and its Muon always
works in bfloat16, one matrix at a time.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import torch
from torch import Tensor

from seqloom.kernels.graphs import Graph
from seqloom.kernels.hardware import float_dtype, uses_graphs
from seqloom.kernels.workers import Workers
from seqloom.training.settings import Settings

EPSILON = 1e-9
# Each (a, b, c) maps a singular value s to a s + b s^3 + c s^5, and is the closest such map to 1 over the range
# that the one before leaves. Together they bring everything from 0.002 to 1 within 0.35 of 1.
NEWTON_SCHULZ = [
    (8.0853, -22.0908, 15.5602),
    (4.0148, -2.8427, 0.5189),
    (3.7132, -2.7231, 0.5201),
    (2.8235, -2.0727, 0.4493),
]


def orthogonalise(x: Tensor) -> Tensor:
    """For each matrix U S V' of the stack `x`, roughly U V': the same directions, all about equally strong."""
    tall = x.shape[1] > x.shape[2]

    def gram_of(x: Tensor) -> Tensor:
        return x.mT @ x if tall else x @ x.mT

    # Every round multiplies x by a polynomial of its Gram matrix. For an oblong x it is cheaper to multiply
    # those small square factors together and touch x once, but only float32 is exact enough for that.
    deferred = x.dtype == torch.float32 and max(x.shape[1:]) >= 2 * min(x.shape[1:])
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-20)
    gram, pending = gram_of(x), None
    for rounds_left, (a, b, c) in zip(range(len(NEWTON_SCHULZ) - 1, -1, -1), NEWTON_SCHULZ, strict=True):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        pending = factor if pending is None else factor @ pending
        if not (deferred and rounds_left):
            x, pending = x @ pending.mT if tall else pending @ x, None
        if rounds_left:
            gram = factor @ gram @ factor if deferred else gram_of(x)
    return x


class Group:
    """Parameters that are updated together."""

    def __init__(self, parameters: dict[str, Tensor]) -> None:
        self.names, self.parameters = list(parameters), list(parameters.values())
        self.state: dict[str, Tensor] = {}

    def update(self, grads: list[Tensor], rate: Tensor, step: Tensor) -> None:
        raise NotImplementedError


class Muon(Group):
    """Nesterov momentum, orthogonalised (Jordan et al. 2024), at the size of an AdamW step (Liu et al. 2025)."""

    def __init__(self, parameters: dict[str, Tensor], momentum: float, dtype: torch.dtype) -> None:
        super().__init__(parameters)
        self.momentum = momentum
        self.dtype, self.state = dtype, {"momentum": torch.stack(self.parameters).zero_()}

    def update(self, grads: list[Tensor], rate: Tensor, step: Tensor) -> None:
        stack = torch.stack(grads)
        momentum = self.state["momentum"].lerp_(stack, 1 - self.momentum)
        updates = orthogonalise(stack.lerp_(momentum, self.momentum).to(self.dtype))
        for parameter, update in zip(self.parameters, updates, strict=True):
            parameter.addcmul_(update, rate, value=-0.2 * max(parameter.shape) ** 0.5)


class Adam(Group):
    """Each value moves by its mean gradient over its root mean square (Kingma and Ba 2015).

    The two averages remember half as long as Muon's `momentum`, and two and a half times as long.
    """

    def __init__(self, parameters: dict[str, Tensor], momentum: float) -> None:
        super().__init__(parameters)
        self.betas = 1 - 2 * (1 - momentum), 1 - 0.4 * (1 - momentum)
        sizes = [parameter.numel() for parameter in self.parameters]
        self.state = {name: self.parameters[0].new_zeros(sum(sizes)) for name in ("mean", "square")}
        self.means, self.squares = (flat.split(sizes) for flat in self.state.values())

    def update(self, grads: list[Tensor], rate: Tensor, step: Tensor) -> None:
        """By the kernel of `torch.optim.AdamW(fused=True)`, which passes over the values once."""
        values, grads = [each.view(-1) for each in self.parameters], [grad.contiguous().view(-1) for grad in grads]
        options: Any = {"beta1": self.betas[0], "beta2": self.betas[1], "eps": EPSILON}
        options |= {"weight_decay": 0, "amsgrad": False, "maximize": False}
        torch._fused_adamw_(values, grads, self.means, self.squares, [], [step] * len(grads), lr=rate, **options)


class Optimizer:
    def __init__(self, weights: dict[str, Tensor], settings: Settings) -> None:
        kinds: dict[object, dict[str, Tensor]] = defaultdict(dict)
        for name, weight in weights.items():
            kind = name if name.endswith(".table") else weight.shape if weight.ndim == 2 else "vectors"
            kinds[kind][name] = weight
        device = next(iter(weights.values())).device
        dtype = float_dtype(device, settings.precision)
        muon, momentum = settings.optimizer == "muon", settings.momentum
        self.groups = [
            Muon(group, momentum, dtype) if muon and isinstance(kind, torch.Size) else Adam(group, momentum)
            for kind, group in kinds.items()
        ]
        self.groups.sort(key=lambda group: -sum(parameter.numel() for parameter in group.parameters))
        self.weight_decay, self._graph = settings.weight_decay, None
        self._rate, self._step = torch.zeros((), device=device), torch.zeros((), device=device)
        if uses_graphs():
            self._grads = {name: torch.empty_like(weight) for name, weight in weights.items()}
            self._graph = Graph(self._update_all, device)

    def step(self, grads: dict[str, Tensor], rate: float, step: int, workers: Workers) -> None:
        """`step` counts from 1. Matrices also decay towards zero, apart from their gradient."""
        self._rate.fill_(rate)
        self._step.fill_(step)
        if self._graph:
            torch._foreach_copy_(list(self._grads.values()), [grads[name] for name in self._grads])
            self._graph()
        else:
            workers.map(partial(self._update, grads), self.groups)

    def _update_all(self) -> tuple[()]:
        for group in self.groups:
            self._update(self._grads, group)
        return ()

    def _update(self, grads: dict[str, Tensor], group: Group) -> None:
        if matrices := [parameter for parameter in group.parameters if parameter.ndim > 1]:
            torch._foreach_mul_(matrices, 1 - self._rate * self.weight_decay)
        group.update([grads[name] for name in group.names], self._rate, self._step)

    def state(self) -> dict[str, Tensor]:
        """The optimiser's own tensors, by name. Copying into them restores it."""
        return {f"{group.names[0]}/{name}": tensor for group in self.groups for name, tensor in group.state.items()}
