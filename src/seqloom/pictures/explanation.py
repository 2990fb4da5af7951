"""What `explain` found, and the files that show it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from seqloom.errors import SeqloomError
from seqloom.pictures import canvas
from seqloom.pictures.attention import draw_attention, draw_heads
from seqloom.pictures.insides import Inside
from seqloom.pictures.page import attention_table, page, svg_image, text_table
from seqloom.pictures.scenes import Photo, Scene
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
    inside: Inside | None = None  # a document's weights, a memory network's hops, or a Turing machine's heads
    self_attention: list[np.ndarray] = field(default_factory=list)  # [heads, S, S] for each layer of an encoder

    @property
    def attention(self) -> np.ndarray:
        """[T, S]: the last layer's weights, its heads averaged."""
        if not self.weights:
            raise SeqloomError("This model has no attention. Add --tree to draw its search.")
        return self.weights[-1].mean(0)

    def as_json(self) -> dict[str, Any]:
        """The tokens, and `attention` with a row for each output token if there is any. A picture adds its `boxes`."""
        sources, rows = self.source_tokens, self.attention if self.weights else np.zeros((0, 0))
        if self.inside and (overall := self.inside.overall()):
            sources, rows = overall[0], np.tile(overall[1], (len(self.output_tokens), 1))
        fields = {
            "source_tokens": sources,
            "output_tokens": self.output_tokens,
            "attention": rows.astype(float).round(3).tolist(),
        }
        return fields | ({"boxes": self.scene.boxes.tolist()} if isinstance(self.scene, Photo) else {})

    def _repr_html_(self) -> str:
        facts = text_table([], [("Input", self.input), ("Output", self.output)])
        if self.inside or not self.weights:
            return facts + (self.inside.html() if self.inside else "")
        return facts + svg_image(self._picture("svg"))

    def save(
        self, path: str | os.PathLike[str], *, tree: bool = False, heads: bool = False, encoder: bool = False
    ) -> None:
        """Write a .png or .svg of the attention, of all its `heads`, of the `encoder`'s, or of the `tree`; or an .html
        page with all.
        """
        path = Path(path)
        kind = path.suffix.lower()[1:]
        if kind not in ("png", "svg", "html"):
            raise SeqloomError(f"Cannot tell what kind of file {path} is. End its name in .png, .svg or .html.")
        if tree and not self.tree:
            raise SeqloomError(
                "There is no tree, because nothing was searched: the model is `nat` or writes no text, "
                "or --target was given."
            )
        if encoder and not self.self_attention:
            raise SeqloomError("--encoder draws self-attention, and this model has no Transformer encoder over text.")
        if tree + heads + encoder > 1 and kind != "html":
            raise SeqloomError("A picture shows --tree or --heads or --encoder. For several, write an .html page.")
        canvas.write(path, self._page().encode() if kind == "html" else self._picture(kind, tree, heads, encoder))

    def _picture(self, kind: str, tree: bool = False, heads: bool = False, encoder: bool = False) -> bytes:
        if tree:
            return draw_tree(self.tree, self.input, kind)
        if encoder:
            return draw_heads(self.self_attention, self.source_tokens, self.source_tokens, kind)
        if self.inside:
            return self.inside.draw(kind)
        tokens, attention = (self.source_tokens, self.output_tokens), self.attention
        if self.scene and not heads:
            return self.scene.draw(*((attention.T, tokens[0]) if self.scene.written else (attention, tokens[1])), kind)
        return draw_heads(self.weights, *tokens, kind) if heads else draw_attention(attention, *tokens, kind)

    def _page(self) -> str:
        sections: dict[str, str | bytes] = {}
        if self.inside:
            sections["Attention"] = self.inside.html()
        elif self.weights and self.scene:
            sections["Attention"] = self._picture("svg")
        elif self.weights:
            sections["Attention"] = attention_table(self.attention, self.source_tokens, self.output_tokens)
        if sum(map(len, self.weights)) > 1:
            sections["Each head"] = self._picture("svg", heads=True)
        if self.tree:
            sections["Search"] = self._picture("svg", tree=True)
        return page({"Input": self.input, "Output": self.output}, sections)
