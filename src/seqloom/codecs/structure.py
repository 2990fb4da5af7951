"""What a model takes its texts to be made of, beyond tokens."""

import re
from typing import Literal, NamedTuple

SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=\S)|(?<=[。！？])")


class Structure(NamedTuple):
    parts: Literal["", "words", "sentences", "turns"] = ""  # of the first source column
    latest: int = 0  # if above 0, only this many parts are read
    labelled: bool = False  # whether a target is a label, or one for each part

    def cut(self, text: str) -> list[str]:
        """At least one part. Sentences are lines; or in a text of one line, they end at a full stop."""
        if not self.parts:
            return [text]
        if self.parts == "words":
            parts = re.split("[ \t\n]", text)
        else:
            parts = text.split("\n") if "\n" in text or self.parts == "turns" else SENTENCE_END.split(text)
        return [stripped for part in parts if (stripped := part.strip(" \t\r"))][-self.latest :] or [""]


FLAT = Structure()
