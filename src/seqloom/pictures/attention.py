"""Attention weights as heat maps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqloom.pictures.canvas import canvas, label, render

MOST_LABELS = 120  # along one side; beyond that, only every so many tokens are named


def _heat_map(axes: Any, weights: np.ndarray, sources: Sequence[str], outputs: Sequence[str], size: float) -> Any:
    image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    upright = all(len(label(token)) <= 2 for token in sources[:-1])
    for axis, tokens in ((axes.xaxis, sources), (axes.yaxis, outputs)):
        places = range(0, len(tokens), len(tokens) // MOST_LABELS + 1)
        axis.set_ticks(places, [label(tokens[place], 24) for place in places], fontsize=size)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color="#cbd2d9")
    for tick in axes.get_xticklabels():
        tick.set_rotation(0 if upright and len(tick.get_text()) <= 2 else 90)
    return image


def _inches(weights: np.ndarray, cell: float) -> np.ndarray:
    return np.array(weights.shape[::-1]) * cell * min(1, MOST_LABELS / max(weights.shape))


def draw_attention(weights: np.ndarray, sources: Sequence[str], outputs: Sequence[str], kind: str) -> bytes:
    width, height = _inches(weights, 0.3)
    with canvas(width, height, [*sources, *outputs]) as figure:
        image = _heat_map(figure.add_axes((0, 0, 1, 1)), weights, sources, outputs, 10)
        figure.colorbar(image, figure.add_axes((1 + 0.15 / width, 0, 0.12 / width, 1)), label="attention")
        return render(figure, kind)


def draw_heads(layers: Sequence[np.ndarray], sources: Sequence[str], outputs: Sequence[str], kind: str) -> bytes:
    """A row for each layer, and a map for each of its heads."""
    columns, (width, height) = max(map(len, layers)), _inches(layers[0][0], 0.17)
    with canvas(columns * (width + 0.25), len(layers) * (height + 0.45), [*sources, *outputs]) as figure:
        grid = figure.add_gridspec(len(layers), columns, left=0, right=1, top=1, bottom=0)
        grid.update(wspace=0.25 / width, hspace=0.45 / height)
        for row, layer in enumerate(layers):
            for column, weights in enumerate(layer):
                axes = figure.add_subplot(grid[row, column])
                _heat_map(axes, weights, [] if row else sources, [] if column else outputs, 8)
                axes.set_xlabel(f"layer {row + 1}, head {column + 1}")
        return render(figure, kind)
