"""Text in, text out: batching, search and forced scoring around one frozen network."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from seqloom.codecs.text import Encoded, Source, TextCodec
from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Pairs, Sequences, cut
from seqloom.errors import SeqloomError
from seqloom.inference.answers import answer
from seqloom.inference.decoding import Decoding
from seqloom.inference.limits import Limits
from seqloom.inference.results import Prediction, Score
from seqloom.inference.searcher import Found, Jobs, find
from seqloom.kernels.hardware import autocast
from seqloom.kernels.workers import Workers
from seqloom.models.attention.readers import Reader
from seqloom.models.heads.copy import CopyHead
from seqloom.models.network import Network
from seqloom.models.parallel import ParallelNetwork
from seqloom.search.constraints import forced_table
from seqloom.search.sampling import branch

LONGEST_TOKEN = 64  # characters: text longer than this for each allowed token is refused without being cut up
# The size of a batch, counting both sides, padding and the beam. A GPU needs big ones; a CPU wants its cache.
SEARCH_VALUES = {"cpu": 6_000_000, "cuda": 60_000_000}  # rows x the model's width
SCORING_ROWS = {"cpu": 2_000, "cuda": 20_000}


def _sequences(encoded: Iterable[Encoded | None]) -> Sequences:
    return Sequences.of(each.ids if each else [END] for each in encoded)


class Predictor:
    def __init__(self, network: Network, codec: TextCodec, limits: Limits, precision: str) -> None:
        self.network, self.codec, self.limits, self.precision = network.frozen(precision), codec, limits, precision
        self.device, parts = network.device, {type(module) for module in network.modules()}
        self.copies, self._spreads = CopyHead in parts, Reader in parts  # a Reader has a source for each hypothesis
        rows = SEARCH_VALUES[self.device.type] // network.embedding.width
        self._rows = SCORING_ROWS[self.device.type] if isinstance(network, ParallelNetwork) else rows

    @contextmanager
    def running(self) -> Iterator[None]:
        with torch.inference_mode(), autocast(self.device, self.precision):
            yield

    def predict(
        self, sources: Sequence[Source], decoding: Decoding, workers: Workers, first: int = 0
    ) -> list[Prediction]:
        """One prediction for each source, in order. Random draws follow from the sources' numbers, from `first`."""
        encoded = [
            each if any(source) else None for each, source in zip(self.encode_sources(sources), sources, strict=True)
        ]
        refused = Prediction("", None, False, error=self.limits.refusal("input"))
        results = [refused if any(source) else Prediction("", None, True) for source in sources]
        wanted, draws = np.array([index for index, each in enumerate(encoded) if each], np.int64), decoding.draws
        ids, prefixes = _sequences(encoded), self.encode_prefixes(decoding, encoded)
        found: Found = [[] for _ in range(len(sources) * draws)]

        def run(batch: np.ndarray) -> None:
            with self.running():
                hypotheses = find(self.network, self.jobs(ids, prefixes, batch, decoding, first), decoding)
            for number, each in zip(batch.tolist(), hypotheses, strict=True):
                found[number] = each

        width = 1 if isinstance(self.network, ParallelNetwork) else decoding.width
        sizes = ids.lengths * (width if self._spreads else 1) + self._limits(ids.lengths, prefixes) * width
        order = (wanted[np.argsort(-sizes[wanted], kind="stable"), None] * draws + np.arange(draws)).ravel()
        share = max(16, math.ceil(len(order) / workers.count))  # so that no worker is left idle
        most = 1 if decoding.exhaustive else decoding.batch_size or share
        workers.map(run, cut(order, sizes.repeat(draws), self._rows, most))
        for index in wanted.tolist():
            source = encoded[index]
            assert source is not None
            results[index] = answer(found[index * draws : (index + 1) * draws], source, self.codec, decoding)
        return results

    def jobs(
        self, ids: Sequences, prefixes: Sequences | None, numbers: np.ndarray, decoding: Decoding, first: int = 0
    ) -> Jobs:
        """Job n is draw n % draws of source n // draws. A source's jobs must stand together."""
        indices, draw = np.divmod(numbers, decoding.draws)
        fresh = np.append(True, indices[1:] != indices[:-1])
        keys = np.full(len(numbers), decoding.seed, np.uint64)
        if decoding.sampling or decoding.noise:
            keys = branch(branch(branch(keys, 0), first + indices), draw)
        starts = None if prefixes is None else prefixes.take(indices)
        forced = None if starts is None else forced_table(starts.lists())
        return Jobs(
            ids.take(indices[fresh]), fresh.cumsum() - 1, self._limits(ids.lengths[indices], starts), keys, forced
        )

    def _limits(self, lengths: np.ndarray, prefixes: Sequences | None) -> np.ndarray:
        return self.limits.for_outputs(lengths) + (0 if prefixes is None else prefixes.lengths)

    def score(self, sources: Sequence[Source], targets: Sequence[str], workers: Workers) -> list[Score]:
        """The log-probability of each target given its source."""
        inputs = self.encode_sources(sources)
        outputs = self.encode_targets(targets, inputs)
        results, wanted = [Score(None)] * len(sources), []
        for index, (source, target) in enumerate(zip(inputs, outputs, strict=True)):
            if not (source and target):
                results[index] = Score(None, error=self.limits.refusal("output" if source else "input"))
            elif any(sources[index]) and targets[index]:
                results[index] = Score(None, len(target.ids), tuple(dict.fromkeys(source.unknown + target.unknown)))
                wanted.append(index)
        pairs = Pairs(_sequences(inputs), _sequences(outputs))

        def run(indices: np.ndarray) -> None:
            with self.running():
                totals = self.network.log_likelihood(pairs.take(indices).batch(self.device)).tolist()
            for index, total in zip(indices.tolist(), totals, strict=True):
                results[index] = replace(results[index], score=total)
                if total == -math.inf:
                    results[index] = Score(None, error="the output is longer than this model can write for that input")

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

    def encode_sources(self, sources: Sequence[Source]) -> list[Encoded | None]:
        clipped = [tuple(map(self._clip, source)) for source in sources]
        return self._fitting(self.codec.encode_sources(clipped), [max(source, key=len) for source in sources])

    def encode_targets(self, targets: Sequence[str], sources: Sequence[Encoded | None]) -> list[Encoded | None]:
        clipped = [self._clip(target) for target in targets]
        return self._fitting(self.codec.encode_targets(clipped, sources if self.copies else None), targets)

    def encode_prefixes(self, decoding: Decoding, sources: Sequence[Encoded | None]) -> Sequences | None:
        if not decoding.prefix:
            return None
        texts = [decoding.prefix] * len(sources) if isinstance(decoding.prefix, str) else decoding.prefix
        if len(texts) != len(sources):
            raise SeqloomError(f"Got {len(texts)} prefixes for {len(sources)} inputs. Give one for all, or one each.")
        texts = [text.strip(" ") if source else "" for text, source in zip(texts, sources, strict=True)]
        prefixes = []
        for text, each in zip(texts, self.encode_targets(texts, sources), strict=True):
            if each is None:
                raise SeqloomError(f"--prefix {text!r:.40}: {self.limits.refusal('prefix')}.")
            if text and each.unknown:
                raise SeqloomError(
                    f"--prefix {text!r:.40}: this model cannot write {', '.join(map(repr, each.unknown))}, which no "
                    "training target had. Change the prefix."
                )
            prefixes.append(each.ids[:-1] if text else [])
        return Sequences.of(prefixes)
