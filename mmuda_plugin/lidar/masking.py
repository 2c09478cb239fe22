"""MIC's masking, for voxels."""

import numpy as np
from mmengine.registry import MODELS
from torch import nn

from ..errors import check_number
from ..sparse import unique_cells
from ..uda import PseudoLabels
from .batch import VoxelBatch
from .remix import clouds, labelled


@MODELS.register_module()
class VoxelMask(nn.Module):
    """Removes cubes of a scan, for ``MaskedConsistency``. What is left must keep its labels.

    Args:
        size: The edge of a cube, in metres.
        ratio: The chance that a cube is removed.
    """

    def __init__(self, *, size: float = 0.8, ratio: float = 0.5) -> None:
        super().__init__()
        check_number('VoxelMask: size', size, 0.01)
        check_number('VoxelMask: ratio', ratio, 0, 1)
        self.size, self.ratio = size, ratio

    def forward(self, target: VoxelBatch, pseudo: PseudoLabels) -> VoxelBatch:
        scans = []
        for cloud in next(clouds(target)):
            cubes = np.floor(cloud.points[:, :3] / self.size + np.random.rand(3)).astype(np.int32)
            first, cube_of_point = unique_cells(cubes)
            scans.append(cloud.where((np.random.rand(len(first)) >= self.ratio)[cube_of_point]))
        return labelled(target, scans, pseudo)
