"""From what a user passed as data to the examples and token ids that a run trains on."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from seqloom.api.model import Model, check_shape
from seqloom.codecs.choice import choose_tokenizers
from seqloom.codecs.codec import Codec
from seqloom.codecs.media.choice import choose_medium
from seqloom.codecs.media.items import Item, Unreadable, as_item
from seqloom.codecs.media.medium import Medium
from seqloom.data import extraction
from seqloom.data.batches import Pairs, Sequences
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
    examples: list[Example]  # behind the pairs
    fingerprint: dict[str, str]  # of the media's content
    seconds: float  # spent on media that the cache did not have


def _items(examples: Sequence[Example], written: bool) -> list[Item]:
    return [as_item(example.targets[0] if written else example.source[0]) for example in examples]


@dataclass
class Material:
    corpus: Corpus
    train: list[Example]  # one target each
    dev: list[Example]
    dev_name: str

    def fingerprint(self) -> dict[str, str]:
        def digest(examples: list[Example]) -> str:
            running = hashlib.sha256()
            for example in examples:
                running.update(json.dumps(example[:2]).encode())
            return f"{len(examples):,} examples, checksum {running.hexdigest()[:16]}"

        return {"training data": digest(self.train), "dev data": digest(self.dev)}

    def fit_codec(self, settings: Methods, base: Codec | None) -> Codec:
        """A new codec, or `base` with whatever pieces this data adds."""
        source, target = self.corpus.kinds
        columns = [*zip(*(e.source for e in self.train), strict=True)] if source == "text" else []
        kinds = [settings.source_tokenizer] * len(columns)
        structure = base.structure if base else settings.structure
        if columns and structure.parts:
            parts = (part for text in columns[0] for part in structure.cut(text))
            columns[0] = tuple(dict.fromkeys(parts) if structure.parts == "turns" else parts)  # histories overlap
        if target == "text":
            columns, kinds = [*columns, tuple(e.targets[0] for e in self.train)], [*kinds, settings.target_tokenizer]
        if base:
            check_shape(self.corpus, base.source_count, base.kinds)
            return Codec.fit(base.tokenizers, columns, base.vocabulary, base.reads, base.writes, structure)
        tokenizers = choose_tokenizers(columns, kinds, settings.subwords, settings.copying)
        return Codec.fit(
            tokenizers, columns, None, self._medium(settings, False), self._medium(settings, True), structure
        )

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
        sources = list(dict.fromkeys(example.source for example in self.train))
        display.note(f"{teacher.path} is writing new targets for {len(sources):,} sources.")
        written = {
            s: p.output for s, p in zip(sources, teacher.predict(sources), strict=True) if p.finished and p.output
        }
        return replace(self, train=[e._replace(targets=(written.get(e.source, e.targets[0]),)) for e in self.train])

    def encode(self, codec: Codec, longest: int, display: Display, workers: Workers) -> Encoded:
        """The training pairs, less any whose text is too long. Media of the dev set are read and checked too."""
        sources = None if codec.reads else codec.encode_sources([e.source for e in self.train])
        targets = None if codec.writes else codec.encode_targets([e.targets[0] for e in self.train])
        texts = [Sequences.of(each.ids for each in side) for side in (sources, targets) if side]
        fits, examples = np.max([side.lengths for side in texts], 0) <= longest, self.train
        if not fits.all():
            lines = list_lines([examples[index].line for index in np.flatnonzero(~fits)])
            cause = f"longer than {longest:,} tokens. Split such text, or raise the limit with --set max_length=N."
            if not fits.any():
                raise SeqloomError(f"{self.corpus.name}, {lines}: every example is {cause}")
            display.note(f"{self.corpus.name}: skipped {lines}, {cause}")
            texts, examples = [side.take(np.flatnonzero(fits)) for side in texts], list(compress(examples, fits))
        if not (medium := codec.reads or codec.writes):
            return Encoded(Pairs(texts[0], texts[1]), examples, {}, 0)
        written, began = bool(codec.writes), time.monotonic()
        with display.reading():
            found = extraction.cached(medium, _items([*examples, *self.dev], written), longest - written, workers)
        self._refuse(found.faults, examples)
        seconds = time.monotonic() - began if found.fresh else 0
        if seconds > 5:
            display.note(
                f"Read the media in {duration(seconds)}, outside the budget. Later runs find them in the cache."
            )
        media = found.first(len(examples)).sequences(medium, written)
        pairs = Pairs(texts[0], media) if written else Pairs(media, texts[0])
        return Encoded(pairs, examples, {"media": f"checksum {found.checksum}"}, seconds)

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
    corpus = read_corpus(data, reading)
    notes, train = corpus.notes + corpus.warnings, corpus.examples
    name = corpus.name
    if dev is None:
        train, held = split_dev(train)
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
    train = [example._replace(targets=(target,)) for example in train for target in example.targets]
    for note in notes:
        display.note(note)
    display.note(f"Examples: {len(train):,} for training, {len(held):,} {origin}.")
    source = f"{' | '.join(first.source)!r:.80} -> " if first.source else ""
    display.note(f"First example (line {first.line}): {source}{first.targets[0]!r:.80}")
    return Material(corpus, train, held or train, name)
