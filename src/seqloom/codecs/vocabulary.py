"""The numbering of a model's tokens."""

from collections.abc import Iterable

# Control symbols have ids but no spelling, so no text can be mistaken for one. From END on, ids may be written.
PAD, UNKNOWN, START, SEPARATOR, END = range(5)
FIRST_PIECE = END + 1
FRAME = SEPARATOR  # the id of a row that is numbers and no token: a region, a frame or a step of a pen


class Vocabulary:
    """One numbering for sources and targets. The pieces that targets use come first."""

    def __init__(self, outputs: Iterable[str], inputs: Iterable[str]) -> None:
        self.outputs = list(dict.fromkeys(outputs))
        self.pieces = list(dict.fromkeys([*self.outputs, *inputs]))
        self.ids = {piece: index for index, piece in enumerate(self.pieces, FIRST_PIECE)}
        self.output_ids = {piece: self.ids[piece] for piece in self.outputs}

    @property
    def inputs(self) -> list[str]:
        """The pieces that only sources use."""
        return self.pieces[len(self.outputs) :]

    @property
    def size(self) -> int:
        return FIRST_PIECE + len(self.pieces)

    @property
    def output_size(self) -> int:
        return FIRST_PIECE + len(self.outputs)
