"""From what a user passed as data to the examples and token ids that a run trains on."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from seqloom.api.model import Model, check_shape
from seqloom.codecs.choice import choose_tokenizers
from seqloom.codecs.codec import Codec
from seqloom.codecs.media.choice import choose_medium
from seqloom.codecs.media.items import Item, Unreadable, as_item, digest
from seqloom.codecs.media.medium import Medium
from seqloom.codecs.structure import Structure
from seqloom.codecs.vocabulary import Vocabulary
from seqloom.data import extraction
from seqloom.data.batches import Pairs, Sequences
from seqloom.data.bulk import Bulk
from seqloom.data.cache import cached_arrays
from seqloom.data.corpus import Corpus, Data, Example, Reading, list_lines, read_corpus
from seqloom.data.split import overlap, split_dev
from seqloom.errors import SeqloomError
from seqloom.kernels.workers import Workers
from seqloom.recipes import AS_TEXT
from seqloom.training.display import Display, duration
from seqloom.training.methods import Methods

MOST_FAULTS = 50  # that a message lists


class Encoded(NamedTuple):
    pairs: Pairs
    examples: Iterable[Example]  # behind the pairs
    lines: np.ndarray  # and where they stand
    fingerprint: dict[str, str]  # of the media's content
    seconds: float  # spent on what the cache did not have


def _items(examples: Sequence[Example], written: bool) -> list[Item]:
    return [as_item(example.targets[0] if written else example.source[0]) for example in examples]


def _digest(examples: list[Example]) -> str:
    running = hashlib.sha256()
    for example in examples:
        running.update(json.dumps(example[:2]).encode())
    return f"{len(examples):,} examples, checksum {running.hexdigest()[:16]}"


def _one_target_each(examples: list[Example]) -> list[Example]:
    return [e if len(e.targets) == 1 else e._replace(targets=(target,)) for e in examples for target in e.targets]


def _tokenise(codec: Codec, examples: list[Example], longest: int) -> list[np.ndarray]:
    """The examples' lines, and whether each fits; then for each side of text, the ids and lengths of those that do."""
    sources = None if codec.reads else codec.encode_sources([e.source for e in examples])
    targets = None if codec.writes else codec.encode_targets([e.targets[0] for e in examples])
    texts = [Sequences.of(each.ids for each in side) for side in (sources, targets) if side]
    fits = np.max([side.lengths for side in texts], 0) <= longest
    texts = texts if fits.all() else [side.take(np.flatnonzero(fits)) for side in texts]
    return [np.array([e.line for e in examples]), fits, *(part for side in texts for part in (side.ids, side.lengths))]


def _note_time(what: str, seconds: float, display: Display) -> None:
    if seconds > 5:
        display.note(f"Read the {what} in {duration(seconds)}, outside the budget. Later runs use the cache.")


@dataclass
class Material:
    corpus: Corpus
    train: list[Example]  # one target each
    dev: list[Example]
    dev_name: str
    bulk: Bulk | None = None  # if there is one, `corpus` and `train` are only a sample of it
    seconds: float = 0  # spent on reading that

    def _pieces(self) -> Iterable[list[Example]]:
        return map(_one_target_each, self.bulk.pieces()) if self.bulk else [self.train]

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        sums = {"training data": _digest(self.train), "dev data": _digest(self.dev)}
        if self.bulk:
            sums["training data"] = (
                f"{self.bulk.count:,} rows, checksum {self.bulk.checksum()} ({sums['training data']})"
            )
        return sums

    def fit_codec(self, settings: Methods, base: Codec | None) -> Codec:
        """A new codec, or `base` with whatever pieces this data adds."""
        structure = base.structure if base else settings.structure
        columns, writes_text = self._columns(self.train, structure), self.corpus.kinds[1] == "text"
        if base:
            check_shape(self.corpus, base.source_count, base.kinds)
            tokenizers, vocabulary, media = base.tokenizers, base.vocabulary, (base.reads, base.writes)
        else:
            kinds = [settings.source_tokenizer] * (len(columns) - writes_text)
            kinds += [settings.target_tokenizer] * writes_text
            tokenizers, vocabulary = choose_tokenizers(columns, kinds, settings.subwords, settings.copying), None
            media = self._medium(settings, False), self._medium(settings, True)
        codec = Codec.fit(tokenizers, columns, vocabulary, *media, structure)
        return self._completed(codec) if self.bulk else codec

    def _columns(self, examples: list[Example], structure: Structure) -> list[tuple[str, ...]]:
        source, target = self.corpus.kinds
        columns = [*zip(*(e.source for e in examples), strict=True)] if source == "text" else []
        if columns and structure.parts:
            parts = (part for text in columns[0] for part in structure.cut(text))
            columns[0] = tuple(dict.fromkeys(parts) if structure.parts == "turns" else parts)  # histories overlap
        return [*columns, tuple(e.targets[0] for e in examples)] if target == "text" else columns

    def _cached(self, codec: Codec, what: object, count: int, pieces: Any) -> list[np.ndarray]:
        began, subwords = time.monotonic(), codec.subwords and digest(codec.subwords.model)
        arrays = cached_arrays([self.fingerprint, codec.describe(), subwords, what], count, pieces)
        self.seconds += time.monotonic() - began
        return arrays

    def _completed(self, codec: Codec) -> Codec:
        """With the pieces that the sample lacks."""

        def describe() -> Iterator[list[np.ndarray]]:
            vocabulary = codec.vocabulary
            for examples in self._pieces():
                columns = self._columns(examples, codec.structure)
                vocabulary = Codec.fit(codec.tokenizers, columns, vocabulary).vocabulary
            yield [np.frombuffer(json.dumps([vocabulary.outputs, vocabulary.inputs]).encode(), np.uint8)]

        (text,) = self._cached(codec, "vocabulary", 1, describe)
        vocabulary = Vocabulary(*json.loads(text.astype(np.uint8).tobytes()))
        return Codec(codec.tokenizers, vocabulary, codec.form, structure=codec.structure)

    def _medium(self, settings: Methods, written: bool) -> Medium | None:
        if (kind := self.corpus.kinds[written]) in ("text", "nothing"):
            return None
        items = _items(self.train, written)
        try:
            return choose_medium(kind, items, settings.wishes(), written)
        except Unreadable as fault:
            place = f"{self.corpus.name}, line {self.train[0].line}"
            raise SeqloomError(
                f"{place}: {items[0].label} {fault}. No other that was tried can be read either. {AS_TEXT}."
            ) from None

    def distilled(self, teacher: Model, display: Display) -> "Material":
        """With the teacher's outputs as the training targets (Kim and Rush 2016). Where it has none, one stays."""
        check_shape(self.corpus, teacher.codec.source_count, teacher.codec.kinds)
        if teacher.codec.writes:
            raise SeqloomError(f"A teacher must write text, and {teacher.path} does not. Leave out --teacher.")
        train = [example for examples in self._pieces() for example in examples]
        sources = list(dict.fromkeys(example.source for example in train))
        display.note(f"{teacher.path} is writing new targets for {len(sources):,} sources.")
        written = {
            s: p.output for s, p in zip(sources, teacher.predict(sources), strict=True) if p.finished and p.output
        }
        return replace(
            self, bulk=None, train=[e._replace(targets=(written.get(e.source, e.targets[0]),)) for e in train]
        )

    def encode(self, codec: Codec, longest: int, display: Display, workers: Workers) -> Encoded:
        """The training pairs, less any whose text is too long. Media of the dev set are read and checked too."""

        def pieces() -> Iterator[list[np.ndarray]]:
            return (_tokenise(codec, examples, longest) for examples in self._pieces())

        lines, fits, *sides = self._cached(codec, longest, 6, pieces) if self.bulk else next(pieces())
        texts = [Sequences(ids, lengths.astype(np.int64)) for ids, lengths in zip(sides[::2], sides[1::2], strict=True)]
        if not fits.all():
            place = f"{self.corpus.name}{': skipped' if fits.any() else ','} {list_lines(lines[fits == 0].tolist())}"
            cause = f"longer than {longest:,} tokens. Split such text, or raise the limit with --set max_length=N."
            if not fits.any():
                raise SeqloomError(f"{place}: every example is {cause}")
            display.note(f"{place}, {cause}")
        behind, lines = compress(chain.from_iterable(self._pieces()), fits), lines[fits > 0]
        if not (medium := codec.reads or codec.writes):
            _note_time("corpus", self.seconds, display)
            return Encoded(Pairs(texts[0], texts[1]), behind, lines, {}, self.seconds)
        examples = list(behind)
        written, began = bool(codec.writes), time.monotonic()
        with display.reading():
            found = extraction.cached(medium, _items([*examples, *self.dev], written), longest - written, workers)
        self._refuse(found.faults, examples)
        seconds = time.monotonic() - began if found.fresh else 0
        _note_time("media", seconds, display)
        media = found.first(len(examples)).sequences(medium, written)
        pairs = Pairs(texts[0], media) if written else Pairs(media, texts[0])
        return Encoded(pairs, examples, lines, {"media": f"checksum {found.checksum}"}, seconds)

    def _refuse(self, faults: dict[int, str], train: list[Example]) -> None:
        """Name the unreadable media among `train` and, after it, the dev set."""
        names, rows = (self.corpus.name, self.dev_name), [*train, *self.dev]
        lines = [
            *dict.fromkeys(f"{names[n >= len(train)]}, line {rows[n].line}: {fault}." for n, fault in faults.items())
        ]
        if lines:
            more = [f"And {len(lines) - MOST_FAULTS:,} more."] * (len(lines) > MOST_FAULTS)
            raise SeqloomError("\n".join([*lines[:MOST_FAULTS], *more]))


def gather(data: Data, dev: Data | None, reading: Reading, display: Display) -> Material:
    """Read the data, and read or split off the dev set."""
    began, bulk = time.monotonic(), Bulk.of(data, reading)
    corpus = bulk.sample() if bulk else read_corpus(data, reading)
    notes, train = corpus.notes + corpus.warnings, corpus.examples
    name = corpus.name
    if dev is None:
        train, held = split_dev(train)
        if bulk:
            bulk.held = {example.key for example in held}
        origin = (
            "split off for dev"
            if held
            else "for dev: too few sources to hold any out, so dev scores are training scores"
        )
    else:
        like = corpus.columns
        given = read_corpus(dev, replace(reading, sources=(), target=None, like=like))
        check_shape(given, len(train[0].source), corpus.kinds)
        name = given.name
        notes, held, origin = notes + given.notes + given.warnings, given.examples, "for dev"
        if shared := overlap(train, held):
            notes.append(
                f"{given.name}: {len(shared):,} dev sources overlap with the training data ({list_lines(shared)}), "
                "so dev scores may flatter the model."
            )
    first = train[0]
    train = _one_target_each(train)
    for note in notes:
        display.note(note)
    count = f"about {bulk.count - len(bulk.held):,}" if bulk else f"{len(train):,}"
    display.note(f"Examples: {count} for training, {len(held):,} {origin}.")
    source = f"{' | '.join(first.source)!r:.80} -> " if first.source else ""
    display.note(f"First example (line {first.line}): {source}{first.targets[0]!r:.80}")
    return Material(corpus, train, held or train, name, bulk, time.monotonic() - began if bulk else 0)
