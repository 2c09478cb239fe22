"""Voxelised scans, joined into one input for a segmentor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..sparse import MAX_LEVELS, keep_maps, unique_cells, upload
from ..uda import Batch, Segmentation
from .classes import IGNORE
from .voxelize import Voxels

FEATURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    'x': lambda points: points[:, 0],
    'y': lambda points: points[:, 1],
    'z': lambda points: points[:, 2],
    'intensity': lambda points: np.nan_to_num(points[:, 3], posinf=0, neginf=0),
    'one': lambda points: np.ones(len(points), np.float32),
    # In tens of metres, which spreads it about as widely as the height.
    'range': lambda points: np.sqrt(points[:, 0] ** 2 + points[:, 1] ** 2) / 10,
}
"""A voxel's possible inputs, from its (V, 4) first points."""


def trainable(scans: list[Voxels]) -> list[Voxels]:
    """A nearly empty scan can shrink to one voxel, and BatchNorm refuses a single row."""
    is_lone = len(scans) == 1 and not np.ptp(scans[0].standard.cells >> MAX_LEVELS, axis=0).any()
    return scans * 2 if is_lone else scans


@dataclass
class TwoViews(Segmentation):
    """The standard view's output, with the compressed view's beside it at its own resolution."""

    compressed: Segmentation


@dataclass
class VoxelBatch(Batch):
    """One domain's scans. The rows of ``labels`` and of the logits are their standard voxels.

    Attributes:
        features: Names from ``FEATURES``.
        with_compressed: Whether the compressed views go through the network too. They follow the
            standard ones as further scans, so both share the BatchNorm statistics.
    """

    scans: Sequence[Voxels]
    features: Sequence[str]
    device: torch.device
    ignore_index: int = IGNORE
    with_compressed: bool = False

    def __post_init__(self) -> None:
        if self.scans[0].labels is not None:
            labels = np.concatenate([scan.labels for scan in self.scans])  # type: ignore[misc]
            self.labels = self._tensor(np.where(labels == IGNORE, self.ignore_index, labels))

    @cached_property
    def inputs(self) -> dict[str, dict[str, Tensor]]:
        """What mmdet3d's voxel segmentors take. The student and the teacher share its maps."""
        views: list[Any] = [scan.standard for scan in self.scans]
        views += [scan.compressed for scan in self.scans if self.with_compressed]
        points = np.concatenate([view.points for view in views])
        coords = np.empty((len(points), 4), np.int32)
        coords[:, 0] = np.repeat(np.arange(len(views)), [len(view.cells) for view in views])
        cells = np.concatenate([view.cells for view in views])
        # Stock backbones take no negative coordinates. Moving by top-level cells changes no parent.
        coords[:, 1:] = cells - (cells.min() >> MAX_LEVELS << MAX_LEVELS)
        features = np.stack([FEATURES[name](points) for name in self.features], axis=1)
        coors = keep_maps(torch.from_numpy(coords), self.device)
        return {'voxels': {'voxels': self._tensor(features), 'coors': coors}}

    def standard_rows(self, level: int) -> int:
        """How many voxels the standard views have after ``level`` halvings, counted on the host."""
        cells = [scan.standard.cells for scan in self.scans]
        return sum(len(unique_cells(part >> level)[0] if level else part) for part in cells)

    @cached_property
    def parents(self) -> Tensor:
        """(N,) row of the compressed output that holds each standard voxel."""
        scans: Sequence[Any] = self.scans
        starts = np.cumsum([0] + [len(scan.compressed.cells) for scan in scans[:-1]])
        parents = [scan.parents + start for scan, start in zip(scans, starts, strict=True)]
        return self._tensor(np.concatenate(parents))

    def plain(self) -> 'VoxelBatch':
        return replace(self, with_compressed=False) if self.with_compressed else self

    def segment(self, segmentor: Any) -> Segmentation:
        """Run a segmentor whose backbone gives one row per voxel."""
        features = segmentor.extract_feat(self.inputs)
        logits = segmentor.decode_head(features)
        if not self.with_compressed:
            return Segmentation(features, logits)
        sizes = [len(self.parents), len(features) - len(self.parents)]
        standard, compressed = zip(features.split(sizes), logits.split(sizes), strict=True)
        return TwoViews(standard[0], standard[1], Segmentation(*compressed))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return upload(torch.from_numpy(array), self.device)
