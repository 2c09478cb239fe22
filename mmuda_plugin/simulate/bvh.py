"""A bounding volume hierarchy over axis-aligned boxes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# Keeps rounding from losing a hit on a box of no thickness, such as a level triangle's.
_PADDING = 1e-6


class Bvh(NamedTuple):
    """A complete binary tree with L leaves: the children of node i are 2i + 1 and 2i + 2.

    Attributes:
        bounds: (2L - 1, 6) lower, then upper corner of each node. The last L are the leaves.
        starts: (L + 1,) leaf j holds the boxes ``order[starts[j]:starts[j + 1]]``.
        order: (P,) box indices.
    """

    bounds: np.ndarray
    starts: np.ndarray
    order: np.ndarray


def build_bvh(lower: np.ndarray, upper: np.ndarray, leaf_size: int = 2) -> Bvh:
    """Index P boxes, given as (P, 3) corners, with at most ``leaf_size`` (2 or more) to a leaf.

    Every node is halved along its widest axis. That lets one sort split a whole level, so the
    build needs no compiled code.
    """
    count = len(lower)
    centres = (lower + upper) / 2
    order = np.arange(count)
    starts = np.array([0, count])
    while np.diff(starts).max() > leaf_size:
        nodes = len(starts) - 1
        node = np.repeat(np.arange(nodes), np.diff(starts))
        points = centres[order]
        low = np.minimum.reduceat(points, starts[:-1])
        extent = np.maximum.reduceat(points, starts[:-1]) - low
        axis = extent.argmax(axis=1)[node]
        along = (points[np.arange(count), axis] - low[node, axis]) / (extent[node, axis] + 1.0)
        order = order[np.argsort(node + along, kind='stable')]
        starts = np.arange(2 * nodes + 1) * count // (2 * nodes)

    low = np.minimum.reduceat(lower[order], starts[:-1]) - _PADDING
    high = np.maximum.reduceat(upper[order], starts[:-1]) + _PADDING
    levels = [np.hstack([low, high])]
    while len(low) > 1:
        low, high = np.minimum(low[::2], low[1::2]), np.maximum(high[::2], high[1::2])
        levels.append(np.hstack([low, high]))
    return Bvh(np.concatenate(levels[::-1]), starts, order)
