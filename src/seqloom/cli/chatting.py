"""`seqloom chat`."""

import sys
from typing import Any

from seqloom.api.model import Model
from seqloom.cli import printing
from seqloom.cli.streams import line_writer, one_line
from seqloom.data.lines import stream_lines
from seqloom.errors import SeqloomError, printable


def converse(model: Model, options: dict[str, Any]) -> None:
    """A model of turns gets the whole conversation, and any other just the last line."""
    if model.codec.kinds != ("text", "text") or model.codec.source_count > 1:
        raise SeqloomError("chat needs a model from one text to text, such as hred. Use predict.")
    decoding, warnings = model.decoding(**options), printing.Warnings("standard input")
    turns: list[str] = []

    def prompt() -> None:
        print("> " * sys.stdin.isatty(), end="", file=sys.stderr, flush=True)

    prompt()
    with line_writer() as write:
        for line in stream_lines(sys.stdin.buffer, "standard input"):
            turns = [*turns, line][-(model.codec.structure.latest or 1) :] if line.strip() else []
            (reply,) = model.answer([turns or ""], decoding, warnings.line)
            while reply.error and len(turns) > 1:  # too long: the oldest turn goes
                (reply,) = model.answer([turns := turns[1:]], decoding, warnings.line)
            warnings.check([reply])
            turns = [*turns, reply.output] if reply.output else []
            write([printable(one_line(reply.output))])
            prompt()
