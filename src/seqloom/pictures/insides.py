"""Pictures of a document's weights, a memory network's hops, and a Turing machine's heads."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import numpy as np

from seqloom.errors import printable
from seqloom.pictures.canvas import ACCENT, INK, canvas, label, render
from seqloom.pictures.page import svg_image

MOST_LINES = 150  # in a picture. A page has them all


class Inside:
    def draw(self, kind: str) -> bytes:
        raise NotImplementedError

    def html(self) -> str:
        return svg_image(self.draw("svg"))

    def overall(self) -> tuple[list[str], np.ndarray] | None:
        """The source's parts, and a weight for each."""
        return None


@dataclass(frozen=True)
class Document(Inside):
    """Words are shaded by their share in the document's vector. A bar shows each sentence's weight."""

    sentences: list[list[str]]
    word_weights: list[np.ndarray]  # within each sentence, if those have weights
    sentence_weights: np.ndarray | None

    def _shaded(self) -> Iterator[tuple[float, list[tuple[str, float]]]]:
        bars = np.zeros(len(self.sentences)) if self.sentence_weights is None else self.sentence_weights
        shares = [weights * (bar if bars.any() else 1) for weights, bar in zip(self.word_weights, bars, strict=True)]
        most = max(each.max(initial=1e-9) for each in shares)
        for bar, tokens, each in zip(bars / bars.max(initial=1e-9), self.sentences, shares, strict=True):
            yield bar, list(zip(tokens, (0.7 * each / most).tolist(), strict=True))

    def overall(self) -> tuple[list[str], np.ndarray]:
        words = [word for _, sentence in self._shaded() for word in sentence]
        shades = np.array([shade for _, shade in words])
        return [token for token, _ in words], shades / shades.sum().clip(1e-9)

    def html(self) -> str:
        def span(token: str, shade: float) -> str:
            return f'<span style="background:rgb(29 95 191/{shade:.2f})">{escape(printable(token))}</span>'

        style = "margin:2px 0;padding-left:8px;border-left:14px solid rgb(214 69 69/{:.2f})"
        return "".join(
            f'<p style="{style.format(bar)}">{"".join(span(*w) for w in words)}' for bar, words in self._shaded()
        )

    def draw(self, kind: str) -> bytes:
        lines: list[tuple[float, list[tuple[str, float]]]] = []
        for bar, words in self._shaded():
            length = 999
            for word in words:
                if length > 85 + 20 * (not word[0].startswith(" ")):
                    lines, length = [*lines, (bar, [])], 0
                lines[-1][1].append(word)
                length += len(word[0].encode())
        more = [(0.0, [(f"… and {len(lines) - MOST_LINES:,} more lines, which an .html page shows", 0.0)])]
        lines = lines[:MOST_LINES] + more * (len(lines) > MOST_LINES)
        with canvas(7, 0.2 * len(lines), [token for _, words in lines for token, _ in words]) as figure:
            axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(len(lines), 0))
            axes.set_axis_off()
            for row, (bar, words) in enumerate(lines):
                axes.barh(row + 0.5, 0.02, 1, color="#d64545", alpha=float(bar))
                last = axes.text(0.03, row + 0.5, " ", va="center")
                for token, shade in words:
                    box = {"fc": ACCENT, "alpha": shade, "lw": 0, "pad": 0}
                    text = printable(token).replace("\n", " ")
                    last = axes.annotate(
                        text, (1, 0), xycoords=last, va="bottom", color=INK, bbox=box, annotation_clip=False
                    )
            return render(figure, kind)


@dataclass(frozen=True)
class Hops(Inside):
    sentences: list[str]  # and last, the empty memory
    weights: np.ndarray  # [hops, sentences]

    def overall(self) -> tuple[list[str], np.ndarray]:
        return [f"{sentence} " for sentence in self.sentences], self.weights.mean(0)

    def draw(self, kind: str) -> bytes:
        rows = np.sort(np.argsort(-self.weights.max(0), kind="stable")[:MOST_LINES])
        names, hops = [f"{row + 1}  {label(self.sentences[row])}" for row in rows], len(self.weights)
        with canvas(0.6 * hops, 0.26 * len(rows), names) as figure:
            axes = figure.add_axes((0, 0, 1, 1))
            axes.imshow(self.weights.T[rows], cmap="Blues", vmin=0, vmax=1, aspect="auto")
            for (row, hop), weight in np.ndenumerate(self.weights.T[rows]):
                if weight >= 0.05:
                    axes.text(
                        hop, row, f"{weight:.2f}", ha="center", va="center", color="white" if weight > 0.5 else INK
                    )
            axes.set_xticks(range(hops), [f"hop {hop + 1}" for hop in range(hops)])
            axes.set_yticks(range(len(rows)), names)
            axes.tick_params(length=0, labeltop=True, labelbottom=False, labelright=True, labelleft=False)
            return render(figure, kind)


@dataclass(frozen=True)
class Tape(Inside):
    heads: np.ndarray  # [S + T, 2, slots]: the writing head, then the reading one
    sources: list[str]
    outputs: list[str]

    def draw(self, kind: str) -> bytes:
        tokens, slots = [*self.sources, *self.outputs], self.heads.shape[2]
        places = np.arange(slots) - slots // 2  # the tape is a ring, and the heads start at 0
        used = places[self.heads.max((0, 1))[places] > 0.1 * self.heads.max()]
        places, shown = np.arange(used.min() - 1, used.max() + 2), range(0, len(tokens), len(tokens) // 60 + 1)
        with canvas(min(9, 0.17 * len(tokens) + 1), 4.5, tokens) as figure:
            for head, (axes, name) in enumerate(zip(figure.subplots(2, sharex=True), ("written", "read"), strict=True)):
                extent = -0.5, len(tokens) - 0.5, places[0] - 0.5, places[-1] + 0.5
                axes.imshow(
                    self.heads[:, head, places % slots].T,
                    cmap="Blues",
                    vmin=0,
                    origin="lower",
                    aspect="auto",
                    extent=extent,
                )
                axes.axvline(len(self.sources) - 0.5, color=INK, lw=0.8)
                axes.set_ylabel(f"slot {name}")
                axes.set_xticks(shown, [label(tokens[step], 12) for step in shown], rotation=90, fontsize=8)
            return render(figure, kind)
