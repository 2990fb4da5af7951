"""A trained model."""

import json
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from seqloom.api.networks import load_network
from seqloom.codecs.text import Source
from seqloom.data.corpus import Corpus, Data, Reading, list_lines, read_corpus
from seqloom.data.lines import GARBLED
from seqloom.data.tables import clean
from seqloom.errors import SeqloomError, printable
from seqloom.functions import resolve
from seqloom.inference.decoding import Decoding
from seqloom.inference.evaluation import PERPLEXITY, evaluate
from seqloom.inference.explanation import explain
from seqloom.inference.limits import Limits
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Prediction, Score
from seqloom.kernels.hardware import choose_device, choose_threads, decoding_precision
from seqloom.kernels.workers import Workers
from seqloom.metrics.text import check_names
from seqloom.pictures.explanation import Explanation
from seqloom.storage.folder import FILES, LOG, Saved

Input = str | Sequence[str] | Mapping[str, str]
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
) -> "Model":
    """Open a model folder, or several as an ensemble.

    `precision` is "int8", "bfloat16" or "float32"; by default, the fastest that the device has. `match` is the
    match function of your own that the model was trained with, if any.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise SeqloomError("Name at least one model folder.")
    return Model([Saved.open(Path(each)) for each in paths], device, precision, threads, match)


class Model:
    """Made by `seqloom.train` or `seqloom.load`."""

    def __init__(
        self, members: Sequence[Saved], device: str | None, precision: str | None, threads: int | None, match: Any
    ) -> None:
        saved = members[0]
        self.device, self.threads = choose_device(device), choose_threads(threads)
        self.precision = decoding_precision(self.device, precision)
        self.path, self.recipe, self.settings = saved.path, saved.manifest.recipe, saved.manifest.settings
        network, self.abilities = load_network(members, resolve(match))
        self.network, self.codec = network.to(self.device), saved.codec
        self._columns, self._paths = saved.manifest.columns, [member.path for member in members]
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
        return decoding

    def predict(self, inputs: Iterable[Input], **options: Any) -> list[Prediction]:
        """One prediction for each input, in order. The options are the command line's, such as beam=5 or top_k=10.

        With several source columns, an input is a tuple in their order, a dict by their names, or one string
        with tabs between them.
        """
        if isinstance(inputs, str | Mapping):
            raise SeqloomError(f"predict takes a list of inputs. Write predict([{inputs!r:.40}]).")
        return self.answer(list(inputs), self.decoding(**options))

    def answer(self, inputs: Sequence[Input], decoding: Decoding, first: int = 0) -> list[Prediction]:
        """`predict`, for a piece of a longer stream: `first` inputs came before it, which matters to random draws."""
        sources = [self._source(item) for item in inputs]
        usable = [source if isinstance(source, tuple) else ("",) * len(self.codec.sources) for source in sources]
        with Workers(self.device, self.threads) as workers:
            answers = self._predictor.predict(usable, decoding, workers, first)
        return [
            a if isinstance(s, tuple) else Prediction("", None, False, error=s)
            for s, a in zip(sources, answers, strict=True)
        ]

    def explain(self, input: Input, *, target: str | None = None, **options: Any) -> Explanation:
        """Where the model looks as it writes its output, or this `target`, and what its search tried."""
        source = self._source(input)
        if isinstance(source, str):
            raise SeqloomError(f"Cannot explain this input: {source}.")
        return explain(self._predictor, source, target, self.decoding(**options))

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
        with Workers(self.device, self.threads) as workers:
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
        """Each metric's value by name (by default all of them), with `count` and sacreBLEU's `signatures`.

        Further options are those of `predict`.
        """
        names = check_names([metrics] if isinstance(metrics, str) else metrics, [PERPLEXITY])
        decoding = self.decoding(**options)
        corpus = self._read(data, Reading(column_list(source), target, header, encoding, self._columns))
        with Workers(self.device, self.threads) as workers:
            results, outputs = evaluate(self._predictor, corpus.examples, names, decoding, workers)
        _warn([(example.line, prediction) for example, prediction in outputs])
        return results

    def _read(self, data: Data, reading: Reading) -> Corpus:
        corpus = read_corpus(data, reading)
        check_source_count(corpus, len(self.codec.sources))
        for note in corpus.notes:
            logger.info(printable(note))
        for warning in corpus.warnings:
            logger.warning(printable(warning))
        return corpus

    def _source(self, item: Input) -> Source | str:
        """An input as one text for each source column, or the reason why it is not."""
        count, columns = len(self.codec.sources), self._columns
        if isinstance(item, Mapping):
            names = [columns.names[i] for i in columns.sources] if columns and columns.names else []
            if not names or not all(name in item for name in names):
                return f"the input needs the keys {names}" if names else "this model's columns have no names"
            cells = [item[name] for name in names]
        elif isinstance(item, str):
            cells = item.split("\t") if count > 1 and item.strip() else [item] * count
        else:
            cells = list(item) if isinstance(item, Iterable) else [item]
        if not all(isinstance(cell, str) and not GARBLED.search(cell) for cell in cells):
            return f"{item!r:.40} is not text"
        if count > 1 and columns and len(cells) == columns.width:  # a whole row of a table like the training one
            cells = [cells[i] for i in columns.sources]
        if len(cells) != count:
            return f"the model takes {count} source columns, with tabs between them, and this input has {len(cells)}"
        return tuple(map(clean, cells))


def check_source_count(corpus: Corpus, wanted: int) -> None:
    if (found := len(corpus.rows[0].source)) != wanted:
        raise SeqloomError(
            f"{corpus.name}: read {found} source column(s), but the model takes {wanted}. "
            "Give a table, and name each with --source."
        )


def _warn(answers: Sequence[tuple[int, Prediction | Score]]) -> None:
    for line, answer in answers:
        if answer.error:
            logger.warning("line %d: %s.", line, answer.error)
    if lines := [line for line, answer in answers if answer.unknown]:
        symbols = list(dict.fromkeys(symbol for _, answer in answers for symbol in answer.unknown))
        logger.warning("%s: never seen in training: %s.", list_lines(lines), ", ".join(map(repr, symbols[:20])))
