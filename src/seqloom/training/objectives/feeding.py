"""What the decoder is fed in training: the reference, or now and then the model's own output."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seqloom.codecs.vocabulary import PAD
from seqloom.data.batches import Batch, Sequences
from seqloom.inference.stepper import SOFT, NetworkStepper, NextToken, VectorStepper
from seqloom.kernels import noise
from seqloom.kernels.cpu.selection import draw
from seqloom.kernels.layout import on
from seqloom.models.interfaces import Decoded, concatenate, reorder
from seqloom.models.network import Network
from seqloom.search.constraints import FREE, Constraints
from seqloom.search.loop import Hypothesis, search
from seqloom.search.sampling import Sampler
from seqloom.training.objectives.rollouts import fresh_keys, rolling

Feeding = Callable[[Network, Batch, float, bool], Decoded]  # the float is progress; the bool asks for the attention

# The chance of feeding the reference, by progress p and its final value f. These are the three curves of Bengio
# et al. (2015), max(e, k - c i), k^i and k / (k + exp(i / k)), with their constants fitted to the budget.
SCHEDULES: dict[str, Callable[[float, float], float]] = {
    "linear": lambda p, f: 1 - (1 - f) * p,
    "exponential": lambda p, f: f**p,
    "inverse-sigmoid": lambda p, f: 100 / (100 + math.pow(100 / f - 100, p)),
    "constant": lambda p, f: f,
}


def teacher_forcing(network: Network, batch: Batch, progress: float, watch: bool) -> Decoded:
    return network(batch, watch)


class _Follow:
    """A rule that feeds given `inputs`, whatever the model says, and keeps what it says."""

    def __init__(self, inputs: Sequences) -> None:
        self.inputs, self.rows = inputs, inputs.layout.offsets[:-1]
        self.steps: list[tuple[np.ndarray, Decoded]] = []

    def choose(self, distribution: NextToken) -> tuple[np.ndarray, np.ndarray]:
        self.steps.append((self.rows, distribution.decoded))
        layout = self.inputs.layout
        parents = np.flatnonzero(self.rows + 1 < layout.offsets[layout.owners[self.rows] + 1])
        self.rows = self.rows[parents] + 1
        return parents, self.inputs.ids[self.rows]

    def results(self) -> list[list[Hypothesis]]:
        return []

    def decoded(self) -> Decoded:
        rows, steps = zip(*self.steps, strict=True)
        return reorder(concatenate(steps), np.concatenate(rows).argsort())


@dataclass(frozen=True)
class OwnOutput:
    """Scheduled sampling (Bengio et al. 2015). A coin for each token decides between the reference and the model's
    own "sample", its "best" token, or its whole "distribution", as the expected embedding (Ranzato et al. 2016).

    A recurrent decoder's own output depends on what it was fed before, as in decoding. A Transformer stays parallel
    by two passes: its own outputs are those of a first pass on the reference (Mihaylova and Martins 2019).
    Gradients pass through a distribution, but not through the choice of a token.
    """

    kind: str
    schedule: str
    final_share: float
    top: int = 0  # for a distribution: only so many tokens

    def __call__(self, network: Network, batch: Batch, progress: float, watch: bool) -> Decoded:
        layout, chance = batch.inputs.layout, SCHEDULES[self.schedule](progress, self.final_share)
        ids = batch.inputs.ids.numpy(force=True).copy()
        own = (noise.generator().random(layout.size) >= chance) & (layout.positions > 0) & (ids != PAD)
        if not own.any():
            return network(batch, watch)
        if self.kind == "distribution":
            return self._soft(network, batch, ids, own, watch)
        ids[own] = (self._step_by_step if network.decoder.recurrent else self._first_pass)(network, batch, ids, own)
        return network(batch._replace(inputs=batch.inputs._replace(ids=on(batch.labels, ids))), watch)

    def _step_by_step(self, network: Network, batch: Batch, ids: np.ndarray, own: np.ndarray) -> np.ndarray:
        layout = batch.inputs.layout
        forced = np.where(own, FREE, ids)[layout.view.rows[:, 1:]]  # output t is input t + 1
        limits, temperature = (layout.lengths - 1).clip(1), float(self.kind == "sample")
        rule = Sampler(limits, FREE, fresh_keys(len(layout)), temperature, constraints=Constraints(forced))
        with rolling(network) as frozen:
            found = search(NetworkStepper(frozen, batch.source, layout.size), rule)
        outputs = Sequences.of(each[0].tokens for each in found)
        return outputs.ids[outputs.layout.offsets[layout.owners[own]] + layout.positions[own] - 1]

    def _first_pass(self, network: Network, batch: Batch, ids: np.ndarray, own: np.ndarray) -> np.ndarray:
        with rolling(network) as frozen:
            distribution = NextToken(frozen.head, reorder(frozen(batch), np.flatnonzero(own) - 1))
            if self.kind == "best":
                return distribution.top(1)[1][:, 0]
            return draw(distribution.log_probs(), 1.0, 1.0, noise.generator().random(own.sum()))

    def _soft(self, network: Network, batch: Batch, ids: np.ndarray, own: np.ndarray, watch: bool) -> Decoded:
        if network.decoder.recurrent:
            rule = _Follow(Sequences(np.where(own, SOFT, ids), batch.inputs.layout.lengths))
            search(VectorStepper(network, batch.source, 0, None, watch, top=self.top), rule)
            return rule.decoded()
        rows, embedding = np.flatnonzero(own), network.embedding
        expected = embedding.expected(network.head.log_probs(reorder(network(batch), rows - 1)), self.top)
        vectors = embedding.look_up(embedding.known(batch.inputs).ids)
        vectors = vectors.index_copy(0, on(vectors, rows), expected.to(vectors.dtype))
        return network(batch._replace(inputs=batch.inputs._replace(vectors=vectors)), watch)
