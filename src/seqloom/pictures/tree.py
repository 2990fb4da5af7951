"""The prefixes that a search explored, as a tree."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from seqloom.errors import SeqloomError
from seqloom.pictures.canvas import ACCENT, FAINT, INK, canvas, label, render

MOST_NODES = 1500


class Node(NamedTuple):
    prefix: tuple[int, ...]  # token ids. The parent's is this without its last
    token: str
    score: float  # the prefix's log-probability
    chosen: bool  # whether it leads to the output


def _places(nodes: Sequence[Node]) -> dict[tuple[int, ...], tuple[int, float]]:
    """Each prefix's column and row. A column is in its parents' order, so that no edges cross."""
    columns: dict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        columns[len(node.prefix)].append(node)
    places: dict[tuple[int, ...], tuple[int, float]] = {(): (0, 0)}
    for depth in sorted(columns):
        ordered = sorted(columns[depth], key=lambda node: (places[node.prefix[:-1]][1], -node.score))
        places |= {node.prefix: (depth, row - (len(ordered) - 1) / 2) for row, node in enumerate(ordered)}
    return places


def draw_tree(nodes: Sequence[Node], title: str, kind: str) -> bytes:
    if len(nodes) > MOST_NODES:
        raise SeqloomError(f"The search kept {len(nodes):,} prefixes, and a tree shows {MOST_NODES:,}. Narrow --beam.")
    places, parents = _places(nodes), {node.prefix[:-1] for node in nodes}
    depth, reach = max(x for x, _ in places.values()), max(y for _, y in places.values()) + 0.5
    column = 0.35 + 0.075 * max(6, *(len(label(node.token, 16)) for node in nodes))
    with canvas(column * (depth + 1), 1.1 * reach, [title, *(node.token for node in nodes), "⟨⟩"]) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, depth + 0.5), ylim=(reach, -reach))
        axes.set_axis_off()
        axes.set_title(f"{label(title)}\nEach token, with the log-probability so far", loc="left", color=INK)
        for node in [Node((), "⟨start⟩", 0, True), *nodes]:
            colour = ACCENT if node.chosen else INK if node.prefix in parents else FAINT
            (x, y), (x0, y0) = places[node.prefix], places[node.prefix[:-1]]
            axes.plot(
                [x0, x0 + 0.3, x - 0.3, x] if x else [],
                [y0, y0, y, y] if x else [],
                color=colour,
                lw=0.7 + 1.3 * node.chosen,
            )
            box = {
                "boxstyle": "round,pad=0.25",
                "facecolor": "#e3edfb" if node.chosen else "white",
                "edgecolor": colour,
            }
            text = f"{label(node.token, 16)}\n{node.score:.2f}"
            axes.text(x, y, text, ha="center", va="center", bbox=box, color=INK if node.chosen else colour, size=8)
        return render(figure, kind)
