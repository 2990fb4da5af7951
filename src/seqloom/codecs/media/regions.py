"""Boxes that are likely to hold a thing, without a detector."""

import numpy as np

from seqloom.errors import require

BINS = 12  # of each colour's histogram
SMALLEST = 0.015  # of a box, as a share of the picture
OVERLAP = 0.7  # a box that shares more than this with a kept one (intersection over union) is dropped


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]).clip(0) * (boxes[..., 3] - boxes[..., 1]).clip(0)


def _union(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([np.minimum(box[..., :2], boxes[..., :2]), np.maximum(box[..., 2:], boxes[..., 2:])], -1)


def selective_search(pixels: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` boxes [left, top, right, bottom] from 0 to 1, for RGB `pixels` (Uijlings et al. 2013).

    Cut the picture into segments (Felzenszwalb and Huttenlocher 2004), then join the two most alike neighbours
    again and again. They are alike if their colours are, if they are small, and if they fill their common box.
    The paper also compares texture and pools several colour spaces. Boxes from late joins come first.
    """
    labels = require("skimage.segmentation", "Selective search", "scikit-image").felzenszwalb(pixels, 120, 0.6, 16)
    total, flat, (ys, xs) = labels.max() + 1, labels.ravel(), np.indices(labels.shape).reshape(2, -1)
    sizes, colours = np.bincount(flat) / flat.size, np.zeros((total, 3, BINS))
    np.add.at(
        colours, (flat[:, None], np.arange(3), pixels.reshape(-1, 3).astype(int) * BINS // 256), 1 / 3 / flat.size
    )
    colours, corners = colours.reshape(total, -1), np.full((total, 4), np.inf)
    np.minimum.at(corners, flat, np.stack([xs, ys, -xs - 1, -ys - 1], 1))
    boxes = np.abs(corners) / np.tile(labels.shape[::-1], 2)
    touching = np.zeros((total, total), bool)
    touching[labels[1:], labels[:-1]] = touching[labels[:, 1:], labels[:, :-1]] = True
    touching = (touching | touching.T) & ~np.eye(total, dtype=bool)

    def likeness(i: int) -> np.ndarray:
        shared = np.minimum(colours[i] / sizes[i], colours / sizes[:, None]).sum(1)
        small, filling = 1 - sizes[i] - sizes, 1 - (_area(_union(boxes[i], boxes)) - sizes[i] - sizes)
        return np.where(touching[i], shared + small + filling, -np.inf)

    table, found = np.stack([likeness(i) for i in range(total)]), list(boxes[np.argsort(sizes, kind="stable")])
    for _ in range(total - 1):
        i, j = divmod(int(table.argmax()), total)
        sizes[i], colours[i], boxes[i] = sizes[i] + sizes[j], colours[i] + colours[j], _union(boxes[i], boxes[j])
        touching[i] = touching[:, i] = touching[i] | touching[j]
        touching[i, i] = touching[j] = touching[:, j] = False
        table[j] = table[:, j] = -np.inf
        table[i] = table[:, i] = likeness(i)
        found.append(boxes[i].copy())
    return _distinct(np.array(found[::-1]), count)


def _distinct(boxes: np.ndarray, count: int) -> np.ndarray:
    areas = _area(boxes)
    common = _area(
        np.concatenate([np.maximum(boxes[:, None, :2], boxes[:, :2]), np.minimum(boxes[:, None, 2:], boxes[:, 2:])], 2)
    )
    alike, free = common > OVERLAP * (areas[:, None] + areas - common), areas >= SMALLEST
    kept: list[int] = []
    while free.any() and len(kept) < count:
        kept.append(int(free.argmax()))
        free &= ~alike[kept[-1]]
    return boxes[kept]
