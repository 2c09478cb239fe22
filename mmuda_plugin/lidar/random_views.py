"""A second view whose voxel size changes from scan to scan."""

from collections.abc import Sequence

import numpy as np
from mmengine.registry import TRANSFORMS

from ..errors import as_list, check_number
from .voxelize import SingleVoxelize, voxelize


@TRANSFORMS.register_module()
class RandomDualVoxelize(SingleVoxelize):
    """``DualVoxelize`` with one of ``ratios`` for each scan, so that a batch has several at once.

    A ratio need not be whole. Below 1 the second view is finer, and so looks sparser.
    """

    def __init__(self, *, voxel_size: float = 0.05, ratios: Sequence[float] = (2, 3, 4)) -> None:
        super().__init__(voxel_size=voxel_size)
        self.ratios = as_list(ratios)
        for ratio in self.ratios or [ratios]:
            check_number('RandomDualVoxelize: each of ratios', ratio, 0.001 / voxel_size)

    def __call__(self, scan: dict) -> dict:
        scan = super().__call__(scan)
        voxels, size = scan['voxels'], self.voxel_size * np.random.choice(self.ratios)
        voxels.compressed = voxelize(voxels.standard.points, None, size).standard
        voxels.parents = voxels.compressed.of_point
        voxels.compressed.of_point = voxels.parents[voxels.standard.of_point]
        return scan
