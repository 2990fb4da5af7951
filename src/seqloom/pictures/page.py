"""An HTML page that needs no other file and runs no script."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np

from seqloom.errors import printable
from seqloom.pictures.canvas import label

HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>seqloom</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; margin: 2rem }
dt { color: #616e7c; font-size: 13px } dd { margin: 0 0 .6rem; font-size: 18px; white-space: pre-wrap }
section { overflow-x: auto } table { border-collapse: collapse } th { font-weight: normal; white-space: nowrap }
thead th { vertical-align: bottom } thead span { writing-mode: vertical-rl; padding-bottom: .4em }
tbody th { text-align: right; padding-right: .6em } tr:hover th[scope=row] { font-weight: bold }
td { min-width: 26px; height: 26px; border: 1px solid #eef1f4 } td:hover { outline: 2px solid #1f2933 }
h1 { font-size: 22px } h2 { font-size: 17px; margin-top: 2rem }
</style>
"""


class Markup(str):
    """HTML, where text is expected."""


def svg_image(svg: bytes, name: str = "") -> str:
    return f'<img alt="{name}" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'


def attention_table(weights: np.ndarray, sources: Sequence[str], outputs: Sequence[str]) -> str:
    """A heat map whose labels stay text. Pointing at a cell shows its weight."""
    across = [escape(label(token)) for token in sources]
    rows = ["<table><thead><tr><th></th>" + "".join(f"<th><span>{name}</span></th>" for name in across) + "<tbody>"]
    for token, row in zip(outputs, weights.tolist(), strict=True):
        name = escape(label(token))
        cells = (
            f'<td style="background:rgb(29 95 191/{weight:.2f})" title="{name} ← {source}: {weight:.2f}">'
            if weight >= 0.005
            else "<td>"
            for source, weight in zip(across, row, strict=True)
        )
        rows.append(f'<tr><th scope="row">{name}</th>{"".join(cells)}')
    return "\n".join([*rows, "</table>"])


def text_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells are shown as text, unless they are `Markup`. Its style is its own, so that a notebook can show it too."""
    style = "text-align:left;vertical-align:top;padding:3px 14px 3px 0;border:0;border-bottom:1px solid #8884;outline:0"

    def cell(value: object) -> str:
        shown = value if isinstance(value, Markup) else escape("" if value is None else printable(str(value)))
        return f'<td dir="auto" class="tex2jax_ignore mathjax_ignore" style="{style};white-space:pre-wrap">{shown}</td>'

    names = "".join(f'<th style="{style};font-weight:600">{escape(name)}</th>' for name in head)
    body = "\n".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f'<table style="border-collapse:collapse"><tr>{names}</tr>{body}</table>'


def page(facts: Mapping[str, str], sections: Mapping[str, str | bytes]) -> str:
    """`facts` are plain text. A section is HTML, or as bytes an SVG picture."""
    parts = [HEAD, "<dl>", *(f'<dt>{name}<dd dir="auto">{escape(text)}' for name, text in facts.items()), "</dl>"]
    for name, body in sections.items():
        if isinstance(body, bytes):
            body = svg_image(body, name)
        parts.append(f"<h2>{name}</h2><section>{body}</section>")
    return "\n".join([*parts, "</html>\n"])
