"""Text in, text out: batching, search and forced scoring around one frozen network."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from seqloom.codecs.text import Encoded, Source, TextCodec
from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Pairs, Sequences, cut
from seqloom.errors import SeqloomError
from seqloom.inference.limits import Limits
from seqloom.inference.results import Prediction, Score
from seqloom.inference.stepper import NetworkStepper
from seqloom.kernels.hardware import autocast
from seqloom.kernels.workers import Workers
from seqloom.models.network import Network
from seqloom.search.beam import Beam
from seqloom.search.loop import Hypothesis, search

WIDEST_BEAM = 1000
LONGEST_TOKEN = 64  # characters: text longer than this for each allowed token is refused without being cut up
# The size of a batch, counting both sides, padding and the beam. A GPU needs big ones; a CPU wants its cache.
SEARCH_VALUES = {"cpu": 6_000_000, "cuda": 60_000_000}  # rows x the model's width
SCORING_ROWS = {"cpu": 2_000, "cuda": 20_000}


@dataclass(frozen=True)
class Decoding:
    """How to search."""

    beam: int = 5
    nbest: int | None = None
    length_penalty: float = 1.0
    batch_size: int | None = None  # the most inputs in a batch

    def __post_init__(self) -> None:
        if not 1 <= self.beam <= WIDEST_BEAM:
            raise SeqloomError(f"--beam must be from 1 to {WIDEST_BEAM}, not {self.beam}.")
        if self.nbest is not None and not 1 <= self.nbest <= self.beam:
            raise SeqloomError(
                f"--nbest must be from 1 to the beam's width, {self.beam}, not {self.nbest}. Widen --beam for more."
            )
        if not 0 <= self.length_penalty <= 10:
            raise SeqloomError(f"--length-penalty must be from 0 to 10, not {self.length_penalty}.")
        if self.batch_size is not None and self.batch_size < 1:
            raise SeqloomError(f"--batch-size must be 1 or more, not {self.batch_size}.")


class Predictor:
    def __init__(self, network: Network, codec: TextCodec, limits: Limits, precision: str) -> None:
        self.network, self.codec, self.limits, self.precision = network.frozen(precision), codec, limits, precision
        self.device = network.device

    def predict(self, sources: Sequence[Source], decoding: Decoding, workers: Workers) -> list[Prediction]:
        """One prediction for each source, in order."""
        encoded = self._encode_sources(sources)
        refused = Prediction("", None, False, error=self.limits.refusal("input"))
        results = [refused if any(source) else Prediction("", None, True) for source in sources]
        wanted = np.array([i for i, ids in enumerate(encoded) if ids and any(sources[i])], np.int64)
        ids = Sequences.of(each.ids if each else [END] for each in encoded)
        limits = self.limits.for_outputs(ids.lengths)

        def run(batch: np.ndarray) -> None:
            rule = Beam(limits[batch], END, decoding.beam, decoding.length_penalty, (decoding.nbest or 1) == 1)
            capacity = int(limits[batch].sum()) * decoding.beam
            with torch.inference_mode(), autocast(self.device, self.precision):
                found = search(NetworkStepper(self.network, ids.take(batch).tokens(self.device), capacity), rule)
            for index, hypotheses in zip(batch.tolist(), found, strict=True):
                results[index] = self._prediction(hypotheses, encoded[index], decoding.nbest)

        sizes = ids.lengths + limits * decoding.beam
        share = max(16, math.ceil(len(wanted) / workers.count))  # so that no worker is left idle
        order = wanted[np.argsort(-sizes[wanted], kind="stable")]
        rows = SEARCH_VALUES[self.device.type] // self.network.head.embedding.width
        workers.map(run, cut(order, sizes, rows, decoding.batch_size or share))
        return results

    def score(self, sources: Sequence[Source], targets: Sequence[str], workers: Workers) -> list[Score]:
        """The log-probability of each target given its source."""
        inputs = self._encode_sources(sources)
        outputs = self._fitting(self.codec.encode_targets([self._clip(target) for target in targets]), targets)
        results, wanted = [Score(None)] * len(sources), []
        for index, (source, target) in enumerate(zip(inputs, outputs, strict=True)):
            if not (source and target):
                results[index] = Score(None, error=self.limits.refusal("output" if source else "input"))
            elif any(sources[index]) and targets[index]:
                results[index] = Score(None, len(target.ids), tuple(dict.fromkeys(source.unknown + target.unknown)))
                wanted.append(index)
        pairs = Pairs(*(Sequences.of(each.ids if each else [END] for each in side) for side in (inputs, outputs)))

        def run(indices: np.ndarray) -> None:
            batch = pairs.take(indices).batch(self.device)
            with torch.inference_mode(), autocast(self.device, self.precision):
                scores = self.network.head.log_probs_of(self.network(batch), batch.labels)
            totals = np.add.reduceat(scores.double().numpy(force=True), batch.inputs.layout.offsets[:-1])
            for index, total in zip(indices.tolist(), totals.tolist(), strict=True):
                results[index] = replace(results[index], score=total)

        order = np.array(wanted, np.int64)[np.argsort(pairs.sizes[wanted], kind="stable")]
        workers.map(run, cut(order, pairs.sizes, SCORING_ROWS[self.device.type]))
        return results

    def _clip(self, text: str) -> str:
        return text if len(text) <= LONGEST_TOKEN * self.limits.longest else ""

    def _fitting(self, encoded: Iterable[Encoded], texts: Sequence[str]) -> list[Encoded | None]:
        """None in place of each text that is over the limit."""
        return [
            each if len(each.ids) <= self.limits.longest and self._clip(text) == text else None
            for each, text in zip(encoded, texts, strict=True)
        ]

    def _encode_sources(self, sources: Sequence[Source]) -> list[Encoded | None]:
        clipped = [tuple(map(self._clip, source)) for source in sources]
        return self._fitting(self.codec.encode_sources(clipped), [max(source, key=len) for source in sources])

    def _prediction(self, hypotheses: list[Hypothesis], source: Encoded | None, nbest: int | None) -> Prediction:
        if not hypotheses or source is None:
            return Prediction("", None, False, error="the model gave no finite score; its weights are damaged")
        distinct: dict[str, Prediction] = {}  # two ways to cut the same text count once
        for tokens, score, ranking_score, finished in hypotheses:
            text = self.codec.decode(tokens)
            distinct.setdefault(text, Prediction(text, score, finished, ranking_score))
        ranked = tuple(distinct.values())
        if nbest is None and not source.unknown:
            return ranked[0]
        return replace(ranked[0], unknown=source.unknown, nbest=ranked[: nbest or 0])
