"""Make new scans from the voxels of a step's batches, and carry their labels along."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..sparse import upload
from ..uda import PseudoLabels
from .batch import VoxelBatch, trainable
from .classes import IGNORE
from .voxelize import voxelize


class Cloud(NamedTuple):
    """(P, 4) points, and the (P,) row of each in a table of labels."""

    points: np.ndarray
    rows: np.ndarray

    def where(self, kept: np.ndarray) -> 'Cloud':
        return Cloud(self.points[kept], self.rows[kept])

    def mapped(self, matrix: np.ndarray) -> 'Cloud':
        """The points after the (3, 3) linear map, about the sensor."""
        points = self.points.copy()
        points[:, :3] = points[:, :3] @ matrix.T.astype(np.float32)
        return Cloud(points, self.rows)


def joined(*parts: Cloud) -> Cloud:
    """Where parts share a voxel, the earliest keeps it."""
    return Cloud(*map(np.concatenate, zip(*parts, strict=True)))


def clouds(*batches: VoxelBatch) -> Iterator[list[Cloud]]:
    """Each batch's scans, with the rows numbered on through all the batches."""
    end = 0
    for batch in batches:
        views = [scan.standard.points for scan in batch.scans]
        starts = np.cumsum([end, *map(len, views)])
        yield [Cloud(points, np.arange(*starts[n : n + 2])) for n, points in enumerate(views)]
        end = starts[-1]


def rebuilt(like: VoxelBatch, scans: Sequence[Cloud]) -> tuple[VoxelBatch, Tensor]:
    """A batch of the voxelised clouds, and each voxel's row. An empty scan's one voxel has -1."""
    # The voxeliser hands on the first point's label, and IGNORE for a blank voxel.
    size, offset = like.scans[0].voxel_size, IGNORE + 1
    voxels = trainable([voxelize(scan.points, scan.rows + offset, size) for scan in scans])
    rows = np.concatenate([scan.labels for scan in voxels]) - offset  # type: ignore[misc]
    unlabelled = [replace(scan, labels=None) for scan in voxels]
    batch = VoxelBatch(unlabelled, like.features, like.device, like.ignore_index)
    return batch, upload(torch.from_numpy(rows), like.device)


def labelled(like: VoxelBatch, scans: Sequence[Cloud], table: PseudoLabels) -> VoxelBatch:
    """A batch of the voxelised clouds, with the labels and weights of their rows in ``table``."""
    batch, rows = rebuilt(like, scans)
    batch.weights = table.weights[rows] * (rows >= 0)
    batch.labels = table.labels[rows].where(batch.weights > 0, like.ignore_index)
    return batch
