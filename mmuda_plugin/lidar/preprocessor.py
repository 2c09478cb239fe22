"""The data preprocessor of voxel segmentors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.logging import print_log
from mmengine.model import BaseDataPreprocessor
from mmengine.registry import MODELS

from ..errors import InputError, as_list, check_choice, check_number
from ..sparse import SparseConv, engine_name
from ..uda import batch_maker
from .batch import FEATURES, VoxelBatch, trainable
from .classes import IGNORE
from .stock_backbone import rebind_stock_backbones
from .voxelize import Voxels, voxelize


@MODELS.register_module()
class VoxelPreprocessor(BaseDataPreprocessor):
    """Feeds mmdet3d's ``MinkUNet`` on any device, and voxelises scans that the loader has not.

    Args:
        voxel_size: In metres.
        features: Each voxel's inputs, taken from its first point: any of ``'x'``, ``'y'``,
            ``'z'``, ``'intensity'``, ``'range'`` (horizontal) and the constant ``'one'``.
    """

    def __init__(
        self, *, voxel_size: float = 0.05, features: Sequence[str] = ('x', 'y', 'z')
    ) -> None:
        super().__init__()
        check_number('voxel_size', voxel_size, 0.001)
        self.voxel_size, self.features = voxel_size, as_list(features)
        for name in self.features:
            check_choice('VoxelPreprocessor: features', name, FEATURES)
        self._num_classes: int | None = None
        self._ignore_index = IGNORE
        self._engine: str | None = None

    def bind(self, segmentor: Any) -> Callable[[dict], VoxelBatch]:
        """Prepare to feed ``segmentor`` as the student of a ``DomainAdaptor``."""
        self._num_classes = segmentor.decode_head.num_classes
        self._ignore_index = segmentor.decode_head.ignore_index
        rebind_stock_backbones(segmentor)
        convs = [part for part in segmentor.modules() if isinstance(part, SparseConv)]
        if convs and convs[0].in_channels != len(self.features):
            raise InputError(
                f'The data preprocessor gives the features {self.features}. '
                f'Set model.student.backbone.in_channels={len(self.features)}.'
            )
        return self.batch

    def batch(self, data: dict) -> VoxelBatch:
        """One domain's part of a training step."""
        return self._join(trainable(self._voxels(data)))

    def forward(self, data: dict, training: bool = False) -> dict:
        """The input of a plain segmentor, whose head maps voxels back to points."""
        batch, samples = self._join(self._voxels(data)), data['data_samples']
        sizes = [len(scan.standard.cells) for scan in batch.scans]
        for number, (sample, scan) in enumerate(zip(samples, batch.scans, strict=True)):
            sample.batch_idx = torch.full((sizes[number],), number, device=self.device)
            sample.point2voxel_map = torch.from_numpy(scan.standard.of_point).to(self.device)
            if training and batch.labels is not None:
                sample.gt_pts_seg.voxel_semantic_mask = batch.labels.split(sizes)[number]
        return {'inputs': batch.inputs, 'data_samples': samples}

    def _join(self, scans: list[Voxels]) -> VoxelBatch:
        if self._engine is None:
            self._engine = engine_name(torch.device(self.device))
            print_log(f'Sparse convolution engine: {self._engine}', 'current')
        return VoxelBatch(scans, self.features, self.device, self._ignore_index)

    def _voxels(self, data: dict) -> list[Voxels]:
        samples = data['data_samples']
        classes = samples[0].get('num_classes', self._num_classes)
        if self._num_classes not in (None, classes):
            raise InputError(
                f'The data has {classes} classes, but the head has {self._num_classes}. '
                f'Set model.student.decode_head.num_classes={classes}.'
            )
        if 'voxels' not in data['inputs']:
            return [
                voxelize(points.cpu().numpy(), _labels(sample), self.voxel_size)
                for points, sample in zip(data['inputs']['points'], samples, strict=True)
            ]
        scans = data['inputs']['voxels']
        if scans[0].voxel_size != self.voxel_size:
            raise InputError(
                f'train_dataloader.dataset.voxelize.voxel_size is {scans[0].voxel_size}, but the '
                f"student's data_preprocessor.voxel_size is {self.voxel_size}. Make them equal."
            )
        return scans


batch_maker.register(VoxelPreprocessor, VoxelPreprocessor.bind)


def _labels(sample: Any) -> np.ndarray | None:
    labels = sample.get('gt_pts_seg', {}).get('pts_semantic_mask')
    return None if labels is None else labels.cpu().numpy()
