"""From a user's sources, targets and prefixes to the rows that a network takes, or the reason why not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqloom.codecs.codec import Codec, Encoded, Source
from seqloom.codecs.media.items import Item, Unreadable, as_item
from seqloom.codecs.media.medium import Medium
from seqloom.codecs.media.pixels import Pixels
from seqloom.codecs.vocabulary import END, FIRST_PIECE
from seqloom.data import extraction
from seqloom.data.batches import Sequences
from seqloom.data.limits import Limits
from seqloom.errors import SeqloomError
from seqloom.kernels.threads import Threads

LONGEST_TOKEN = 64  # characters: text longer than this for each allowed token is refused without being cut up
UNSPELLED = Encoded([END], ())


class Side(NamedTuple):
    """The sources or the targets of some examples."""

    sequences: Sequences
    encoded: list[Encoded | None]  # None for one that is blank or refused
    faults: dict[int, str]  # why each was refused


@dataclass(frozen=True)
class Intake:
    codec: Codec
    limits: Limits
    copies: bool

    def sources(self, sources: Sequence[Source], workers: Threads, keep: bool = False) -> Side:
        """With `keep`, the rows of media go through the cache."""
        if self.codec.reads:
            return self._media(self.codec.reads, [source[0] for source in sources], False, workers, keep)
        clipped = [tuple(map(self._clip, source)) for source in sources]
        return self._text(self.codec.encode_sources(clipped), [max(s, key=len, default=" ") for s in sources], "input")

    def targets(
        self, targets: Sequence[str], sources: Sequence[Encoded | None], workers: Threads, keep: bool = False
    ) -> Side:
        if self.codec.writes:
            return self._media(self.codec.writes, targets, True, workers, keep)
        return self._written(targets, sources, "output")

    def _written(self, texts: Sequence[str], sources: Sequence[Encoded | None], what: str) -> Side:
        clipped = [self._clip(text) for text in texts]
        return self._text(self.codec.encode_targets(clipped, sources if self.copies else None), texts, what)

    def _clip(self, text: str) -> str:
        return text if len(text) <= LONGEST_TOKEN * self.limits.longest else ""

    def _text(self, encoded: Iterable[Encoded], texts: Sequence[str], what: str) -> Side:
        kept, faults = [], {}
        for number, (each, text) in enumerate(zip(encoded, texts, strict=True)):
            if len(each.ids) > self.limits.longest or self._clip(text) != text:
                faults[number] = self.limits.refusal(what)
            kept.append(each if text and number not in faults else None)
        return Side(Sequences.of((each or UNSPELLED).ids for each in kept), kept, faults)

    def _media(self, medium: Medium, cells: Sequence[str], written: bool, workers: Threads, keep: bool) -> Side:
        extract = extraction.cached if keep else extraction.in_memory
        found = extract(medium, [as_item(cell) for cell in cells], self.limits.longest - written, workers)
        faults = {number: fault for number, fault in found.faults.items() if cells[number]}
        encoded = [None if number in found.faults else UNSPELLED for number in range(len(cells))]
        return Side(found.sequences(medium, written), encoded, faults)

    def prefixes(
        self, prefix: str | Sequence[str] | None, sources: Sequence[Encoded | None], strict: bool = True
    ) -> tuple[Sequences | None, dict[int, str]]:
        """The tokens that each output must start with, and why some cannot. If `strict`, any fault is an error."""
        if not prefix:
            return None, {}
        texts = [prefix] * len(sources) if isinstance(prefix, str) else prefix
        if len(texts) != len(sources):
            raise SeqloomError(f"Got {len(texts)} prefixes for {len(sources)} inputs. Give one for all, or one each.")
        if isinstance(self.codec.writes, Pixels):
            found = [_beginning(self.codec.writes, as_item(text)) if text else [] for text in texts]
        else:
            texts = [text.strip(" ") if source else "" for text, source in zip(texts, sources, strict=True)]
            side = self._written(texts, sources, "prefix")
            found = [_opening(texts[n], each, side.faults.get(n)) for n, each in enumerate(side.encoded)]
        faults = {number: each for number, each in enumerate(found) if isinstance(each, str)}
        if strict and faults:
            raise SeqloomError(f"--prefix {faults[min(faults)]}.")
        return Sequences.of([] if isinstance(each, str) else each for each in found), faults


def _opening(text: str, encoded: Encoded | None, fault: str | None) -> list[int] | str:
    if encoded and encoded.unknown:
        fault = f"this model cannot write {', '.join(map(repr, encoded.unknown))}, which no training target had"
    return f"{text!r:.40}: {fault}" if fault else encoded.ids[:-1] if encoded else []


def _beginning(pixels: Pixels, item: Item) -> list[int] | str:
    try:
        return (pixels.beginning(item.read())[:, 0].astype(np.int64) + FIRST_PIECE).tolist()
    except Unreadable as fault:
        return f"{item.label}, the picture to complete, {fault}"
