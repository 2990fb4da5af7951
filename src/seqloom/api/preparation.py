"""From the examples of a run to the token ids and rows that it trains on."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from seqloom.api.model import Model
from seqloom.codecs.choice import choose_tokenizers
from seqloom.codecs.codec import Codec
from seqloom.codecs.media.choice import choose_medium
from seqloom.codecs.media.items import Item, Unreadable, as_item, digest
from seqloom.codecs.media.medium import Medium
from seqloom.codecs.structure import Structure
from seqloom.codecs.tokenizers import Tokenizer
from seqloom.codecs.vocabulary import Vocabulary
from seqloom.data import extraction
from seqloom.data.batches import Pairs, Sequences
from seqloom.data.cache import cached_arrays
from seqloom.data.corpus import Corpus, Example, check_shape, list_lines
from seqloom.data.shares import Share, checksum
from seqloom.errors import SeqloomError
from seqloom.kernels.workers import Workers
from seqloom.recipes import AS_TEXT
from seqloom.training.display import Display, duration
from seqloom.training.methods import Methods

MOST_FAULTS = 50  # that a message lists


class Encoded(NamedTuple):
    pairs: Pairs
    examples: Iterable[Example]  # behind the pairs
    lines: np.ndarray  # where they stand
    origins: np.ndarray  # and in which corpus
    fingerprint: dict[str, str]  # of the media's content
    seconds: float  # spent on what the cache did not have


def list_faults(faults: Iterable[tuple[str, int, str]]) -> list[str]:
    """A sentence for each file's name, line and fault, up to a limit."""
    lines = [*dict.fromkeys(f"{name}, line {line}: {fault}." for name, line, fault in faults)]
    return lines[:MOST_FAULTS] + [f"And {len(lines) - MOST_FAULTS:,} more."] * (len(lines) > MOST_FAULTS)


def _items(examples: Sequence[Example], written: bool) -> list[Item]:
    return [as_item(example.targets[0] if written else example.source[0]) for example in examples]


def _tokenise(codec: Codec, examples: list[Example], origin: int, longest: int) -> list[np.ndarray]:
    """Each example's line, origin and whether it fits; then for each side of text, the ids and lengths that do."""
    sources = None if codec.reads else codec.encode_sources([e.source for e in examples])
    targets = None if codec.writes else codec.encode_targets([e.targets[0] for e in examples])
    texts = [Sequences.of(each.ids for each in side) for side in (sources, targets) if side]
    fits = np.max([side.lengths for side in texts], 0) <= longest
    texts = texts if fits.all() else [side.take(np.flatnonzero(fits)) for side in texts]
    lines = np.array([e.line for e in examples])
    return [lines, np.full(len(lines), origin), fits, *(part for side in texts for part in (side.ids, side.lengths))]


def _note_time(what: str, seconds: float, display: Display) -> None:
    if seconds > 5:
        display.note(f"Read the {what} in {duration(seconds)}, outside the budget. Later runs use the cache.")


@dataclass
class Material:
    shares: list[Share]  # the first is the main one
    dev: list[Example]
    dev_name: str
    held_out: bool  # whether the dev set is one, and not the training data
    seconds: float = 0  # spent on reading large corpora
    notes: Sequence[str] = ()  # how it was read
    doubts: Sequence[str] = ()  # and what looks wrong

    @property
    def corpus(self) -> Corpus:
        return self.shares[0].corpus

    @cached_property
    def train(self) -> list[Example]:
        """Of a large corpus, only a sample."""
        return [example for share in self.shares for example in share.train]

    @property
    def bulk(self) -> bool:
        return any(share.bulk for share in self.shares)

    def _pieces(self) -> Iterable[list[Example]]:
        return chain.from_iterable(share.pieces() for share in self.shares)

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        return {"training data": " and ".join(s.fingerprint() for s in self.shares), "dev data": checksum(self.dev)}

    def places(self, lines: np.ndarray, origins: np.ndarray, link: str = ",") -> str:
        """The files and lines of some training examples, for a message."""
        named = ((self.shares[n].corpus.name, lines[origins == n].tolist()) for n in np.unique(origins))
        return "; ".join(f"{name}{link} {list_lines(numbers)}" for name, numbers in named)

    def fit_codec(self, settings: Methods, base: Codec | None) -> Codec:
        """A new codec, or `base` with whatever pieces this data adds."""
        structure = base.structure if base else settings.structure
        columns = self.columns(self.train, structure)
        if base:
            check_shape(self.corpus, base.source_count, base.kinds)
            tokenizers, vocabulary, media = base.tokenizers, base.vocabulary, (base.reads, base.writes)
        else:
            tokenizers, vocabulary = self.tokenizers(settings, columns), None
            media = self._medium(settings, False), self._medium(settings, True)
        codec = Codec.fit(tokenizers, columns, vocabulary, *media, structure)
        return self._completed(codec) if self.bulk else codec

    def tokenizers(self, settings: Methods, columns: list[tuple[str, ...]]) -> list[Tokenizer]:
        writes_text = self.corpus.kinds[1] == "text"
        kinds = [settings.source_tokenizer] * (len(columns) - writes_text) + [settings.target_tokenizer] * writes_text
        return choose_tokenizers(columns, kinds, settings.subwords, settings.copying)

    def columns(self, examples: list[Example], structure: Structure) -> list[tuple[str, ...]]:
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
                columns = self.columns(examples, codec.structure)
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
        trains = [list(chain.from_iterable(share.pieces())) for share in self.shares]
        sources = list(dict.fromkeys(example.source for example in chain(*trains)))
        display.note(f"{teacher.path} is writing new targets for {len(sources):,} sources.")
        written = {
            s: p.output for s, p in zip(sources, teacher.predict(sources), strict=True) if p.finished and p.output
        }
        trains = [[e._replace(targets=(written.get(e.source, e.targets[0]),)) for e in train] for train in trains]
        shares = [replace(share, bulk=None, train=train) for share, train in zip(self.shares, trains, strict=True)]
        return replace(self, shares=shares)

    def encode(self, codec: Codec, longest: int, display: Display, workers: Workers) -> Encoded:
        """The training pairs, less any whose text is too long. Media of the dev set are read and checked too."""

        def pieces() -> Iterator[list[np.ndarray]]:
            return (
                _tokenise(codec, each, n, longest) for n, share in enumerate(self.shares) for each in share.pieces()
            )

        arrays = (
            self._cached(codec, [longest], 7, pieces) if self.bulk else map(np.concatenate, zip(*pieces(), strict=True))
        )
        lines, origins, fits, *sides = arrays
        texts = [Sequences(ids, lengths.astype(np.int64)) for ids, lengths in zip(sides[::2], sides[1::2], strict=True)]
        if not fits.all():
            place = self.places(lines[fits == 0], origins[fits == 0], ": skipped" if fits.any() else ",")
            cause = f"longer than {longest:,} tokens. Split such text, or raise the limit with --set max_length=N."
            if not fits.any():
                raise SeqloomError(f"{place}: every example is {cause}")
            display.note(f"{place}, {cause}")
        behind, lines, origins = compress(chain.from_iterable(self._pieces()), fits), lines[fits > 0], origins[fits > 0]
        if not (medium := codec.reads or codec.writes):
            _note_time("corpus", self.seconds, display)
            return Encoded(Pairs(texts[0], texts[1]), behind, lines, origins, {}, self.seconds)
        examples = list(behind)
        written, began = bool(codec.writes), time.monotonic()
        with display.reading():
            found = extraction.cached(medium, _items([*examples, *self.dev], written), longest - written, workers)
        self._refuse(found.faults, examples, origins)
        seconds = time.monotonic() - began if found.fresh else 0
        _note_time("media", seconds, display)
        media = found.first(len(examples)).sequences(medium, written)
        pairs = Pairs(texts[0], media) if written else Pairs(media, texts[0])
        return Encoded(pairs, examples, lines, origins, {"media": f"checksum {found.checksum}"}, seconds)

    def _refuse(self, faults: dict[int, str], train: list[Example], origins: np.ndarray) -> None:
        """Name the unreadable media among `train` and, after it, the dev set."""
        names = [self.shares[n].corpus.name for n in origins.tolist()] + [self.dev_name] * len(self.dev)
        rows = [*train, *self.dev]
        if faults:
            raise SeqloomError("\n".join(list_faults((names[n], rows[n].line, fault) for n, fault in faults.items())))
