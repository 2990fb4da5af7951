"""A network, as the search sees it."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from seqloom.codecs.vocabulary import START
from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Layout, on
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import reorder
from seqloom.models.network import Network


class NextToken(NamedTuple):
    """A distribution that is worked out only as far as a rule asks for it."""

    head: SoftmaxHead
    features: Tensor

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self.head.top(self.features, k)


class NetworkStepper:
    def __init__(self, network: Network, source: Tokens, capacity: int) -> None:
        """`capacity` bounds the tokens that all hypotheses together will be fed."""
        self.network, self.source, self.capacity = network, source, capacity

    def start(self) -> tuple[NextToken, Any]:
        return self._feed(self.network.start(self.source, self.capacity), np.full(len(self.source.layout), START))

    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        return self._feed(reorder(state, parents), tokens)

    def _feed(self, state: Any, tokens: np.ndarray) -> tuple[NextToken, Any]:
        inputs = Tokens(on(self.source.ids, tokens), Layout.singles(len(tokens)))
        features, state = self.network.decoder(inputs, state)
        return NextToken(self.network.head, features), state
