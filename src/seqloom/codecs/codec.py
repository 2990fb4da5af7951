"""One model's columns: text to token ids and back, and the medium of a side that is not text."""

import unicodedata
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple, Self

from seqloom.codecs.media import choice
from seqloom.codecs.media.medium import Medium
from seqloom.codecs.structure import FLAT, Structure
from seqloom.codecs.tokenizers import JAMO, Characters, Subwords, Symbols, Tokenizer, plain_tokenizers
from seqloom.codecs.vocabulary import END, FIRST_PIECE, SEPARATOR, UNKNOWN, Vocabulary

Source = tuple[str, ...]  # one text for each source column
Form = Literal["NFC", "NFD"]
CHUNK = 2000  # texts that are cut at once: a whole corpus of pieces would take a lot of memory


class Encoded(NamedTuple):
    ids: list[int]  # ends with END
    unknown: tuple[str, ...]  # the characters or symbols that training never saw
    extra: tuple[str, ...] = ()  # in a source, their pieces, which are numbered on from the vocabulary's last id


def _split(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[list[str]]:
    for start in range(0, len(texts), CHUNK):
        yield from tokenizer.split(texts[start : start + CHUNK])


def _inventory(tokenizer: Tokenizer, texts: Sequence[str]) -> list[str]:
    """The pieces that these texts use, and the letters that other such texts could be spelled from."""
    counts = Counter(chain.from_iterable(_split(tokenizer, texts)))
    pieces = {piece for piece, count in counts.items() if count >= tokenizer.rarest}
    if tokenizer.spellable:
        pieces.update(*counts)
        if not pieces.isdisjoint(JAMO):
            pieces.update(JAMO)
    return sorted(pieces)


def _look_up(
    tokenizer: Tokenizer, pieces: list[str], ids: Mapping[str, int], missing: Callable[[str], int]
) -> tuple[list[int], tuple[str, ...]]:
    try:
        return [*map(ids.__getitem__, pieces), END], ()
    except KeyError:
        if tokenizer.spellable:
            pieces = [part for piece in pieces for part in ([piece] if piece in ids else piece)]
    unknown = (piece.removeprefix(tokenizer.separator) or piece for piece in pieces if piece not in ids)
    return [*(ids[piece] if piece in ids else missing(piece) for piece in pieces), END], tuple(dict.fromkeys(unknown))


class Codec:
    def __init__(
        self,
        tokenizers: Sequence[Tokenizer],
        vocabulary: Vocabulary,
        form: Form,
        reads: Medium | None = None,
        writes: Medium | None = None,
        structure: Structure = FLAT,
    ) -> None:
        """`tokenizers` has one for each column of text, the target's last. Outputs are in the Unicode `form`."""
        self.tokenizers, self.vocabulary, self.form = list(tokenizers), vocabulary, form
        self.reads, self.writes, self.structure = reads, writes, structure
        *self.sources, self.target = [*tokenizers, Characters()] if writes else tokenizers
        self.subwords = next((t for t in tokenizers if isinstance(t, Subwords)), None)

    @property
    def source_count(self) -> int:
        return 1 if self.reads else len(self.sources)

    @property
    def plain(self) -> bool:
        """Whether it has no media."""
        return not (self.reads or self.writes)

    @property
    def kinds(self) -> tuple[str, str]:
        """Of the source and the target."""
        source = self.reads.kind if self.reads else "text" if self.sources else "nothing"
        return source, self.writes.kind if self.writes else "text"

    @classmethod
    def fit(
        cls,
        tokenizers: Sequence[Tokenizer],
        columns: Sequence[Sequence[str]],
        base: Vocabulary | None = None,
        reads: Medium | None = None,
        writes: Medium | None = None,
        structure: Structure = FLAT,
    ) -> Self:
        """The codec for these columns of text, the target last. It keeps every piece of `base`."""
        base, targets = base or Vocabulary([], []), () if writes else columns[-1]
        inputs = [*map(_inventory, tokenizers, columns)]
        outputs = [] if writes else inputs.pop()
        inputs += [tokenizer.inventory() for tokenizer in set(tokenizers) if isinstance(tokenizer, Subwords)]
        inputs = [] if reads else inputs
        vocabulary = Vocabulary(base.outputs + outputs, [piece for part in (base.inputs, *inputs) for piece in part])
        composed = sum(unicodedata.is_normalized("NFC", text) for text in targets)
        decomposed = sum(unicodedata.is_normalized("NFD", text) for text in targets)
        return cls(tokenizers, vocabulary, "NFD" if decomposed > composed else "NFC", reads, writes, structure)

    def encode_sources(self, sources: Sequence[Source]) -> Iterator[Encoded]:
        """Columns and their parts follow one another with SEPARATOR between them. With none, a source is END alone."""
        extra: dict[str, int] = {}

        def number(piece: str) -> int:
            return extra.setdefault(piece, self.vocabulary.size + len(extra))

        if len(self.sources) == 1 and not self.structure.parts:
            for cut in _split(self.sources[0], [source[0] for source in sources]):
                extra.clear()
                yield Encoded(*_look_up(self.sources[0], cut, self.vocabulary.ids, number), tuple(extra))
            return
        for start in range(0, len(sources), CHUNK):
            rows = [
                [(i, part) for i, text in enumerate(source) for part in ([text] if i else self.structure.cut(text))]
                for source in sources[start : start + CHUNK]
            ]
            pieces: dict[tuple[int, str], list[str]] = {}
            for column, tokenizer in enumerate(self.sources):  # parts repeat: words, and a dialogue's turns
                keys = list(dict.fromkeys(key for row in rows for key in row if key[0] == column))
                pieces.update(zip(keys, tokenizer.split([text for _, text in keys]), strict=True))
            for row in rows:
                ids: list[int] = []
                unknown: tuple[str, ...] = ()
                extra.clear()
                for key in row:
                    part, unseen = _look_up(self.sources[key[0]], pieces[key], self.vocabulary.ids, number)
                    ids[-1:], unknown = [SEPARATOR, *part] if ids else part, unknown + unseen
                yield Encoded(ids or [END], unknown and tuple(dict.fromkeys(unknown)), tuple(extra))

    def encode_targets(
        self, targets: Sequence[str], copied_from: Sequence[Encoded | None] | None = None
    ) -> Iterator[Encoded]:
        """A piece that no training target had is UNKNOWN, unless the source that it may be `copied_from` has it."""
        for index, pieces in enumerate(_split(self.target, targets)):
            ids: Mapping[str, int] = self.vocabulary.output_ids
            if copied_from and (source := copied_from[index]):
                own = [token for token in source.ids if token >= self.vocabulary.output_size]
                ids = ChainMap(self.vocabulary.output_ids, dict(zip(self.spell(own, source), own, strict=True)))
            yield Encoded(*_look_up(self.target, pieces, ids, lambda _: UNKNOWN))

    def labels(self, text: str) -> list[str]:
        return [unicodedata.normalize(self.form, self.target.join([piece])) for piece in self.target.split([text])[0]]

    def spell(self, ids: Sequence[int], source: Encoded | None = None) -> list[str]:
        """The pieces with these ids, which may include the `source`'s unseen ones."""
        pieces, size, extra = self.vocabulary.pieces, self.vocabulary.size, source.extra if source else ()
        return [pieces[index - FIRST_PIECE] if index < size else extra[index - size] for index in ids]

    def decode(self, ids: Sequence[int], source: Encoded | None = None) -> str:
        return unicodedata.normalize(self.form, self.target.join(self.spell(ids, source)))

    def describe(self) -> dict[str, Any]:
        """All of the codec but the SentencePiece model, as JSON values."""
        return {
            "tokenizers": [tokenizer.describe() for tokenizer in self.tokenizers],
            "form": self.form,
            "outputs": self.vocabulary.outputs,
            "inputs": self.vocabulary.inputs,
            **{side: medium.describe() for side, medium in (("reads", self.reads), ("writes", self.writes)) if medium},
            **({} if self.structure == FLAT else {"structure": self.structure._asdict()}),
        }

    @classmethod
    def restore(cls, description: dict[str, Any], subwords: bytes | None) -> Self:
        shared = plain_tokenizers()
        if subwords is not None:
            shared["subwords"] = Subwords(subwords)
        tokenizers = [
            Symbols(entry["separator"]) if entry["kind"] == "symbols" else shared[entry["kind"]]
            for entry in description["tokenizers"]
        ]
        reads, writes = (choice.restore(description.get(side)) for side in ("reads", "writes"))
        vocabulary = Vocabulary(description["outputs"], description["inputs"])
        return cls(
            tokenizers, vocabulary, description["form"], reads, writes, Structure(**description.get("structure", {}))
        )
