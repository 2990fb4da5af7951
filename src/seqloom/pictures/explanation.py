"""What `explain` found, and the files that show it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqloom.errors import SeqloomError
from seqloom.pictures import canvas
from seqloom.pictures.attention import draw_attention, draw_heads
from seqloom.pictures.page import attention_table, page
from seqloom.pictures.scenes import Scene
from seqloom.pictures.tree import Node, draw_tree

__all__ = ["Explanation", "Node"]


@dataclass(frozen=True)
class Explanation:
    input: str
    output: str
    source_tokens: list[str]  # S
    output_tokens: list[str]  # T; for a `nat` model, each slot's best
    weights: list[np.ndarray]  # [heads, T, S] for each layer that attends; a pointer's comes last
    tree: list[Node]  # every prefix that the search kept
    scene: Scene | None = None  # the side that is not text, whose tokens are its rows' numbers

    @property
    def attention(self) -> np.ndarray:
        """[T, S]: the last layer's weights, its heads averaged."""
        if not self.weights:
            raise SeqloomError("This model has no attention. Add --tree to draw its search.")
        return self.weights[-1].mean(0)

    def save(self, path: str | os.PathLike[str], *, tree: bool = False, heads: bool = False) -> None:
        """Write a .png or .svg of the attention, of all its `heads`, or of the `tree`; or an .html page with all."""
        path = Path(path)
        kind = path.suffix.lower()[1:]
        if kind not in ("png", "svg", "html"):
            raise SeqloomError(f"Cannot tell what kind of file {path} is. End its name in .png, .svg or .html.")
        if tree and not self.tree:
            raise SeqloomError(
                "There is no tree, because nothing was searched: the model is `nat` or writes no text, "
                "or --target was given."
            )
        if tree and heads and kind != "html":
            raise SeqloomError("A picture shows --tree or --heads. For both, write an .html page.")
        canvas.write(path, self._page().encode() if kind == "html" else self._picture(kind, tree, heads))

    def _picture(self, kind: str, tree: bool = False, heads: bool = False) -> bytes:
        if tree:
            return draw_tree(self.tree, self.input, kind)
        tokens, attention = (self.source_tokens, self.output_tokens), self.attention
        if self.scene and not heads:
            return self.scene.draw(*((attention.T, tokens[0]) if self.scene.written else (attention, tokens[1])), kind)
        return draw_heads(self.weights, *tokens, kind) if heads else draw_attention(attention, *tokens, kind)

    def _page(self) -> str:
        sections: dict[str, str | bytes] = {}
        if self.weights and self.scene:
            sections["Attention"] = self._picture("svg")
        elif self.weights:
            sections["Attention"] = attention_table(self.attention, self.source_tokens, self.output_tokens)
        if sum(map(len, self.weights)) > 1:
            sections["Each head"] = self._picture("svg", heads=True)
        if self.tree:
            sections["Search"] = self._picture("svg", tree=True)
        return page({"Input": self.input, "Output": self.output}, sections)
