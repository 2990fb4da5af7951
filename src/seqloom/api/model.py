"""A trained model."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from seqloom.api.artifacts import ArtifactFolder
from seqloom.api.inputs import Input, item_of, source_of
from seqloom.api.opening import open_engine
from seqloom.codecs.codec import Source
from seqloom.codecs.media.images import Pretrained, Regions
from seqloom.codecs.media.items import Item
from seqloom.data.corpus import Corpus, Data, Reading, check_shape, list_lines, read_corpus
from seqloom.data.tables import clean
from seqloom.errors import SeqloomError, printable
from seqloom.inference.assistance import assisted
from seqloom.inference.confidence import Calibration
from seqloom.inference.decoding import Decoding
from seqloom.inference.evaluation import evaluate, metrics_for
from seqloom.inference.lookups import Glossary, Lexicon
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Piece, Prediction, Predictions, Ranked, Score
from seqloom.kernels.threads import Threads
from seqloom.storage.folder import FILES, LOG, Saved, read_text_file
from seqloom.storage.hub import locate

if TYPE_CHECKING:  # these import torch, or take long enough for a first prediction to notice
    from seqloom.inference.streaming import Stream
    from seqloom.models.network import Network
    from seqloom.pictures.explanation import Explanation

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
    """Open a model folder, an ONNX export or a Hugging Face Hub name; or several as an ensemble.

    `precision` is "int8", "bfloat16" or "float32"; by default, the fastest that the device has. `match` is the
    match function of your own that the model was trained with, if any. `backbone` says where its image
    backbone is now, if that has moved.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise SeqloomError("Name at least one model folder.")
    members = [Saved.open(locate(Path(each))) for each in paths]
    if backbone is not None:
        if not isinstance(medium := members[0].codec.reads, Pretrained):
            raise SeqloomError(f"{paths[0]} has no pretrained backbone. Leave out --backbone.")
        members[0].codec.reads = medium.moved(os.fspath(backbone))
    return Model(members, device, precision, threads, match)


class Model:
    """Made by `seqloom.train` or `seqloom.load`."""

    def __init__(
        self, members: Sequence[Saved], device: str | None, precision: str | None, threads: int | None, match: Any
    ) -> None:
        saved, opened = members[0], open_engine(members, device, precision, threads, match)
        self.path, self.recipe, self.settings = saved.path, saved.manifest.recipe, saved.manifest.settings
        self.codec, self.columns, self._paths = saved.codec, saved.manifest.columns, [each.path for each in members]
        self.device, self.precision, self.size = opened.engine.device, opened.engine.precision, opened.engine.size
        self.threads, self._shape, self._exported = opened.threads, opened.shape, bool(saved.manifest.exported)
        self.abilities = opened.abilities | ({"rewrites"} if self.codec.kinds == ("text", "text") else set())
        self.calibration = Calibration.restore(opened.calibration, saved.path) if opened.calibration else None
        self._predictor = Predictor(opened.engine, self.codec, saved.manifest.limits, self.calibration)

    def __repr__(self) -> str:
        return f"<seqloom.Model {str(self.path)!r}: {self.recipe}, {self.size:,} parameters, {self.precision}>"

    def _repr_html_(self) -> str:
        from seqloom.pictures.notebook import model_card

        facts = {"Folder": str(self.path), "Recipe": self.recipe, "Data": " to ".join(self.codec.kinds)}
        return model_card(facts | {"Parameters": f"{self.size:,}"}, [] if self._exported else self.log)

    @property
    def network(self) -> "Network":
        return self._in_torch("this").engine.original

    def _in_torch(self, purpose: str) -> Predictor:
        if self._exported:
            raise SeqloomError(f"{self.path} is an ONNX export, which only predicts. For {purpose}, name the original.")
        return self._predictor

    def workers(self) -> Threads:
        return self._predictor.engine.workers(self.threads)

    @property
    def files(self) -> list[Path]:
        """The files that make up the model."""
        return [path / name for path in self._paths for name in FILES if (path / name).exists()]

    @property
    def log(self) -> list[dict[str, Any]]:
        """One record for each validation of the training run."""
        return [json.loads(line) for line in read_text_file(self.path, LOG).splitlines()]

    def decoding(self, **options: Any) -> Decoding:
        """The options of `predict`, checked against each other and against what this model can do."""
        decoding = Decoding.of(options)
        decoding.check(self.abilities)
        if not isinstance(decoding.glossary, Glossary | None):
            decoding = replace(decoding, glossary=Glossary(decoding.glossary) if decoding.glossary != {} else None)
        if not isinstance(decoding.lexicon, Lexicon | None):
            table, count = decoding.lexicon, self.codec.source_count
            decoding = replace(decoding, lexicon=Lexicon(table, count, self.columns) if table != {} else None)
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
        return Predictions(map(folder.save, predictions) if folder else predictions)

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
        with self.workers() as workers:
            if decoding.assisted:
                answers = assisted(self._predictor, sources, decoding, workers, first)
            else:
                answers = self._predictor.predict(sources, decoding, workers, first, prompted=prompted)
        for number, fault in faults.items():
            answers[number] = Prediction("", None, False, error=fault)
        return answers

    def judge(self, inputs: Sequence[Input], outputs: Sequence[Input], keep: bool = False) -> list[Score]:
        """`score`, for inputs as `predict` takes them. Only with `keep` do media go through the cache."""
        sources, faults = self._sources(inputs)
        targets = [_item(each) if self.codec.writes else clean(str(each)) for each in outputs]
        with self.workers() as workers, self._reading() if keep else nullcontext():
            scores = self._predictor.score(sources, targets, workers, keep)
        return [Score(None, error=faults[n]) if n in faults else score for n, score in enumerate(scores)]

    def _sources(self, inputs: Sequence[Input], folder: Path | None = None) -> tuple[list[Source], dict[int, str]]:
        """A source for each input, and by their numbers what is wrong with those that got a blank one."""
        found = [source_of(each, self.codec, self.columns, folder) for each in inputs]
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
        scores = self.judge(inputs, [query] * len(inputs), keep=True)
        if unknown := next((score.unknown for score in scores if score.unknown), None):
            logger.warning("Never seen in training: %s.", ", ".join(map(repr, unknown)))
        ranked = (Ranked(given, each.score, each.error) for given, each in zip(inputs, scores, strict=True))
        return sorted(ranked, key=lambda each: (each.score is None, -(each.score or 0)))

    def live(self, video: PathLike | BinaryIO) -> Iterator[Piece]:
        """The pieces of the text for a video, each as soon as the frames so far decide it. It may be a stream."""
        from seqloom.inference.live import comment, running_labels

        item = _item(video) if isinstance(video, str | os.PathLike) else video
        if self.codec.kinds[0] != "video":
            raise SeqloomError("live is for models that read video. A tagger of words has stream.")
        return (running_labels if self.codec.structure.labelled else comment)(self._causal(), item, self.threads)

    def stream(self) -> "Stream":
        """For a tagger: a function that takes a sequence's next word or frame and gives its tag, at constant cost."""
        if not self.codec.structure.labelled:
            raise SeqloomError("stream needs a tagger that was trained with --set live=true.")
        from seqloom.inference.streaming import Stream

        return Stream(self._causal())

    def _causal(self) -> Predictor:
        if not self.settings.get("live") or "alone" not in self.abilities:
            raise SeqloomError("--live needs one video-to-text model or tagger that was trained with --set live=true.")
        return self._predictor

    def _reading(self) -> AbstractContextManager[None]:
        """A progress bar for media, if the log is shown."""
        if not (self.codec.reads and logger.isEnabledFor(logging.INFO)):
            return nullcontext()
        from seqloom.training.display import Display

        return Display().reading()

    def explain(self, input: Input, *, target: str | None = None, **options: Any) -> "Explanation":
        """Where the model looks as it writes its output, or this `target`, and what its search tried."""
        source = source_of(input, self.codec, self.columns)
        if isinstance(source, str):
            raise SeqloomError(f"Cannot explain this input: {source}.")
        from seqloom.inference.explanation import explain

        with self.workers() as workers:
            return explain(self._in_torch("explain"), source, target, self.decoding(**options), workers)

    def export(self, out: PathLike, *, format: str) -> None:
        """Write the model to the new folder `out`, for another runtime: "onnx" or "ctranslate2"."""
        from seqloom.api.export import export

        self._in_torch("export")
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
        rows = self._read(data, Reading(column_list(source), target, header, encoding, self.columns)).rows
        targets = [row.targets[0] if row.targets else "" for row in rows]
        with self.workers() as workers, self._reading():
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
        corpus = self._read(data, Reading(column_list(source), target, header, encoding, self.columns))
        with self.workers() as workers, self._reading():
            results, outputs = evaluate(self._predictor, corpus.examples, names, decoding, workers)
        _warn([(example.line, prediction) for example, prediction in outputs])
        return results

    def _read(self, data: Data, reading: Reading) -> Corpus:
        kinds, regions = self.codec.kinds, isinstance(self.codec.reads, Regions)
        plain, shape = self.codec.plain, self._shape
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


def _warn(answers: Sequence[tuple[int, Prediction | Score]]) -> None:
    for line, answer in answers:
        if answer.error:
            logger.warning("line %d: %s.", line, answer.error)
        elif unplaced := getattr(answer, "unplaced", None):
            logger.warning(printable(f"line {line}: could not place {', '.join(map(repr, unplaced))}."))
    if lines := [line for line, answer in answers if answer.unknown]:
        symbols = list(dict.fromkeys(symbol for _, answer in answers for symbol in answer.unknown))
        logger.warning("%s: never seen in training: %s.", list_lines(lines), ", ".join(map(repr, symbols[:20])))
