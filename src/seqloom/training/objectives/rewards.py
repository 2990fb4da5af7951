"""Training on a score of the whole output, which has no gradient of its own.

Each method decodes with a frozen copy of the network, scores the outputs, and then makes one teacher-forced pass
over them in which each token's cross-entropy has a weight. The loss that they report is one less the mean reward.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqloom.codecs.codec import Codec
from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Batch, Sequences
from seqloom.data.corpus import Example
from seqloom.data.limits import Limits
from seqloom.inference.stepper import NetworkStepper
from seqloom.kernels.layout import on
from seqloom.metrics.captions import Cider
from seqloom.metrics.sentences import Similarity
from seqloom.models.network import Network
from seqloom.search.beam import Beam
from seqloom.search.books import Books
from seqloom.search.constraints import Constraints, forced_table
from seqloom.search.loop import Hypothesis, search
from seqloom.search.sampling import Sampler
from seqloom.training.objectives.likelihood import Objective
from seqloom.training.objectives.rollouts import fresh_keys, rolling


@dataclass(frozen=True)
class Judge:
    """Lets a network write, and rewards its texts against the references."""

    similarity: Similarity
    codec: Codec
    limits: Limits
    references: Sequence[Any] = ()  # for each training pair, if the similarity takes more than the pair's target

    @classmethod
    def by_cider(cls, examples: Sequence[Example], codec: Codec, limits: Limits) -> "Judge":
        """Against all the references of a source, with document frequencies frozen from the training `examples`."""
        groups: dict[str, list[str]] = {}
        for example in examples:
            groups.setdefault(example.key, []).extend(example.targets)
        cider = Cider(list(groups.values()))

        def similarity(outputs: Sequence[str], references: Sequence[Any]) -> np.ndarray:
            return np.array([*map(cider, outputs, references)])

        return cls(similarity, codec, limits, [groups[example.key] for example in examples])

    def limits_for(self, batch: Batch) -> np.ndarray:
        return np.maximum(self.limits.for_outputs(batch.pairs.sources.lengths), batch.pairs.targets.lengths)

    def roll_out(
        self, frozen: Network, batch: Batch, owners: np.ndarray, rule: Books, width: int = 1
    ) -> tuple[list[Hypothesis], np.ndarray, np.ndarray]:
        """What `rule` finds for the sources `owners`: the hypotheses, their sources and their rewards."""
        found = search(NetworkStepper(frozen, batch.source, int(rule.limits.sum()) * width, owners), rule)
        hypotheses, owners = [h for each in found for h in each], owners.repeat([len(each) for each in found])
        references = [self.codec.decode(ids[:-1]) for ids in batch.pairs.targets.lists()]
        if self.references and batch.pairs.numbers is not None:
            references = [self.references[number] for number in batch.pairs.numbers]
        outputs = [self.codec.decode(h.tokens) for h in hypotheses]
        return hypotheses, owners, self.similarity(outputs, [references[owner] for owner in owners])


def _written(batch: Batch, hypotheses: list[Hypothesis], owners: np.ndarray) -> Batch:
    """The hypotheses as targets. The end symbol counts, and there is nothing after it."""
    return batch.with_targets(Sequences.of(h.written(END) for h in hypotheses), owners)


def _by_row(own: Batch, values: np.ndarray) -> Tensor:
    """[N] from a value for each hypothesis, with zero for padding."""
    return on(own.labels, np.append(values, 0).astype(np.float32)[own.inputs.layout.owners])


def _reporting(loss: Tensor, reward: float, batch: Batch) -> tuple[Tensor, int]:
    return loss - loss.detach() + (1 - reward) * batch.size, batch.size


class PolicyGradient(Objective):
    """REINFORCE (Williams 1992): the gradient of the expected reward is E[(r - b) grad log p(y)], for any baseline b.

    A learned baseline is a linear function of each step's features (Ranzato et al. 2016), here on top of the batch's
    mean reward, which it would take a whole fine-tuning run to learn. The self-critical one is the reward of the
    greedy output (Rennie et al. 2017). MIXER (Ranzato et al.) forces a prefix of the reference, which learns by
    cross-entropy, and samples the rest; the boundary moves to the start in the first quarter of the run.
    """

    def __init__(
        self, judge: Judge, samples: int, width: int, self_critical: bool = False, mixer: bool = False
    ) -> None:
        super().__init__()
        self.judge, self.samples, self.mixer = judge, samples, mixer
        self.baseline = None if self_critical else nn.Parameter(torch.zeros(width + 1))

    def forward(self, network: Network, batch: Batch, progress: float) -> tuple[Tensor, int]:
        targets, limits = batch.pairs.targets, self.judge.limits_for(batch)
        sources = np.arange(len(targets))
        owners = sources.repeat(self.samples)
        given = (targets.lengths * max(0, 1 - 4 * progress) * self.mixer).astype(np.int64)
        forced = forced_table([ids[:count] for ids, count in zip(targets.lists(), given, strict=True)])[owners]
        with rolling(network) as frozen:
            sampler = Sampler(limits[owners], END, fresh_keys(len(owners)), constraints=Constraints(forced))
            read = batch._replace(source=frozen.encode(batch.source))
            hypotheses, _, rewards = self.judge.roll_out(frozen, read, owners, sampler)
            if self.baseline is None:
                greedy = self.judge.roll_out(frozen, read, sources, Beam(limits, END, 1, 0))[2]
        own = _written(batch, hypotheses, owners)
        decoded, real = network(own), _by_row(own, np.ones(len(owners)))
        in_prefix = on(real, own.inputs.layout.positions) < _by_row(own, given[owners])
        if self.baseline is None:
            advantages, fitting = _by_row(own, rewards - greedy[owners]), 0
        else:
            features = decoded.features.detach().float()
            expected = (features * self.baseline[1:]).sum(1) + self.baseline[0]
            errors = (_by_row(own, rewards - rewards.mean()) - expected) * real * ~in_prefix
            advantages, fitting = errors.detach(), errors.square().sum()
        loss = network.head.loss(decoded, own.labels, 0.0, torch.where(in_prefix, real, advantages)) + fitting
        return _reporting(loss / self.samples, rewards.mean(), batch)


class MinimumRisk(Objective):
    """-sum over candidates y of Q(y) r(y), where Q is p(y)^sharpness, normalised over them (Shen et al. 2016).

    The candidates are a beam's (Edunov et al. 2018). The gradient is that of -sum Q(y) (r(y) - E r) log p(y), times
    the sharpness, which is left out so that it does not change the size of a step.
    """

    def __init__(self, judge: Judge, candidates: int, sharpness: float) -> None:
        super().__init__()
        self.judge, self.candidates, self.sharpness = judge, candidates, sharpness

    def forward(self, network: Network, batch: Batch, progress: float) -> tuple[Tensor, int]:
        limits = self.judge.limits_for(batch)
        with rolling(network) as frozen:
            beam, sources = Beam(limits, END, self.candidates, 0), np.arange(len(limits))
            hypotheses, owners, rewards = self.judge.roll_out(frozen, batch, sources, beam, self.candidates)
        scores, starts = self.sharpness * np.array([h.score for h in hypotheses]), np.searchsorted(owners, sources)
        shares = np.exp(scores - np.logaddexp.reduceat(scores, starts)[owners])
        expected = np.add.reduceat(shares * rewards, starts)
        own = _written(batch, hypotheses, owners)
        loss = network.head.loss(network(own), own.labels, 0.0, _by_row(own, shares * (rewards - expected[owners])))
        return _reporting(loss, expected.mean(), batch)


class Mixture(Objective):
    """A reward objective, plus `weight` times the likelihood, which keeps the outputs fluent (Wu et al. 2016)."""

    def __init__(self, reward: Objective, likelihood: Objective, weight: float) -> None:
        super().__init__()
        self.reward, self.likelihood, self.weight = reward, likelihood, weight

    def forward(self, network: Network, batch: Batch, progress: float) -> tuple[Tensor, int]:
        (first, count), (second, _) = self.reward(network, batch, progress), self.likelihood(network, batch, progress)
        return first + self.weight * second, count
