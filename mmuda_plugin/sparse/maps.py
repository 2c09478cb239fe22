"""Kernel maps: which input row meets which output row under each kernel offset."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numba import njit
from torch import Tensor

from .cells import pack, sort_order, unique_cells
from .transfer import upload

TILE_ROWS = 512
"""Output rows that one thread finishes together, so that they stay in its cache."""


@dataclass(frozen=True)
class KernelMap:
    """The (input row, output row) pairs of a convolution, by kernel offset and then by tile.

    Attributes:
        inputs: (P,) int32 input row of each pair.
        outputs: (P,) int32 output row of each pair.
        bounds: (K, tiles + 1). Offset k of tile t has pairs ``bounds[k, t]:bounds[k, t + 1]``.
        rows: (N,) int32 output rows in spatial order. A tile is ``TILE_ROWS`` of them.
    """

    inputs: np.ndarray
    outputs: np.ndarray
    bounds: np.ndarray
    rows: np.ndarray
    _copies: dict = field(default_factory=dict)

    def by_offset(self, device: torch.device) -> list[tuple[Tensor, Tensor]]:
        """The input and output rows of each offset, copied to ``device`` once."""
        if device not in self._copies:
            counts = (self.bounds[:, -1] - self.bounds[:, 0]).tolist()
            both = upload(torch.from_numpy(np.stack([self.inputs, self.outputs])), device)
            self._copies[device] = [tuple(part) for part in both.split(counts, dim=1)]
        return self._copies[device]


def _tiled(
    pairs: list[tuple[np.ndarray, np.ndarray]], input_rows: np.ndarray, output_rows: np.ndarray
) -> KernelMap:
    """Join per-offset pairs, given as ascending positions in the two spatial orders."""
    edges = np.arange(0, len(output_rows) + TILE_ROWS, TILE_ROWS, dtype=np.int32)
    bounds = np.stack([np.searchsorted(outputs, edges) for _, outputs in pairs])
    bounds[1:] += np.cumsum(bounds[:-1, -1:], axis=0)
    inputs, outputs = (np.concatenate(side) for side in zip(*pairs, strict=True))
    return KernelMap(input_rows.take(inputs), output_rows.take(outputs), bounds, output_rows)


def identity_map(count: int) -> KernelMap:
    """Map a kernel of 1 over ``count`` rows."""
    rows = np.arange(count, dtype=np.int32)
    edges = np.arange(0, count + TILE_ROWS, TILE_ROWS, dtype=np.int64)
    return KernelMap(rows, rows, np.minimum(edges, count)[None], rows)


def submanifold_map(coords: np.ndarray, rows: np.ndarray, kernel_size: int) -> KernelMap:
    """Map a centred, odd kernel over (N, 4) coordinates whose spatial order is ``rows``."""
    radius = kernel_size // 2
    keys, strides = pack(coords, margin=radius)
    keys = keys.take(rows)
    span = range(-radius, radius + 1)
    columns = [dx * strides[1] + dy * strides[2] for dx in span for dy in span]
    # Opposite offsets have the same pairs the other way round, so half need no search.
    pairs = []
    for column in columns[len(columns) // 2 :]:
        found, counts = _column_pairs(keys, column - radius, kernel_size)
        pairs += [(found[z, 0, :count], found[z, 1, :count]) for z, count in enumerate(counts)]
    pairs = pairs[radius:]
    return _tiled([(out, source) for source, out in pairs[:0:-1]] + pairs, rows, rows)


@njit(cache=True)
def _column_pairs(keys: np.ndarray, lowest: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Find, in one walk over sorted keys, the neighbours at ``lowest + z`` for z < ``height``."""
    found = np.empty((height, 2, len(keys)), np.int32)
    counts = np.zeros(height, np.int64)
    start = 0
    for row in range(len(keys)):
        bottom = keys[row] + lowest
        while start < len(keys) and keys[start] < bottom:
            start += 1
        other = start
        while other < len(keys) and keys[other] < bottom + height:
            z = keys[other] - bottom
            found[z, 0, counts[z]], found[z, 1, counts[z]] = other, row
            counts[z] += 1
            other += 1
    return found, counts


def stride_maps(coords: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, KernelMap, KernelMap]:
    """Map a kernel of 2 with stride 2 over (N, 4) coordinates whose spatial order is ``rows``.

    Returns:
        The sorted (M, 4) parents ``floor(c / 2)``, the map down to them, and the map back up.
    """
    children = coords.take(rows, axis=0)
    parents = children >> 1
    parents[:, 0] = children[:, 0]
    first, parent_of = unique_cells(parents)
    corners = (children[:, 1] & 1) << 2 | (children[:, 2] & 1) << 1 | children[:, 3] & 1
    by_corner = np.split(
        sort_order(corners.astype(np.int64)), np.bincount(corners, minlength=8).cumsum()[:-1]
    )
    # Children in one corner are in the same order as their parents, so the pairs serve both ways.
    pairs = [(child, parent_of.take(child)) for child in by_corner]
    parent_rows = np.arange(len(first), dtype=np.int32)
    down = _tiled(pairs, rows, parent_rows)
    up = _tiled([(parent, child) for child, parent in pairs], parent_rows, rows)
    return parents.take(first, axis=0), down, up
