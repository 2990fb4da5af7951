"""Several networks as one, whose probabilities are their mean."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.models.heads.head import Head
from seqloom.models.interfaces import Decoded, Decoder
from seqloom.models.network import Network


class _Members(Decoder):
    """Runs every member. Its features are their mixed log-probabilities."""

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)

    def start(self, memory: Any, capacity: int, watch: bool) -> Any:
        pairs = zip(self.members, memory, strict=True)
        return tuple(member.decoder.start(own, capacity, watch) for member, own in pairs)

    def forward(self, inputs: Tokens, state: Any) -> tuple[Decoded, Any]:
        answers, weights, states = [], [], []
        for member, before in zip(self.members, state, strict=True):
            decoded, after = member.decoder(inputs, before)
            answers.append(member.head.log_probs(decoded))
            weights += [decoded.alignment] if decoded.weights else []
            states.append(after)
        size = max(answer.shape[1] for answer in answers)
        even = (a if a.shape[1] == size else F.pad(a, (0, size - a.shape[1]), value=-torch.inf) for a in answers)
        seen = (torch.stack(weights, 1),) if weights else ()  # each member stands for a head
        return Decoded(reduce(torch.logaddexp, even).sub_(math.log(len(answers))), seen), tuple(states)


class _Mixed(Head):
    def log_probs(self, decoded: Decoded) -> Tensor:
        return decoded.features


class Ensemble(Network):
    """p(y_t) = the mean of the members' p(y_t). They must have one vocabulary, and all copy or none."""

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__(nn.Identity(), _Members(members), _Mixed())

    def encode(self, source: Any) -> Any:
        members: Any = self.decoder.members
        return [member.encode(source) for member in members]
