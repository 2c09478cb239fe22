"""Points to voxels, in one view or in CVKD-UDA's two."""

from dataclasses import dataclass

import numpy as np
from mmengine.registry import TRANSFORMS
from numba import njit

from ..errors import check_number
from ..sparse import unique_cells
from ..sparse.memory import keep_freed_memory
from .classes import IGNORE
from .scans import points_of

MAX_RANGE = 1000.0
"""Metres from the origin, on any axis, past which a point is taken for a stray return."""


@dataclass
class View:
    """A scan at one voxel size. Each voxel stands for the first of its points.

    Attributes:
        cells: (V, 3) integer coordinates, sorted.
        points: (V, 4) first point of each voxel.
        of_point: (P,) voxel of each point. Points that were left out are given voxel 0.
    """

    cells: np.ndarray
    points: np.ndarray
    of_point: np.ndarray


@dataclass
class Voxels:
    """A voxelised scan.

    Attributes:
        labels: (V,) labels of the standard view, if the scan has any.
        parents: (V,) compressed voxel that holds each standard one.
    """

    voxel_size: float
    standard: View
    labels: np.ndarray | None = None
    compressed: View | None = None
    parents: np.ndarray | None = None


@njit(cache=True)
def usable_rows(points: np.ndarray) -> np.ndarray:
    """The rows that are real returns: not NaN, infinite, stray or the placeholder (0, 0, 0)."""
    rows, count = np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        x, y, z = abs(points[row, 0]), abs(points[row, 1]), abs(points[row, 2])
        rows[count] = row
        count += x < MAX_RANGE and y < MAX_RANGE and z < MAX_RANGE and x + y + z > 0
    return rows[:count]


@njit(cache=True)
def _cells(points: np.ndarray, rows: np.ndarray, voxel_size: float) -> np.ndarray:
    """CVKD-UDA Eq. 1, with the grid's corner at the origin, so that all views line up."""
    cells = np.empty((len(rows), 3), np.int32)
    for number, row in enumerate(rows):
        for axis in range(3):
            cells[number, axis] = np.floor(points[row, axis] / voxel_size)
    return cells


@njit(cache=True)
def _take(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``cells[rows]``. NumPy has no fast path for rows of 12 bytes."""
    out = np.empty((len(rows), 3), np.int32)
    for number, row in enumerate(rows):
        for axis in range(3):
            out[number, axis] = cells[row, axis]
    return out


@njit(cache=True)
def _least(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The least value in each of ``count`` groups."""
    least = np.full(count, np.iinfo(np.int64).max)
    for row in range(len(values)):
        least[groups[row]] = min(least[groups[row]], values[row])
    return least


def first_points(points: np.ndarray, voxel_size: float) -> np.ndarray:
    """The row of the first point in each voxel, in file order."""
    rows = usable_rows(points)
    return np.sort(rows.take(unique_cells(_cells(points, rows, voxel_size))[0]))


def voxelize(
    points: np.ndarray, labels: np.ndarray | None, voxel_size: float, ratio: int | None = None
) -> Voxels:
    """Voxelise (P, 4) points at ``voxel_size`` and, with a ratio, at ``ratio * voxel_size`` too."""
    # Fresh pages for its dozen arrays would take as long as the work.
    keep_freed_memory()
    count, rows = len(points), usable_rows(points)
    if not len(rows):
        # One blank voxel keeps the scan's place in its batch.
        points, rows = np.zeros((1, points.shape[1]), np.float32), np.zeros(1, np.int64)
        labels = None if labels is None else np.full(1, IGNORE)

    def view(cells: np.ndarray, first: np.ndarray, of_row: np.ndarray) -> View:
        if len(rows) == count:
            return View(cells, points.take(first, axis=0), of_row)
        of_point = np.zeros(max(count, 1), np.int64)
        of_point[rows] = of_row
        return View(cells, points.take(rows.take(first), axis=0), of_point[:count])

    cells = _cells(points, rows, voxel_size)
    first, of_row = unique_cells(cells)
    labels = None if labels is None else labels.take(rows.take(first))
    voxels = Voxels(voxel_size, view(_take(cells, first), first, of_row), labels)
    if ratio is not None:
        # Dividing the integers nests the views exactly, which dividing the points would not.
        cells = voxels.standard.cells // ratio
        children, parents = unique_cells(cells)
        first = _least(first, parents, len(children))
        voxels.compressed = view(_take(cells, children), first, parents.take(of_row))
        voxels.parents = parents
    return voxels


@TRANSFORMS.register_module()
class SingleVoxelize:
    """Adds ``voxels`` to a scan, with the standard view alone. ``voxel_size`` is in metres."""

    ratio: int | None = None

    def __init__(self, *, voxel_size: float = 0.05) -> None:
        check_number('voxel_size', voxel_size, 0.001)
        self.voxel_size = voxel_size

    def __call__(self, scan: dict) -> dict:
        labels = scan.get('pts_semantic_mask')
        return scan | {'voxels': voxelize(points_of(scan), labels, self.voxel_size, self.ratio)}


@TRANSFORMS.register_module()
class DualVoxelize(SingleVoxelize):
    """Adds the compressed view too, whose voxels are ``ratio`` (the paper's d) times as wide."""

    def __init__(self, *, voxel_size: float = 0.05, ratio: int = 3) -> None:
        super().__init__(voxel_size=voxel_size)
        check_number('DualVoxelize: ratio', ratio, 2, whole=True)
        self.ratio = ratio
