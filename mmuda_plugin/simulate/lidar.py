"""A spinning LiDAR."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .raycast import cast
from .scene import Scene

# Most pulses pass through a window or glance off it.
GLASS_RETURN_RATE = 0.4
_INTENSITY_NOISE = 0.04


@dataclass(frozen=True)
class Lidar:
    """A sensor's geometry and faults. The defaults are close to KITTI's HDL-64E.

    Attributes:
        elevations: Of the beams, in degrees above the horizon; kept as a tuple, top beam first.
        columns: Pulses per beam and turn.
        height: Of the sensor above the ground, in metres.
        min_range: Nearer returns are dropped, in metres.
        max_range: Further returns are dropped, in metres.
        noise: Standard deviation of the measured range, in metres.
        dropout: Chance that a return is lost.
    """

    elevations: Sequence[float]
    columns: int = 2000
    height: float = 1.73
    min_range: float = 1.0
    max_range: float = 80.0
    noise: float = 0.02
    dropout: float = 0.02

    def __post_init__(self) -> None:
        angles = np.asarray(self.elevations, dtype=float)
        if angles.ndim != 1 or not angles.size or not (np.abs(angles) < 90).all():
            raise ValueError(
                'elevations must list at least one angle between -90 and 90 degrees, '
                f'got {self.elevations!r}.'
            )
        object.__setattr__(self, 'elevations', tuple(sorted(angles.tolist(), reverse=True)))
        whole = isinstance(self.columns, Integral)
        for name, valid, rule in (
            ('columns', whole and self.columns > 0, 'a positive integer'),
            ('height', 0 < self.height < math.inf, 'positive, in metres'),
            ('min_range', self.min_range >= 0, 'zero or more, in metres'),
            ('max_range', self.max_range > self.min_range, f'above min_range ({self.min_range})'),
            ('noise', 0 <= self.noise < math.inf, 'zero or more, in metres'),
            ('dropout', 0 <= self.dropout < 1, 'at least 0 and below 1'),
        ):
            if not valid:
                raise ValueError(f'{name} must be {rule}, got {getattr(self, name)!r}.')

    @classmethod
    def uniform(cls, beams: int, fov: tuple[float, float] = (-25.0, 3.0), **fields: Any) -> Lidar:
        """Space ``beams`` evenly from the lowest to the highest elevation of ``fov`` (degrees)."""
        if not isinstance(beams, Integral) or beams < 1:
            raise ValueError(f'beams must be a positive integer, got {beams!r}.')
        if len(fov) != 2 or not fov[0] < fov[1]:
            raise ValueError(f'fov must be (lowest, highest) in degrees, got {fov!r}.')
        return cls(np.linspace(fov[0], fov[1], beams).tolist(), **fields)

    def directions(self) -> np.ndarray:
        """Return (beams * columns, 3) unit vectors in the sensor frame, in firing order."""
        elevation = np.radians(self.elevations)[:, None]
        # Half a step keeps the first column off 0, where rounding could wrap it to 2 pi.
        azimuth = (np.arange(self.columns) + 0.5) * (2 * np.pi / self.columns)
        x, y = np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth)
        return np.stack(np.broadcast_arrays(x, y, np.sin(elevation)), axis=2).reshape(-1, 3)


class Scan(NamedTuple):
    """N returns in KITTI's order: top beam first, each beam by azimuth over [0, 2 pi).

    Attributes:
        points: (N, 4) float32. x forward, y left and z up from the sensor, in metres, and
            intensity from 0 to 1.
        labels: (N,) :class:`Label`.
        instances: (N,) object id; 0 for the ground.
        rays: (N,) ``beam * columns + column`` of the pulse.
    """

    points: np.ndarray
    labels: np.ndarray
    instances: np.ndarray
    rays: np.ndarray


def scan(scene: Scene, lidar: Lidar, pose: ArrayLike, rng: np.random.Generator) -> Scan:
    """Take one turn of a LiDAR that stands still, ``lidar.height`` above ``pose``.

    Args:
        pose: (4, 4) vehicle-to-world pose such as ``scene.poses[0]``, or a (3,) position on the
            ground for a level vehicle that faces along x.
        rng: Draws the noise and the drop-outs.
    """
    axes, position = _split_pose(pose)
    directions = lidar.directions()
    # einsum, because a matrix product would start BLAS threads for three columns.
    world = np.einsum('ij,nj->ni', axes, directions)
    hits = cast(scene, position + lidar.height * axes[:, 2], world, lidar.max_range)

    count = len(directions)
    ranges = hits.distance + rng.normal(0.0, lidar.noise, count)
    chance = (1 - lidar.dropout) * np.where(scene.glass[hits.primitive], GLASS_RETURN_RATE, 1.0)
    in_range = (hits.primitive >= 0) & (ranges > lidar.min_range) & (ranges <= lidar.max_range)
    rays = np.flatnonzero(in_range & (rng.random(count) < chance))

    # Real sensors calibrate out the range, and much of the angle of incidence.
    facing = -np.einsum('ij,ij->i', hits.normal, world)[rays]
    intensity = scene.reflectance[hits.primitive[rays]] * (0.7 + 0.3 * facing)
    points = np.empty((len(rays), 4), np.float32)
    points[:, :3] = directions[rays] * ranges[rays, None]
    points[:, 3] = np.clip(rng.normal(intensity, _INTENSITY_NOISE), 0.0, 1.0)
    return Scan(points, hits.label[rays], hits.instance[rays], rays)


def _split_pose(pose: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    matrix = np.asarray(pose, dtype=float)
    if matrix.shape == (3,):
        return np.eye(3), matrix
    if matrix.shape != (4, 4):
        raise ValueError(
            f'pose must be a (4, 4) matrix or a (3,) position, got shape {matrix.shape}. '
            'Take one from scene.poses.'
        )
    axes = matrix[:3, :3]
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-5) or np.linalg.det(axes) < 0:
        raise ValueError('pose[:3, :3] must be a rotation, with no scale, shear or reflection.')
    return axes, matrix[:3, 3]
