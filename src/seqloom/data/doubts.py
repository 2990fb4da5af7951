"""What looks wrong in data that could be read."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from seqloom.codecs.choice import symbol_finder
from seqloom.data.corpus import Corpus, Example, list_lines

FARTHEST_SLIP = 5  # lines
DRIFT = 0.25  # what a line must gain from a slip to count for it, in deviations


def slip(rows: Sequence[Example]) -> tuple[int, int, int] | None:
    """The first and last line of a stretch whose sources fit the targets a few lines away, and how many lines.

    A long source tends to have a long target. The evidence is summed over the stretch, as in Page's (1954) test,
    and its bar lets chance through about once in a thousand files.
    """
    lengths = [[sum(map(len, row.source)) for row in rows], [len(row.targets[0]) if row.targets else 0 for row in rows]]
    sources, targets = np.log1p(lengths) - np.median(np.log1p(lengths), 1, keepdims=True)
    own, best, found = np.abs(sources - targets), 2 * np.log(10_000 * len(rows)), None
    for shift in (n for size in range(1, FARTHEST_SLIP + 1) for n in (size, -size)):
        gains = own - np.abs(sources - np.roll(targets, -shift))
        sums = np.append(0, (np.clip(gains / (gains.std() + 1e-9), -2, 2) - DRIFT).cumsum())
        end = int((sums - np.minimum.accumulate(sums)).argmax())
        start = int(sums[: end + 1].argmin())
        if sums[end] - sums[start] > best and not _is_dialogue(rows[start:end], shift):
            best, found = sums[end] - sums[start], (rows[start].line, rows[end - 1].line, shift)
    return found


def _is_dialogue(rows: Sequence[Example], shift: int) -> bool:
    """There each target is the next source."""
    return shift == -1 and sum(a.targets == b.source for a, b in pairwise(rows)) > len(rows) / 4


def _repeated(examples: Sequence[Example]) -> list[int]:
    first: dict[object, int] = {}
    return [e.line for e in examples if first.setdefault(e[:2], e.line) != e.line]


def about_corpus(corpus: Corpus, whole: bool = True) -> Iterator[str]:
    """Unless it is `whole`, it is a sample, in which lines have no neighbours."""
    examples, name = corpus.examples, corpus.name
    if corpus.shape == "pairs" and (lines := _repeated(examples)):
        yield f"{name}: {len(lines):,} example(s) repeat an earlier one, and count again ({list_lines(lines)})."
    if corpus.kinds == ("text", "text") and corpus.shape == "pairs" and whole and (found := slip(corpus.rows)):
        start, end, shift = found
        yield (
            f"{name}: from about line {start:,} to {end:,}, the sources fit the targets {abs(shift)} line(s) further "
            f"{'down' if shift > 0 else 'up'} far better than their own. The sides seem to have slipped."
        )


def unseen_symbols(train: Sequence[Example], dev: Sequence[Example], kinds: Sequence[str], name: str) -> Iterator[str]:
    for side, kind in zip(("source", "targets"), kinds, strict=True):
        if kind == "text" and dev:
            known, held = ([text for example in each for text in getattr(example, side)] for each in (train, dev))
            symbols = symbol_finder(known)
            if strange := symbols(held) - symbols(known):
                lines = list_lines([example.line for example in dev if symbols(getattr(example, side)) & strange])
                shown = ", ".join(map(repr, sorted(strange)[:20]))
                yield f"{name}, {lines}: no training {side.rstrip('s')} has {shown}, which dev has."
