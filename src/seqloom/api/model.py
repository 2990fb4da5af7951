"""A trained model."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import torch

from seqloom.api.artifacts import ArtifactFolder
from seqloom.api.inputs import Input, item_of, source_of
from seqloom.api.networks import load_network
from seqloom.codecs.codec import Source
from seqloom.codecs.media.images import Pretrained, Regions
from seqloom.codecs.media.items import Item
from seqloom.data.corpus import Corpus, Data, Reading, list_lines, read_corpus
from seqloom.errors import SeqloomError, printable
from seqloom.functions import resolve
from seqloom.inference.decoding import Decoding
from seqloom.inference.evaluation import evaluate, metrics_for
from seqloom.inference.explanation import explain
from seqloom.inference.limits import Limits
from seqloom.inference.live import comment, running_labels
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Piece, Prediction, Ranked, Score
from seqloom.inference.streaming import Stream
from seqloom.kernels.hardware import choose_device, choose_threads, decoding_precision
from seqloom.kernels.workers import Workers
from seqloom.pictures.explanation import Explanation
from seqloom.recipes import find_recipe
from seqloom.recipes.recipe import name_kinds
from seqloom.storage.folder import FILES, LOG, Saved
from seqloom.training.display import Display

Column = str | int
PathLike = str | os.PathLike[str]

logger = logging.getLogger("seqloom")


def column_list(source: Column | Sequence[Column] | None) -> list[Column]:
    return [] if source is None else [source] if isinstance(source, str | int) else list(source)


def load(
    path: PathLike | Sequence[PathLike],
    *,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
    match: Any = None,
    backbone: PathLike | None = None,
) -> "Model":
    """Open a model folder, or several as an ensemble.

    `precision` is "int8", "bfloat16" or "float32"; by default, the fastest that the device has. `match` is the
    match function of your own that the model was trained with, if any. `backbone` says where its image
    backbone is now, if that has moved.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise SeqloomError("Name at least one model folder.")
    members = [Saved.open(Path(each)) for each in paths]
    if backbone is not None:
        if not isinstance(medium := members[0].codec.reads, Pretrained):
            raise SeqloomError(f"{paths[0]} has no pretrained backbone. Leave out --backbone.")
        members[0].codec.reads = medium.model_copy(update={"backbone": os.fspath(backbone)})
    return Model(members, device, precision, threads, match)


class Model:
    """Made by `seqloom.train` or `seqloom.load`."""

    def __init__(
        self, members: Sequence[Saved], device: str | None, precision: str | None, threads: int | None, match: Any
    ) -> None:
        saved = members[0]
        self.device, self.threads = choose_device(device), choose_threads(threads)
        self.precision = decoding_precision(self.device, precision)
        self.path, self.recipe, self.settings = saved.path, saved.manifest.recipe, saved.manifest.settings
        self.codec, self._columns, self._paths = saved.codec, saved.manifest.columns, [each.path for each in members]
        with Workers(torch.device("cpu"), 1):  # on a busy machine, threads would wait for each other at every copy
            network, self.abilities = load_network(members, resolve(match))
            self.network = network.to(self.device)
            self._predictor = Predictor(self.network, self.codec, Limits(**saved.manifest.limits), self.precision)

    def __repr__(self) -> str:
        size = sum(parameter.numel() for parameter in self.network.parameters())
        return f"<seqloom.Model {str(self.path)!r}: {self.recipe}, {size:,} parameters, {self.precision}>"

    @property
    def files(self) -> list[Path]:
        """The files that make up the model."""
        return [path / name for path in self._paths for name in FILES if (path / name).exists()]

    @property
    def log(self) -> list[dict[str, Any]]:
        """One record for each validation of the training run."""
        return [json.loads(line) for line in (self.path / LOG).read_bytes().splitlines()]

    def decoding(self, **options: Any) -> Decoding:
        """The options of `predict`, checked against each other and against what this model can do."""
        decoding = Decoding.of(options)
        decoding.check(self.abilities)
        free = self.codec.kinds[1] == "image" or self.codec.kinds == ("nothing", "text")  # the likeliest is a blank
        searching = decoding.beam or decoding.nbest or decoding.exhaustive or decoding.mbr or decoding.noise
        return replace(decoding, sample=True) if free and not searching else decoding

    def predict(
        self, inputs: Iterable[Input] | None = None, *, out: PathLike | None = None, **options: Any
    ) -> list[Prediction]:
        """One prediction for each input, in order. The options are the command line's, such as beam=5 or top_k=10.

        With several source columns, an input is a tuple in their order, a dict by their names, or one string
        with tabs between them. Media are paths, files' bytes, Pillow images or strokes. A model without a source
        needs no inputs. Pictures, sound and strokes that it makes are in `media`, and also go to the folder `out`.
        """
        if inputs is None and self.codec.source_count:
            raise SeqloomError("This model writes from a source. Give predict a list of inputs.")
        if isinstance(inputs, str | bytes | os.PathLike | Mapping):
            raise SeqloomError(f"predict takes a list of inputs. Write predict([{inputs!r:.40}]).")
        decoding, folder = self.decoding(**options), None if out is None else self.folder(Path(out))
        predictions = self.answer([""] if inputs is None else list(inputs), decoding)
        return [*map(folder.save, predictions)] if folder else predictions

    def folder(self, path: Path) -> ArtifactFolder:
        if not self.codec.writes:
            raise SeqloomError("`out` is for pictures, sound and strokes, and this model writes text. Leave it out.")
        return ArtifactFolder(path, self.codec.writes.suffix)

    def answer(
        self, inputs: Sequence[Input], decoding: Decoding, first: int = 0, folder: Path | None = None
    ) -> list[Prediction]:
        """`predict`, for a piece of a longer stream: `first` inputs came before it, which matters to random draws.

        Paths are relative to `folder`.
        """
        sources, faults = self._sources(inputs, folder)
        free = not self.codec.source_count and self.codec.kinds[1] != "strokes"
        if prompted := free and any(each != "" for each in inputs):
            if decoding.prefix:
                raise SeqloomError("This model's inputs are what it starts with. Give those or --prefix, not both.")
            prompts = [_item(each, folder) if self.codec.writes else str(each) for each in inputs]
            decoding = replace(decoding, prefix=prompts)
        with self._working() as workers:
            answers = self._predictor.predict(sources, decoding, workers, first, prompted=prompted)
        for number, fault in faults.items():
            answers[number] = Prediction("", None, False, error=fault)
        return answers

    def _sources(self, inputs: Sequence[Input], folder: Path | None = None) -> tuple[list[Source], dict[int, str]]:
        """A source for each input, and by their numbers what is wrong with those that got a blank one."""
        found = [source_of(each, self.codec, self._columns, folder) for each in inputs]
        blank = ("",) * self.codec.source_count
        faults = {number: each for number, each in enumerate(found) if isinstance(each, str)}
        return [blank if isinstance(each, str) else each for each in found], faults

    def rank(self, query: str, inputs: Iterable[Input]) -> list[Ranked]:
        """The inputs, such as pictures, by the log-probability of `query` as their output: the best fit first.

        Those that cannot be read come last.
        """
        if self.codec.writes or not query.strip():
            raise SeqloomError("rank needs a model that writes text, and a query that is not blank.")
        inputs = list(inputs)
        sources, faults = self._sources(inputs)
        with self._working() as workers:
            scores = self._predictor.score(sources, [query.strip()] * len(sources), workers)
        if unknown := next((score.unknown for score in scores if score.unknown), None):
            logger.warning("Never seen in training: %s.", ", ".join(map(repr, unknown)))
        errors = (faults.get(number, score.error) for number, score in enumerate(scores))
        ranked = map(Ranked, inputs, (score.score for score in scores), errors)
        return sorted(ranked, key=lambda each: (each.score is None, -(each.score or 0)))

    def live(self, video: PathLike | BinaryIO) -> Iterator[Piece]:
        """The pieces of the text for a video, each as soon as the frames so far decide it. It may be a stream."""
        item = _item(video) if isinstance(video, str | os.PathLike) else video
        if self.codec.kinds[0] != "video":
            raise SeqloomError("live is for models that read video. A tagger of words has stream.")
        return (running_labels if self.codec.structure.labelled else comment)(self._causal(), item, self.threads)

    def stream(self) -> Stream:
        """For a tagger: a function that takes a sequence's next word or frame and gives its tag, at constant cost."""
        if not self.codec.structure.labelled:
            raise SeqloomError("stream needs a tagger that was trained with --set live=true.")
        return Stream(self._causal())

    def _causal(self) -> Predictor:
        if not self.settings.get("live") or "alone" not in self.abilities:
            raise SeqloomError("--live needs one video-to-text model or tagger that was trained with --set live=true.")
        return self._predictor

    @contextmanager
    def _working(self) -> Iterator[Workers]:
        """Workers, and a progress bar for media if the log is shown."""
        shown = self.codec.reads and logger.isEnabledFor(logging.INFO)
        with Workers(self.device, self.threads) as workers, Display().reading() if shown else nullcontext():
            yield workers

    def explain(self, input: Input, *, target: str | None = None, **options: Any) -> Explanation:
        """Where the model looks as it writes its output, or this `target`, and what its search tried."""
        source = source_of(input, self.codec, self._columns)
        if isinstance(source, str):
            raise SeqloomError(f"Cannot explain this input: {source}.")
        with self._working() as workers:
            return explain(self._predictor, source, target, self.decoding(**options), workers)

    def export(self, out: PathLike, *, format: str) -> None:
        """Write the model to the new folder `out`, for another runtime: "ctranslate2"."""
        from seqloom.api.export import export  # a prediction should not wait for it

        export(self, Path(out), format)

    def score(
        self,
        data: Data,
        *,
        source: Column | Sequence[Column] | None = None,
        target: Column | None = None,
        header: bool | None = None,
        encoding: str | None = None,
    ) -> list[Score]:
        """The log-probability of each row's target. `data` is anything that `train` reads."""
        rows = self._read(data, Reading(column_list(source), target, header, encoding, self._columns)).rows
        targets = [row.targets[0] if row.targets else "" for row in rows]
        with self._working() as workers:
            scores = self._predictor.score([row.source for row in rows], targets, workers)
        _warn([(row.line, score) for row, score in zip(rows, scores, strict=True)])
        return scores

    def evaluate(
        self,
        data: Data,
        *,
        metrics: Sequence[str] = (),
        source: Column | Sequence[Column] | None = None,
        target: Column | None = None,
        header: bool | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Each metric's value by name (by default the usual ones), with `count` and sacreBLEU's `signatures`.

        Further options are those of `predict`.
        """
        names = metrics_for(self.codec, [metrics] if isinstance(metrics, str) else metrics)
        decoding = self.decoding(**options)
        corpus = self._read(data, Reading(column_list(source), target, header, encoding, self._columns))
        with self._working() as workers:
            results, outputs = evaluate(self._predictor, corpus.examples, names, decoding, workers)
        _warn([(example.line, prediction) for example, prediction in outputs])
        return results

    def _read(self, data: Data, reading: Reading) -> Corpus:
        kinds, regions = self.codec.kinds, isinstance(self.codec.reads, Regions)
        plain, shape = self.codec.plain, find_recipe(self.recipe).shape
        corpus = read_corpus(data, replace(reading, writes=kinds[1], plain=plain, regions=regions, shape=shape))
        check_shape(corpus, self.codec.source_count, kinds)
        for note in corpus.notes:
            logger.info(printable(note))
        for warning in corpus.warnings:
            logger.warning(printable(warning))
        return corpus


def _item(given: Any, folder: Path | None = None) -> Item:
    if (item := item_of(given, folder)) is None:
        raise SeqloomError(f"{given!r:.40} is no path, nor a file's bytes.")
    return item


def check_shape(corpus: Corpus, sources: int, kinds: tuple[str, str]) -> None:
    """Refuse data with another number of `sources` or other `kinds` than a model takes."""
    if corpus.kinds != kinds:
        found, wanted = (" to ".join(name_kinds([kind]) for kind in each) for each in (corpus.kinds, kinds))
        raise SeqloomError(
            f"{corpus.name} goes from {found}, but the model goes from {wanted}. Check --source and --target."
        )
    if (count := len(corpus.rows[0].source)) != sources:
        raise SeqloomError(
            f"{corpus.name}: read {count} source column(s), but the model takes {sources}. "
            "Give a table, and name each with --source."
        )


def _warn(answers: Sequence[tuple[int, Prediction | Score]]) -> None:
    for line, answer in answers:
        if answer.error:
            logger.warning("line %d: %s.", line, answer.error)
    if lines := [line for line, answer in answers if answer.unknown]:
        symbols = list(dict.fromkeys(symbol for _, answer in answers for symbol in answer.unknown))
        logger.warning("%s: never seen in training: %s.", list_lines(lines), ", ".join(map(repr, symbols[:20])))
