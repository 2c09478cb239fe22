"""Pictures of scans. Their colours come from ``mmuda_plugin.pictures``."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..engine.picture_hook import batch_canvas
from ..pictures import Canvas, share_colours
from .batch import VoxelBatch
from .voxelize import usable_rows

_ASPECT = 4 / 3


class Window(NamedTuple):
    """The ground that a top view shows: its centre and its width along x, in metres."""

    x: float = 0.0
    y: float = 0.0
    width: float = 48.0

    @classmethod
    def around(cls, points: np.ndarray, share: float = 0.9) -> 'Window':
        """The window with the middle ``share`` of (P, 3+) points along each axis."""
        if not len(ground := points[usable_rows(points), :2]):
            return cls()
        low, high = np.quantile(ground, [(1 - share) / 2, (1 + share) / 2], axis=0)
        width = 1.1 * ((high - low) * (1, _ASPECT)).max()
        x, y = ((low + high) / 2).tolist()
        return cls(x, y, max(float(width), 1.0))


def top_view(
    points: np.ndarray, colours: np.ndarray, window: Window | None = None, width: int = 480
) -> np.ndarray:
    """A picture of (P, 3+) points with (P, 3) colours from above, on white. x is right and y up.

    It has ``width`` by ``width * 3 / 4`` pixels. Give views of one scan the same ``window``.
    """
    window, height = window or Window.around(points), round(width / _ASPECT)
    rows = usable_rows(points)
    rows = rows[np.argsort(points[rows, 2], kind='stable')]
    scale = width / window.width
    across = np.floor((points[rows, 0] - window.x) * scale + width / 2).astype(int)
    down = np.floor((window.y - points[rows, 1]) * scale + height / 2).astype(int)
    # Each pixel shows the highest point whose dot, of 2 by 2 pixels, covers it.
    top = np.full((height + 1, width + 1), -1)
    (seen,) = np.nonzero((across >= 0) & (across < width) & (down >= 0) & (down < height))
    for dy, dx in np.ndindex(2, 2):
        np.maximum.at(top, (down[seen] + dy, across[seen] + dx), seen)
    return np.concatenate([colours[rows], [[255] * 3]]).astype(np.uint8)[top[:height, :width]]


def height_colours(points: np.ndarray) -> np.ndarray:
    """Colours for points that have no labels: violet for the lowest to yellow for the highest."""
    heights = points[usable_rows(points), 2]
    low, high = np.quantile(heights, [0.02, 0.98]) if len(heights) else (0, 1)
    return share_colours(np.nan_to_num((points[:, 2] - low) / max(high - low, 1e-3)).clip(0, 1))


class ScanCanvas(Canvas):
    """(P, 3+) points, seen from above."""

    def __init__(self, points: np.ndarray) -> None:
        self.points, self.window = points, Window.around(points)

    def input(self) -> np.ndarray:
        return self.draw(height_colours(self.points))

    def draw(self, colours: np.ndarray) -> np.ndarray:
        return top_view(self.points, colours, self.window)

    def first(self, values: Tensor) -> np.ndarray:
        return values[: len(self.points)].cpu().numpy()


@batch_canvas.register
def _first_scan(batch: VoxelBatch) -> ScanCanvas:
    return ScanCanvas(batch.scans[0].standard.points)
