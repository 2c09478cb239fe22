"""Voxels per scan in ten 10 m rings of horizontal range: DGT's description of a domain."""

from collections.abc import Callable, Sequence

import numpy as np
from mmengine.logging import print_log

from ..engine.cache import cached_array
from .datasets import ScanDataset
from .scans import points_of
from .voxelize import first_points

RINGS, RING_WIDTH = 10, 10.0
_SAMPLED_SCANS = 200
_CACHE_FORMAT = 1

PUBLISHED_VOXEL_SIZE = 0.05
# fmt: off
PUBLISHED: dict[tuple[str, int], Sequence[float]] = {
    ('synlidar', 64):
        (34404.90, 21186.51, 7464.48, 3618.06, 1907.87, 1166.48, 758.06, 520.30, 365.83, 266.61),
    ('synlidar', 40):
        (23354.04, 10496.81, 3684.94, 1767.57, 911.38, 575.55, 364.83, 238.79, 171.73, 128.76),
    ('synlidar', 32):
        (17786.38, 10493.94, 3684.94, 1767.57, 911.38, 575.55, 364.83, 238.79, 171.73, 128.76),
    ('semantickitti', 64):
        (43156.42, 28572.19, 8547.53, 3359.05, 1657.97, 888.41, 535.08, 327.99, 3.24, 0.00),
    ('semanticposs', 40):
        (11928.82, 22433.85, 14100.80, 6775.66, 3469.73, 1925.78, 1209.18, 762.46, 567.38, 377.77),
    ('nuscenes', 32):
        (11656.44, 5282.73, 2152.47, 1111.53, 621.73, 351.21, 191.20, 95.25, 46.49, 23.40),
}
"""DGT-ST's tables (Yuan et al., 2024), by data set and number of beams."""
# fmt: on


def ring_of(points: np.ndarray) -> np.ndarray:
    """(P,) ring of each point. All that lie past the last ring get ``RINGS``."""
    distance = np.sqrt(points[:, 0] ** 2 + points[:, 1] ** 2)
    return np.minimum(distance / RING_WIDTH, RINGS).astype(np.int64)


def measured_density(
    dataset: ScanDataset, load: Callable[[int], dict], beams: int, voxel_size: float
) -> np.ndarray:
    """The (RINGS,) mean over up to 200 evenly spaced scans, as ``load`` gives them with ``beams``.

    The result is cached under the scans' paths, sizes and dates.
    """
    picks = np.linspace(0, len(dataset) - 1, min(len(dataset), _SAMPLED_SCANS)).astype(int).tolist()

    def measure() -> np.ndarray:
        print_log(f'Measuring the density of {len(picks)} scans in {dataset.data_root}', 'current')
        density = np.zeros(RINGS)
        for index in picks:
            points = points_of(load(index))
            rings = ring_of(points.take(first_points(points, voxel_size), axis=0))
            density += np.bincount(rings, minlength=RINGS)[:RINGS] / len(picks)
        return density

    return cached_array(
        'density',
        measure,
        version=_CACHE_FORMAT,
        settings=[dataset.name, dataset.beam_step, beams, voxel_size],
        files=[dataset.get_data_info(index)['lidar_path'] for index in picks],
        shape=(RINGS,),
    )
