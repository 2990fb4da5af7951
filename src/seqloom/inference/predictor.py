"""Batching, search and forced scoring around one frozen network."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import numpy as np
import torch

from seqloom.codecs.codec import Codec, Source
from seqloom.data.batches import Pairs, Sequences, cut
from seqloom.inference.answers import answer
from seqloom.inference.decoding import Decoding
from seqloom.inference.intake import Intake
from seqloom.inference.limits import Limits
from seqloom.inference.replay import trace_of
from seqloom.inference.results import Prediction, Score
from seqloom.inference.searcher import Jobs, find
from seqloom.kernels.hardware import autocast
from seqloom.kernels.workers import Workers
from seqloom.models.attention.readers import Reader
from seqloom.models.heads.copy import CopyHead
from seqloom.models.layers import Inlet
from seqloom.models.network import Network
from seqloom.models.parallel import ParallelNetwork
from seqloom.search.constraints import forced_table
from seqloom.search.loop import Found
from seqloom.search.sampling import branch

# The size of a batch, counting both sides, padding and the beam. A GPU needs big ones; a CPU wants its cache.
SEARCH_VALUES = {"cpu": 6_000_000, "cuda": 60_000_000}  # rows x the model's width
REPLAY_ROWS = 8_000  # a replayed step costs little Python, so its keys and values can stay in the cache
SCORING_ROWS = {"cpu": 2_000, "cuda": 20_000}
IMPOSSIBLE = "this model cannot write that output for that input: it is too long or short, or has an unseen label"
MEDIA_AT_ONCE = 256  # inputs whose rows are in memory together


class Predictor:
    def __init__(self, network: Network, codec: Codec, limits: Limits, precision: str) -> None:
        self.network, self.codec, self.limits, self.precision = network.frozen(precision), codec, limits, precision
        self.device, parts = network.device, {type(module) for module in network.modules()}
        self.intake = Intake(codec, limits, CopyHead in parts)
        self._spreads = Reader in parts  # a Reader has a source for each hypothesis
        width = next(module.width for module in network.modules() if isinstance(module, Inlet))
        rows = SEARCH_VALUES[self.device.type] // max(width, codec.reads.width // 4 if codec.reads else 0)
        rows = REPLAY_ROWS if trace_of(self.network) else rows
        self._rows = SCORING_ROWS[self.device.type] if isinstance(network, ParallelNetwork) else rows

    @contextmanager
    def running(self) -> Iterator[None]:
        floats = "bfloat16" if self.precision == "bfloat16" else "float32"
        casting = floats == "bfloat16" or torch.is_autocast_enabled(self.device.type)
        with torch.inference_mode(), autocast(self.device, floats) if casting else nullcontext():
            yield

    def predict(
        self,
        sources: Sequence[Source],
        decoding: Decoding,
        workers: Workers,
        first: int = 0,
        keep: bool = False,
        prompted: bool = False,
    ) -> list[Prediction]:
        """One prediction for each source, in order. Random draws follow from the sources' numbers, from `first`.

        `keep` is as in `Intake.sources`. If `prompted`, the prefixes are the inputs, and a bad one fails alone.
        """
        if self.codec.reads and not keep and len(sources) > MEDIA_AT_ONCE:
            pieces = (slice(start, start + MEDIA_AT_ONCE) for start in range(0, len(sources), MEDIA_AT_ONCE))
            return [
                p for s in pieces for p in self.predict(sources[s], decoding.for_inputs(s), workers, first + s.start)
            ]
        ids, encoded, faults = self.intake.sources(sources, workers, keep)
        prefixes, refused = self.intake.prefixes(decoding.prefix, encoded, strict=not prompted)
        faults, draws = faults | refused, decoding.draws
        wanted = np.array([n for n, each in enumerate(encoded) if each and n not in faults], np.int64)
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
        batches = cut(order, sizes.repeat(draws), self._rows, most)
        if len(batches) > workers.count > 1:  # smaller ones last, so that the workers finish together
            halves = (half for batch in batches[-workers.count :] for half in np.array_split(batch, 2))
            batches[-workers.count :] = filter(len, halves)
        workers.map(run, batches)

        def finish(n: int) -> Prediction:
            if (source := encoded[n]) is None or n in faults:
                return Prediction("", None, n not in faults, error=faults.get(n))
            return answer(found[n * draws : (n + 1) * draws], source, self.codec, decoding)

        return list((workers.map if self.codec.writes else map)(finish, range(len(sources))))

    def jobs(
        self, ids: Sequences, prefixes: Sequences | None, numbers: np.ndarray, decoding: Decoding, first: int = 0
    ) -> Jobs:
        """Job n is draw n % draws of source n // draws. A source's jobs must stand together."""
        indices, draw = np.divmod(numbers, decoding.draws)
        fresh = np.append(True, indices[1:] != indices[:-1])
        keys = np.full(len(numbers), decoding.seed, np.uint64)
        if decoding.sampling or decoding.noise or self.codec.writes:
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
        inputs = self.intake.sources(sources, workers, keep=True)
        outputs = self.intake.targets(targets, inputs.encoded, workers, keep=True)
        results, wanted, pairs = [], [], Pairs(inputs.sequences, outputs.sequences)
        for index, (source, target) in enumerate(zip(inputs.encoded, outputs.encoded, strict=True)):
            if source and target:
                unknown = tuple(dict.fromkeys(source.unknown + target.unknown))
                results.append(Score(None, int(pairs.targets.lengths[index]), unknown))
                wanted.append(index)
            else:
                results.append(Score(None, error=inputs.faults.get(index) or outputs.faults.get(index)))

        def run(indices: np.ndarray) -> None:
            with self.running():
                totals = self.network.log_likelihood(pairs.take(indices).batch(self.device)).tolist()
            for index, total in zip(indices.tolist(), totals, strict=True):
                results[index] = replace(results[index], score=total)
                if total == -math.inf:
                    results[index] = Score(None, 0, results[index].unknown, IMPOSSIBLE)

        order = np.array(wanted, np.int64)[np.argsort(pairs.sizes[wanted], kind="stable")]
        workers.map(run, cut(order, pairs.sizes, SCORING_ROWS[self.device.type]))
        return results
