"""Augmentations of a scan. mmdet3d's point transforms work beside them."""

import numpy as np
import torch
from mmengine.registry import TRANSFORMS

from ..errors import check_number
from .scans import points_of, select, with_points


def _transformed(scan: dict, matrix: np.ndarray) -> dict:
    points = points_of(scan).copy()
    points[:, :3] = torch.from_numpy(points[:, :3]) @ torch.from_numpy(matrix).float()
    return with_points(scan, points)


@TRANSFORMS.register_module()
class RandomLinearMap:
    """With chance ``prob``, shear, scale and tilt by ``I + std * G``, for a standard normal G."""

    def __init__(self, *, std: float = 0.1, prob: float = 0.5) -> None:
        check_number('RandomLinearMap: std', std)
        check_number('RandomLinearMap: prob', prob, 0, 1)
        self.std, self.prob = std, prob

    def __call__(self, scan: dict) -> dict:
        if np.random.rand() >= self.prob:
            return scan
        return _transformed(scan, np.eye(3) + self.std * np.random.randn(3, 3))


@TRANSFORMS.register_module()
class RandomYaw:
    """With chance ``prob``, turn about the vertical axis by any angle."""

    def __init__(self, *, prob: float = 0.5) -> None:
        check_number('RandomYaw: prob', prob, 0, 1)
        self.prob = prob

    def __call__(self, scan: dict) -> dict:
        if np.random.rand() >= self.prob:
            return scan
        angle = np.random.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        return _transformed(scan, np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]))


@TRANSFORMS.register_module()
class RandomSectors:
    """Keep ``count`` evenly spaced wedges of azimuth, each ``degrees`` wide, for cheaper steps."""

    def __init__(self, *, degrees: float, count: int = 1) -> None:
        check_number('RandomSectors: count', count, 1, whole=True)
        check_number('RandomSectors: degrees', degrees, 1, 360 / count)
        self.degrees, self.count = degrees, count

    def __call__(self, scan: dict) -> dict:
        points = points_of(scan)
        azimuth = np.arctan2(points[:, 1], points[:, 0])
        phase = azimuth * np.float32(self.count / (2 * np.pi)) + np.float32(np.random.rand())
        inside = phase - np.floor(phase) <= self.degrees * self.count / 360
        return select(scan, np.flatnonzero(inside))
