"""From what a user passed as data to the examples and token ids that a run trains on."""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np

from seqloom.api.model import Model, check_source_count
from seqloom.codecs.choice import choose_tokenizers
from seqloom.codecs.text import TextCodec
from seqloom.data.batches import Pairs, Sequences
from seqloom.data.corpus import Corpus, Data, Example, Reading, list_lines, read_corpus
from seqloom.data.split import overlap, split_dev
from seqloom.errors import SeqloomError
from seqloom.training.display import Display
from seqloom.training.methods import Methods


@dataclass
class Material:
    corpus: Corpus
    train: list[Example]  # one target each
    dev: list[Example]

    def fingerprint(self) -> dict[str, str]:
        def digest(examples: list[Example]) -> str:
            running = hashlib.sha256()
            for example in examples:
                running.update(json.dumps(example[:2]).encode())
            return f"{len(examples):,} examples, checksum {running.hexdigest()[:16]}"

        return {"training data": digest(self.train), "dev data": digest(self.dev)}

    def fit_codec(self, settings: Methods, base: TextCodec | None) -> TextCodec:
        """A new codec, or `base` with whatever pieces this data adds."""
        columns = [*zip(*(e.source for e in self.train), strict=True), [e.targets[0] for e in self.train]]
        if base:
            check_source_count(self.corpus, len(base.sources))
            return TextCodec.fit(base.tokenizers, columns, base.vocabulary)
        kinds = [settings.source_tokenizer] * (len(columns) - 1) + [settings.target_tokenizer]
        return TextCodec.fit(choose_tokenizers(columns, kinds, settings.subwords, settings.copying), columns)

    def distilled(self, teacher: Model, display: Display) -> "Material":
        """With the teacher's outputs as the training targets (Kim and Rush 2016). Where it has none, one stays."""
        check_source_count(self.corpus, len(teacher.codec.sources))
        sources = list(dict.fromkeys(example.source for example in self.train))
        display.note(f"{teacher.path} is writing new targets for {len(sources):,} sources.")
        written = {
            s: p.output for s, p in zip(sources, teacher.predict(sources), strict=True) if p.finished and p.output
        }
        return replace(self, train=[e._replace(targets=(written.get(e.source, e.targets[0]),)) for e in self.train])

    def encode(self, codec: TextCodec, longest: int, display: Display) -> Pairs:
        """The training pairs, less any that are too long."""
        sources = Sequences.of(each.ids for each in codec.encode_sources([e.source for e in self.train]))
        targets = Sequences.of(each.ids for each in codec.encode_targets([e.targets[0] for e in self.train]))
        fits = np.maximum(sources.lengths, targets.lengths) <= longest
        if fits.all():
            return Pairs(sources, targets)
        lines = list_lines([self.train[index].line for index in np.flatnonzero(~fits)])
        cause = f"longer than {longest:,} tokens. Split such text, or raise the limit with --set max_length=N."
        if not fits.any():
            raise SeqloomError(f"{self.corpus.name}, {lines}: every example is {cause}")
        display.note(f"{self.corpus.name}: skipped {lines}, {cause}")
        return Pairs(sources, targets).take(np.flatnonzero(fits))


def gather(data: Data, dev: Data | None, reading: Reading, display: Display) -> Material:
    """Read the data, and read or split off the dev set."""
    corpus = read_corpus(data, reading)
    notes, train = corpus.notes + corpus.warnings, corpus.examples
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
        check_source_count(given, len(train[0].source))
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
    display.note(f"First example (line {first.line}): {' | '.join(first.source)!r:.80} -> {first.targets[0]!r:.80}")
    return Material(corpus, train, held or train)
