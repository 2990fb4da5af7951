"""Match functions: how well a query fits each key."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.errors import SeqloomError
from seqloom.kernels.additive import additive_scores
from seqloom.models.layers import Linear, Norm


class Match(nn.Module):
    """`forward` takes queries [B, T, size] and keys [B, S, size] to scores [B, T, S].

    `asking` and `keys` first prepare the two sides, on packed rows, so that a source is prepared only once.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.size = width
        self.asking: nn.Module = nn.Identity()
        self.keys: nn.Module = nn.Identity()


class Dot(Match):
    """q . k / sqrt(D) (Luong et al. 2015, with the Transformer's scale)."""

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return queries @ keys.mT * self.size**-0.5


class Bilinear(Dot):
    """q' W k / sqrt(D): Luong's "general" match."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.keys = Linear(width, width)


class Cosine(Match):
    """s cos(q, k) (Graves et al. 2014). A cosine lies within 1 of zero, so only the learned s can make it sharp."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.log_scale = nn.Parameter(torch.full([1], math.log(width) / 2))

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return F.normalize(queries, dim=-1) @ F.normalize(keys, dim=-1).mT * self.log_scale.exp()


class Additive(Match):
    """v . tanh(norm(W q) + norm(U k)) (Bahdanau et al. 2015). It works on every pair, so its hidden layer is narrow.

    The paper has no norms. Without them, training at these rates soon leaves most of the tanh saturated.
    """

    def __init__(self, width: int) -> None:
        super().__init__(min(width, 64))
        self.asking, self.keys = (nn.Sequential(Linear(width, self.size), Norm(self.size)) for _ in range(2))
        self.output = nn.Parameter(torch.randn(self.size) * self.size**-0.5)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return additive_scores(queries, keys, self.output)


class Custom(Match):
    """A user's function of queries and keys, or a Module class, which is made with the width and learns."""

    def __init__(self, width: int, function: Callable[..., Tensor]) -> None:
        super().__init__(width)
        self.function = function(width) if isinstance(function, type) else function

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        scores, wanted = self.function(queries, keys), (*queries.shape[:2], keys.shape[1])
        if not isinstance(scores, Tensor) or scores.shape != wanted:
            raise SeqloomError(
                f"Your match function got queries {list(queries.shape)} and keys {list(keys.shape)}. It must return "
                f"a tensor of shape {list(wanted)}, not {getattr(scores, 'shape', scores)!r:.60}."
            )
        return scores


MATCHES: dict[str, Callable[[int], Match]] = {"dot": Dot, "cosine": Cosine, "bilinear": Bilinear, "additive": Additive}
