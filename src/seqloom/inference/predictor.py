"""Batching, search and forced scoring around one model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from seqloom.codecs.codec import Codec, Source
from seqloom.codecs.tokenizers import LETTER
from seqloom.codecs.vocabulary import FIRST_PIECE
from seqloom.data.batches import Pairs, Sequences, cut
from seqloom.data.limits import Limits
from seqloom.inference.answers import answer
from seqloom.inference.confidence import Calibration
from seqloom.inference.decoding import Decoding
from seqloom.inference.intake import Intake
from seqloom.inference.jobs import Jobs
from seqloom.inference.results import Prediction, Score
from seqloom.kernels.threads import Threads
from seqloom.search.constraints import forced_table
from seqloom.search.loop import Found
from seqloom.search.placing import Phrase, room
from seqloom.search.sampling import branch

IMPOSSIBLE = "this model cannot write that output for that input: it is too long or short, or has an unseen label"
MEDIA_AT_ONCE = 256  # inputs whose rows are in memory together


class Engine:
    """What runs a model's weights: PyTorch, or ONNX Runtime."""

    device: Any
    precision: str
    size: int  # in parameters
    rows: int  # of a batch to search, counting both sides, padding and the beam
    scoring_rows: int
    copies = False  # whether it can write a source's unseen pieces
    spreads = False  # whether each hypothesis has its own copy of the source
    parallel = False  # whether it writes all positions at once

    def workers(self, threads: int) -> Threads:
        raise NotImplementedError

    def find(self, jobs: Jobs, decoding: Decoding) -> Found:
        raise NotImplementedError

    def log_likelihood(self, pairs: Pairs) -> list[float]:
        raise NotImplementedError


class Predictor:
    def __init__(self, engine: Any, codec: Codec, limits: Limits, calibration: Calibration | None = None) -> None:
        self.engine, self.codec, self.limits, self.calibration = engine, codec, limits, calibration
        self.intake = Intake(codec, limits, engine.copies)

    @cached_property
    def _joining(self) -> np.ndarray:
        """Which ids go on with the word before them."""
        return np.array([False] * FIRST_PIECE + [bool(LETTER.match(piece)) for piece in self.codec.vocabulary.outputs])

    def predict(
        self,
        sources: Sequence[Source],
        decoding: Decoding,
        workers: Threads,
        first: int = 0,
        keep: bool = False,
        prompted: bool = False,
        phrases: Sequence[Sequence[Phrase]] = (),
    ) -> list[Prediction]:
        """One prediction for each source, in order. Random draws follow from the sources' numbers, from `first`.

        `keep` is as in `Intake.sources`. If `prompted`, the prefixes are the inputs, and a bad one fails alone.
        If there are `phrases`, each output must contain its own.
        """
        if self.codec.reads and not keep and len(sources) > MEDIA_AT_ONCE:
            pieces = (range(start, start + MEDIA_AT_ONCE) for start in range(0, len(sources), MEDIA_AT_ONCE))
            return [
                prediction
                for r in pieces
                for prediction in self.predict(
                    sources[r.start : r.stop], decoding.for_inputs(r), workers, first + r.start
                )
            ]
        ids, encoded, faults = self.intake.sources(sources, workers, keep)
        prefixes, refused = self.intake.prefixes(decoding.prefix, encoded, strict=not prompted)
        faults, draws = faults | refused, decoding.draws
        wanted = np.array([n for n, each in enumerate(encoded) if each and n not in faults], np.int64)
        found: Found = [[] for _ in range(len(sources) * draws)]

        def run(batch: np.ndarray) -> None:
            jobs = self.jobs(ids, prefixes, batch, decoding, first, phrases)
            for number, each in zip(batch.tolist(), self.engine.find(jobs, decoding), strict=True):
                found[number] = each

        width: Any = 1 if self.engine.parallel else decoding.width
        limits = self._limits(ids.lengths, prefixes, phrases)
        if phrases:
            width = np.array([room(each, width) for each in phrases])
        sizes = ids.lengths * (width if self.engine.spreads else 1) + limits * width
        order = (wanted[np.argsort(-sizes[wanted], kind="stable"), None] * draws + np.arange(draws)).ravel()
        share = max(16, math.ceil(len(order) / workers.count))  # so that no worker is left idle
        most = 1 if decoding.exhaustive else decoding.batch_size or share
        batches = cut(order, sizes.repeat(draws), self.engine.rows, most)
        if len(batches) > workers.count > 1:  # smaller ones last, so that the workers finish together
            halves = (half for batch in batches[-workers.count :] for half in np.array_split(batch, 2))
            batches[-workers.count :] = filter(len, halves)
        workers.map(run, batches)

        def finish(n: int) -> Prediction:
            if (source := encoded[n]) is None or n in faults:
                return Prediction("", None, n not in faults, error=faults.get(n))
            return answer(found[n * draws : (n + 1) * draws], source, self.codec, decoding, self.calibration)

        return list((workers.map if self.codec.writes else map)(finish, range(len(sources))))

    def jobs(
        self,
        ids: Sequences,
        prefixes: Sequences | None,
        numbers: np.ndarray,
        decoding: Decoding,
        first: int = 0,
        phrases: Sequence[Sequence[Phrase]] = (),
    ) -> Jobs:
        """Job n is draw n % draws of source n // draws. A source's jobs must stand together."""
        indices, draw = np.divmod(numbers, decoding.draws)
        fresh = np.append(True, indices[1:] != indices[:-1])
        keys = np.full(len(numbers), decoding.seed, np.uint64)
        if decoding.sampling or decoding.noise or self.codec.writes:
            keys = branch(branch(branch(keys, 0), first + indices), draw)
        starts = None if prefixes is None else prefixes.take(indices)
        forced = None if starts is None else forced_table(starts.lists())
        own = [phrases[index] for index in indices] if phrases else []
        limits, placing = self._limits(ids.lengths[indices], starts, own), (own, self._joining) if own else None
        return Jobs(ids.take(indices[fresh]), fresh.cumsum() - 1, limits, keys, forced, placing)

    def _limits(
        self, lengths: np.ndarray, prefixes: Sequences | None, phrases: Sequence[Sequence[Phrase]]
    ) -> np.ndarray:
        limits = self.limits.for_outputs(lengths) + (0 if prefixes is None else prefixes.lengths)
        return limits + [sum(len(phrase.tokens) for phrase in each) for each in phrases] if phrases else limits

    def score(
        self, sources: Sequence[Source], targets: Sequence[str], workers: Threads, keep: bool = True
    ) -> list[Score]:
        """The log-probability of each target given its source."""
        inputs = self.intake.sources(sources, workers, keep)
        outputs = self.intake.targets(targets, inputs.encoded, workers, keep)
        results, wanted, pairs = [], [], Pairs(inputs.sequences, outputs.sequences)
        for index, (source, target) in enumerate(zip(inputs.encoded, outputs.encoded, strict=True)):
            if source and target:
                unknown = tuple(dict.fromkeys(source.unknown + target.unknown))
                results.append(Score(None, int(pairs.targets.lengths[index]), unknown))
                wanted.append(index)
            else:
                results.append(Score(None, error=inputs.faults.get(index) or outputs.faults.get(index)))

        def run(indices: np.ndarray) -> None:
            totals = self.engine.log_likelihood(pairs.take(indices))
            for index, total in zip(indices.tolist(), totals, strict=True):
                results[index] = replace(results[index], score=total)
                if total == -math.inf:
                    results[index] = Score(None, 0, results[index].unknown, IMPOSSIBLE)

        order = np.array(wanted, np.int64)[np.argsort(pairs.sizes[wanted], kind="stable")]
        workers.map(run, cut(order, pairs.sizes, self.engine.scoring_rows))
        return results
