"""The ways to cut text into pieces. Pieces are plain text, and joining them gives the text back."""

import io
import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import sentencepiece

WORD = re.compile(r" ?(?:\w+(?:['’-]\w+)*|\S)|\s")
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces between words
LETTER = re.compile(f"[^\\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff]")  # of the others, marks included
HANGUL = re.compile("[\uac00-\ud7a3]+")
# Every letter that a modern Korean syllable can be built from.
JAMO = [chr(code) for code in (*range(0x1100, 0x1113), *range(0x1161, 0x1176), *range(0x11A8, 0x11C3))]
MOST_KNOWN, LONGEST_KNOWN = 100_000, 40  # words whose subwords are remembered, and their characters


def normalise(text: str) -> str:
    """Composed accents, but Korean syllables spelled out in their letters. No other character changes."""
    if text.isascii():
        return text
    return HANGUL.sub(lambda match: unicodedata.normalize("NFD", match[0]), unicodedata.normalize("NFC", text))


class Tokenizer:
    kind: str
    separator = ""  # starts the first piece, so that a word is the same piece wherever it stands
    spellable = True  # whether a piece that is not in the vocabulary can be given as its characters
    rarest = 1  # times that a piece must occur to join the vocabulary

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        raise NotImplementedError

    def join(self, pieces: Sequence[str]) -> str:
        return "".join(pieces).removeprefix(self.separator)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "separator": self.separator}


class Characters(Tokenizer):
    kind = "characters"

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        return [list(normalise(text)) for text in texts]


class Words(Tokenizer):
    """Words and single marks. A word that training saw only once is spelled, which teaches spelling new ones."""

    kind, separator, rarest = "words", " ", 2

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        return [WORD.findall(" " + normalise(text)) for text in texts]


class Labels(Tokenizer):
    """The whole text is one piece."""

    kind, spellable = "labels", False

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        return [[normalise(text)] for text in texts]


class Symbols(Tokenizer):
    """Units that the text itself separates, such as phonemes or tags."""

    kind, spellable = "symbols", False

    def __init__(self, separator: str = " ") -> None:
        self.separator = separator

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        mark = self.separator
        return [[mark + symbol for symbol in normalise(text).split(mark)] for text in texts]


class Subwords(Tokenizer):
    """Byte-pair encoding (Sennrich et al. 2016) by SentencePiece, with its own normalisation turned off."""

    kind, separator = "subwords", " "

    def __init__(self, model: bytes) -> None:
        self.model = model
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._known: dict[str, list[str]] = {}

    @classmethod
    def train(cls, texts: Sequence[str], size: int) -> "Subwords":
        """At most `size` pieces, unless the alphabet alone needs more."""
        texts = [normalise(text) for text in texts]
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            # It skips a line that has U+2585, and fails if none is left.
            sentence_iterator=(text[:4000].replace("\u2585", " ") or " " for text in texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, len(set().union(*texts)) + 16),
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            split_digits=True,
            max_sentence_length=16000,  # in bytes: it would skip longer lines
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def inventory(self) -> list[str]:
        return [self.processor.id_to_piece(i).replace("▁", " ") for i in range(1, len(self.processor))]

    def _cut(self, word: str) -> list[str]:
        # SentencePiece writes a space as U+2581. Cutting the word itself at its boundaries keeps the two apart.
        spaced, lengths = " " + word, map(len, self.processor.encode(word, out_type=str))
        pieces = [spaced[a:b] for a, b in pairwise(accumulate(lengths, initial=0))] or [spaced]
        if len(word) <= LONGEST_KNOWN and len(self._known) < MOST_KNOWN:
            self._known[word] = pieces
        return pieces

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        """No piece reaches across a space, so a word is cut once and remembered."""
        known, cut = self._known.get, self._cut
        words = (normalise(text).split(" ") if text else () for text in texts)
        return [[piece for word in each for piece in known(word) or cut(word)] for each in words]


def plain_tokenizers() -> dict[str, Tokenizer]:
    """Those that have nothing to learn or choose, by kind."""
    return {tokenizer.kind: tokenizer for tokenizer in (Characters(), Words(), Labels())}
