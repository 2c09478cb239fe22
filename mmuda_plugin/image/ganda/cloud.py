"""From a crop's depth to a point cloud and its neighbourhoods, in the loader's workers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from mmengine.registry import TRANSFORMS
from numba import njit
from scipy.spatial import KDTree
from torch import Tensor

from ...errors import InputError, check_number


class Level(NamedTuple):
    """One step down a point hierarchy, from N points to M centres. A batch adds a first axis.

    Attributes:
        centres: (M,) rows of the points.
        neighbours: (M, k) nearest points of each centre.
        nearest: (N, 3) nearest centres of each point.
        shares: (N, 3) inverse-distance weights of those, summing to 1.
    """

    centres: Tensor
    neighbours: Tensor
    nearest: Tensor
    shares: Tensor


class Cloud(NamedTuple):
    """N pixels of a crop in 3D. A batch adds a first axis.

    Attributes:
        xyz: (N, 3), centred and with a root-mean-square radius of 1.
        pixels: (N,) flat index of each point's pixel.
        real: (N,) false if the crop has no depth at all, and the points only keep its place.
    """

    xyz: Tensor
    pixels: Tensor
    real: Tensor
    levels: Sequence[Level]


def stack_clouds(clouds: Sequence[Cloud], device: torch.device) -> Cloud:
    """Join clouds of one size into a batch."""

    def stack(records: Sequence[Sequence]) -> list:
        fields = zip(*records, strict=True)
        return [torch.stack(parts).to(device, non_blocking=True) for parts in fields]

    levels = zip(*(cloud.levels for cloud in clouds), strict=True)
    xyz, pixels, real = stack([cloud[:3] for cloud in clouds])
    return Cloud(xyz, pixels, real, [Level(*stack(level)) for level in levels])


def back_project(depth: np.ndarray, intrinsics: Sequence[float], pixels: np.ndarray) -> np.ndarray:
    """The (N, 3) points, with x right, y down and z ahead, of flat ``pixels`` of (H, W) z-depth."""
    fx, fy, cx, cy = intrinsics
    v, u = np.divmod(pixels, depth.shape[1])
    z = depth[v, u]
    return np.stack([(u - cx) * z / fx, (v - cy) * z / fy, z], axis=1).astype(np.float32)


@njit(cache=True, fastmath=True)
def farthest_points(xyz: np.ndarray, count: int) -> np.ndarray:
    """``count`` rows of (N, 3) points, from row 0, each as far as can be from those before it."""
    x, y, z = xyz[:, 0].copy(), xyz[:, 1].copy(), xyz[:, 2].copy()
    chosen, gap = np.zeros(count, np.int64), np.full(len(xyz), 1e30, np.float32)
    for number in range(1, count):
        x0, y0, z0 = xyz[chosen[number - 1]]
        for row in range(len(gap)):
            gap[row] = min(gap[row], (x[row] - x0) ** 2 + (y[row] - y0) ** 2 + (z[row] - z0) ** 2)
        # Floats that are not negative are ordered as their bits are, and that search is vectorised.
        bits, widest = gap.view(np.int32), np.int32(0)
        for row in range(len(bits)):
            widest = max(widest, bits[row])
        while bits[chosen[number]] != widest:
            chosen[number] += 1
    return chosen


def hierarchy(xyz: np.ndarray, centres: Sequence[int], neighbours: int) -> list[Level]:
    """PointNet++'s sampling, grouping and interpolation, for ever fewer ``centres``."""
    levels = []
    for count in centres:
        rows = farthest_points(xyz, count)
        tree = KDTree(xyz, balanced_tree=False, compact_nodes=False)
        groups = tree.query(xyz[rows], range(1, min(neighbours, len(xyz)) + 1))[1]
        distances, nearest = KDTree(xyz[rows]).query(xyz, 3)
        closeness = (1 / (distances + 1e-8)).astype(np.float32)
        shares = closeness / closeness.sum(1, keepdims=True)
        levels.append(Level(*map(torch.from_numpy, (rows, groups, nearest, shares))))
        xyz = xyz[rows]
    return levels


@TRANSFORMS.register_module()
class SampleCloud:
    """Back-projects random pixels of the final crop, among those that have depth.

    Args:
        centres: How many points each of PointNet++'s four levels keeps.
        neighbours: How many nearest points make a centre's group.
        max_depth: In metres. Further points are pulled in along their rays.
    """

    def __init__(
        self,
        *,
        points: int = 40_000,
        centres: Sequence[int] = (1024, 256, 64, 16),
        neighbours: int = 32,
        max_depth: float = 100.0,
    ) -> None:
        check_number('SampleCloud: points', points, 3, whole=True)
        if len(centres) != 4:
            raise InputError(f'SampleCloud: centres must list 4 numbers, not {centres!r}.')
        for count, above in zip(centres, [points, *centres], strict=False):
            check_number('SampleCloud: each of centres', count, 3, above, whole=True)
        check_number('SampleCloud: neighbours', neighbours, 1, whole=True)
        check_number('SampleCloud: max_depth', max_depth, 0.01)
        self.points, self.centres = points, centres
        self.neighbours, self.max_depth = neighbours, max_depth

    def __call__(self, results: dict) -> dict:
        if 'depth' not in results or results['intrinsics'] is None:
            raise InputError(
                f'A point cloud needs the depth and the intrinsics of {results["img_path"]}. Give '
                'its data set `depth` (a folder that `mmuda pseudo-label` wrote) and `intrinsics`.'
            )
        depth = np.minimum(results['depth'], self.max_depth)
        usable = np.flatnonzero(depth > 0)
        if not (real := len(usable) > 0):
            depth, usable = np.ones_like(depth), np.arange(depth.size)
        # With too few pixels, each is repeated equally often.
        pixels = np.resize(np.random.permutation(usable), self.points)
        xyz = back_project(depth, results['intrinsics'], pixels)
        # Predicted depth has an uncertain scale, so the shape alone is kept.
        xyz -= xyz.mean(0)
        xyz /= max(np.sqrt(np.square(xyz).sum(1).mean()), 1e-6)
        levels = hierarchy(xyz, self.centres, self.neighbours)
        flags = torch.full((self.points,), real)
        cloud = Cloud(torch.from_numpy(xyz), torch.from_numpy(pixels), flags, levels)
        return results | {'extras': results.get('extras', {}) | {'cloud': cloud}}
