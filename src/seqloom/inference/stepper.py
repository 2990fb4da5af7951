"""A network, as the search sees it."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqloom.codecs.vocabulary import END, FRAME, START
from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Layout, on
from seqloom.models.heads.frames import FrameHead
from seqloom.models.heads.head import Head
from seqloom.models.interfaces import Decoded, reorder
from seqloom.models.network import Network
from seqloom.search.sampling import branch, uniforms

SOFT = -1  # in place of a token: feed the last distribution itself


class NextToken(NamedTuple):
    """A distribution that is worked out only as far as a rule asks for it."""

    head: Head
    decoded: Decoded

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self.head.top(self.decoded, k)

    def log_probs(self) -> np.ndarray:
        log_probs = self.head.log_probs(self.decoded).float().contiguous().numpy(force=True)
        log_probs[:, :END] = -np.inf
        return log_probs

    def draw(self, keys: np.ndarray, neatness: float) -> tuple[np.ndarray, ...]:
        assert isinstance(self.head, FrameHead)
        ending, parameters = self.head.answer(self.decoded)
        chances = on(ending, uniforms(branch(keys[:, None], np.arange(self.head.chances))))
        frames = self.head.draw(parameters, chances, neatness)
        return tuple(x.numpy(force=True) for x in (frames, self.head.density(parameters, frames), ending))

    def attention(self) -> np.ndarray:
        return self.decoded.alignment.float().numpy(force=True)


class NetworkStepper:
    def __init__(
        self, network: Network, source: Any, capacity: int, owners: np.ndarray | None = None, watch: bool = False
    ) -> None:
        """`capacity` bounds the tokens that all hypotheses together will be fed. The rest is as in `Network.start`."""
        self.network, self.source, self.capacity, self.owners, self.watch = network, source, capacity, owners, watch

    def start(self) -> tuple[NextToken, Any]:
        count = len(self.source.layout if self.owners is None else self.owners)
        state, self.count = self.network.start(self.source, self.capacity, self.watch, self.owners), count
        return self._feed(state, np.arange(count), np.full(count, START))

    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        unmoved, self.count = parents.tolist() == [*range(self.count)], len(parents)
        return self._feed(state if unmoved else reorder(state, parents), parents, tokens)

    def _feed(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        inputs = Tokens(on(self.source.ids, tokens), Layout.singles(len(tokens)))
        decoded, state = self.network.decoder(inputs, state)
        return NextToken(self.network.head, decoded), state


class VectorStepper(NetworkStepper):
    """Feeds the decoder vectors that are no token's own.

    For SOFT, or with `always_soft` for any token, that is the expected embedding under the last distribution or
    its `top` tokens. `noise` adds Gaussian noise of that deviation, as in Cho (2016), drawn from each source's key.
    """

    def __init__(
        self, *arguments: Any, always_soft: bool = False, top: int = 0, noise: float = 0, keys: np.ndarray | None = None
    ) -> None:
        super().__init__(*arguments)
        self.always_soft, self.top, self.noise, self.keys = always_soft, top, noise, keys
        self.embedding = self.network.embedding
        self.last: Decoded | None = None

    def _feed(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        inputs = self.embedding.known(Tokens(on(self.source.ids, tokens.clip(0)), Layout.singles(len(tokens))))
        vectors, soft = self.embedding.look_up(inputs.ids), (tokens == SOFT) | self.always_soft
        if self.last is not None and soft.any():
            expected = self.embedding.expected(self.network.head.log_probs(reorder(self.last, parents)), self.top)
            vectors = torch.where(on(vectors, soft[:, None]), expected, vectors)
        if self.noise:
            vectors = vectors + self._normal(parents, vectors) * (self.noise * self.embedding.width**-0.5)
        self.last, state = self.network.decoder(inputs._replace(vectors=vectors), state)
        assert self.last is not None
        return NextToken(self.network.head, self.last), state

    def _normal(self, parents: np.ndarray, like: Tensor) -> Tensor:
        assert self.keys is not None
        self.keys = branch(self.keys[parents], 2**40)  # far from the numbers that a sampler branches by
        chances = uniforms(branch(self.keys[:, None], np.arange(like.shape[1])))
        return torch.special.ndtri(torch.from_numpy(chances)).to(like)


class FrameStepper(VectorStepper):
    """Feeds the decoder frames of this `size`, with Gaussian `noise` on them."""

    def __init__(self, *arguments: Any, size: int, noise: float, keys: np.ndarray) -> None:
        super().__init__(*arguments, noise=noise, keys=keys)
        self.size = size

    def _feed(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        first, like = tokens.ndim == 1, self.source.ids
        frames = on(like, np.zeros((len(tokens), self.size), np.float32) if first else tokens)
        if self.noise and not first:
            frames = frames + self.noise * self._normal(parents, frames)
        ids = like.new_full([len(tokens)], START if first else FRAME)
        decoded, state = self.network.decoder(Tokens(ids, Layout.singles(len(tokens)), None, frames), state)
        return NextToken(self.network.head, decoded), state
