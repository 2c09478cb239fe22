"""A scan on its way through a pipeline: a dict with mmdet3d's keys."""

import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample, LiDARPoints, PointData


def points_of(scan: dict) -> np.ndarray:
    """The (P, 4) points, sharing the scan's memory."""
    return scan['points'].tensor.numpy()


def with_points(scan: dict, points: np.ndarray) -> dict:
    """The scan with other (P, 4) points."""
    return scan | {'points': LiDARPoints(torch.from_numpy(points), points_dim=points.shape[1])}


def select(scan: dict, rows: np.ndarray) -> dict:
    """The scan with only the points numbered in ``rows``, and their labels."""
    scan = with_points(scan, points_of(scan).take(rows, axis=0))
    if 'pts_semantic_mask' in scan:
        scan['pts_semantic_mask'] = scan['pts_semantic_mask'].take(rows)
    return scan


def pack(scan: dict) -> dict:
    """Arrange a scan as mmdet3d's models take it."""
    sample = Det3DDataSample(metainfo={key: scan[key] for key in ('lidar_path', 'num_classes')})
    if 'pts_semantic_mask' in scan:
        sample.gt_pts_seg = PointData(pts_semantic_mask=torch.from_numpy(scan['pts_semantic_mask']))
    inputs = {'points': scan['points'].tensor}
    if 'voxels' in scan:
        inputs['voxels'] = scan['voxels']
    return {'inputs': inputs, 'data_samples': sample}
