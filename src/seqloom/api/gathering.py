"""From what a user passed as data to the examples of a run."""

import time
from collections.abc import Sequence
from dataclasses import replace

from seqloom.api.preparation import Material
from seqloom.data.bulk import Bulk
from seqloom.data.corpus import Corpus, Data, Example, Reading, check_shape, list_lines, read_corpus
from seqloom.data.doubts import about_corpus, unseen_symbols
from seqloom.data.shares import Share, one_target_each
from seqloom.data.split import overlap, split_dev
from seqloom.errors import SeqloomError
from seqloom.training.display import Display


def _share(data: Data, reading: Reading, weight: float = 1) -> Share:
    bulk = Bulk.of(data, reading)
    corpus = bulk.sample() if bulk else read_corpus(data, reading)
    return Share(corpus, corpus.examples, bulk, weight)


def _hold_out(shares: Sequence[Share], notes: list[str]) -> list[Example]:
    """Split the dev set off the first corpus. The others lose its sources too."""
    shares[0].train, held = split_dev(shares[0].train)
    keys = {example.key for example in held}
    for share in shares[1:]:
        if lines := overlap(held, share.train):
            notes.append(f"{share.corpus.name}: left out {list_lines(lines)}, whose sources are in the dev set.")
            share.train = [example for example in share.train if example.key not in keys]
    for share in shares:
        if share.bulk:
            share.bulk.held = keys
    return held


def _check_weights(also: Sequence[Data], weights: Sequence[float]) -> None:
    if isinstance(also, str) or not isinstance(also, Sequence):
        raise SeqloomError(f"`also` takes a list of corpora. Write also=[{also!r:.40}].")
    if weights and len(weights) != len(also):
        raise SeqloomError(f"Got {len(weights)} --weight for {len(also)} --also. Give one for each, or none.")
    if wrong := [weight for weight in weights if not 0 < weight <= 1e6]:
        raise SeqloomError(f"--weight must be above 0 and at most a million, not {wrong[0]}.")


def gather(
    data: Data,
    dev: Data | None,
    reading: Reading,
    display: Display,
    also: Sequence[Data] = (),
    weights: Sequence[float] = (),
) -> Material:
    """Read the data and any corpora to train on `also`, and read or split off the dev set."""
    _check_weights(also, weights)
    began, main = time.monotonic(), _share(data, reading)
    alike = replace(reading, sources=(), target=None, like=main.corpus.columns)
    shares = [main, *map(_share, also, [alike] * len(also), weights or [1] * len(also))]
    given: Corpus | None = None if dev is None else read_corpus(dev, alike)
    notes, doubts = [], []
    for corpus in [share.corpus for share in shares] + ([given] if given else []):
        check_shape(corpus, len(main.train[0].source), main.corpus.kinds)
        notes += corpus.notes
        doubts += [*corpus.warnings, *about_corpus(corpus, not any(s.bulk and s.corpus is corpus for s in shares))]
    held = given.examples if given else _hold_out(shares, doubts)
    train, name = [example for share in shares for example in share.train], (given or main.corpus).name
    if given and not any(share.bulk for share in shares):
        doubts += unseen_symbols(train, held, main.corpus.kinds, name)
    if given and (shared := overlap(train, held)):
        doubts.append(
            f"{given.name}: {len(shared):,} dev sources overlap with the training data ({list_lines(shared)}), "
            "so dev scores may flatter the model."
        )
    first, shares = main.train[0], [share for share in shares if share.train]
    for share in shares:
        share.train = one_target_each(share.train)
    origin = "for dev" if given else "split off for dev"
    origin = origin if held else "for dev: too few sources to hold any out, so dev scores are training scores"
    notes.append(f"Examples: {main.count} for training, {len(held):,} {origin}.")
    notes += [f"Also {share.count} of {share.corpus.name}, with weight {share.weight:g}." for share in shares[1:]]
    source = f"{' | '.join(first.source)!r:.80} -> " if first.source else ""
    for note in [*notes, f"First example (line {first.line}): {source}{first.targets[0]!r:.80}"]:
        display.note(note)
    for doubt in doubts:
        display.note(doubt, "yellow")
    seconds = time.monotonic() - began if any(share.bulk for share in shares) else 0
    return Material(shares, held or main.train, name, bool(held), seconds, notes, doubts)
