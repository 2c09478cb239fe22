"""A scene as a table of labelled primitives, independent of any sensor. Metres, z up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .bvh import Bvh, build_bvh


class Label(IntEnum):
    """What a surface belongs to. ``NOTHING`` marks a ray that hit nothing."""

    NOTHING = 0
    ROAD = 1
    PARKING = 2
    SIDEWALK = 3
    TERRAIN = 4
    BUILDING = 5
    FENCE = 6
    VEGETATION = 7
    TRUNK = 8
    POLE = 9
    SIGN = 10
    CAR = 11
    PERSON = 12


class Shape(IntEnum):
    """Unit shapes. The solids span [-1, 1] on every axis."""

    BOX = 0
    CYLINDER = 1  # along z
    ELLIPSOID = 2
    TRIANGLE = 3  # (0, 0, 0), (1, 0, 0), (0, 1, 0)


@dataclass(frozen=True, eq=False)
class Scene:
    """P primitives, each a unit shape under an affine map. Made by :class:`SceneBuilder`.

    Attributes:
        shape: (P,) :class:`Shape`.
        to_world: (P, 3, 4) map from the unit shape to the world.
        form: (P, 4) taper in x, taper in y, rounding and leaf size; see :meth:`SceneBuilder.add`.
        label: (P,) :class:`Label`.
        instance: (P,) the object that a primitive is part of, from 1; the ground is 0.
        reflectance: (P,) from 0 to 1.
        glass: (P,) true for windows.
        poses: (K, 4, 4) vehicle-to-world poses in order along the route, where a sensor may
            stand. The vehicle frame has its origin on the ground, x forward, y left and z up.
    """

    shape: np.ndarray
    to_world: np.ndarray
    form: np.ndarray
    label: np.ndarray
    instance: np.ndarray
    reflectance: np.ndarray
    glass: np.ndarray
    poses: np.ndarray

    def spaced_poses(self, count: int) -> np.ndarray:
        """Return (count, 4, 4) different poses, spread evenly along the route."""
        available = len(self.poses)
        if not 1 <= count <= available:
            raise ValueError(
                f'count must be from 1 to the {available} poses of this scene, got {count}. '
                'A longer street has more: make_street(seed, length=...).'
            )
        return self.poses[((np.arange(count) + 0.5) * available / count).astype(int)]

    @cached_property
    def to_unit(self) -> np.ndarray:
        """(P, 3, 4) inverse of ``to_world``."""
        inverse = np.linalg.inv(self.to_world[:, :, :3])
        return np.concatenate([inverse, -inverse @ self.to_world[:, :, 3:]], axis=2)

    @cached_property
    def bvh(self) -> Bvh:
        """The ray caster's index, built on first use."""
        axes, origin = self.to_world[:, :, :3], self.to_world[:, :, 3]
        above = np.abs(axes).sum(axis=2)
        ellipsoid = self.shape == Shape.ELLIPSOID
        above[ellipsoid] = np.linalg.norm(axes[ellipsoid], axis=2)
        below = -above
        triangle = self.shape == Shape.TRIANGLE
        edges = axes[triangle, :, :2]
        below[triangle] = edges.min(axis=2, initial=0.0)
        above[triangle] = edges.max(axis=2, initial=0.0)
        return build_bvh(origin + below, origin + above)


def rotation(yaw: ArrayLike = 0.0, pitch: ArrayLike = 0.0, roll: ArrayLike = 0.0) -> np.ndarray:
    """Return the (..., 3, 3) matrices Rz(yaw) Ry(pitch) Rx(roll), for angles in radians."""
    angles = np.stack(np.broadcast_arrays(yaw, pitch, roll))
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    rows = [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


class SceneBuilder:
    """Collects primitives, object by object, into a :class:`Scene`."""

    def __init__(self) -> None:
        self._object_poses = [np.eye(4)]
        self._solids: list[tuple[float, ...]] = []
        self._meshes: list[dict[str, np.ndarray]] = []

    def begin(self, pose: np.ndarray) -> None:
        """Start a new instance. Later solids are given in its frame, a (4, 4) pose."""
        self._object_poses.append(pose)

    def add(
        self,
        shape: Shape,
        label: Label,
        centre: Sequence[float],
        size: Sequence[float],
        *,
        angles: Sequence[float] = (0.0, 0.0, 0.0),
        taper: Sequence[float] = (1.0, 1.0),
        rounding: float = 0.0,
        leaf_size: float = 0.0,
        reflectance: float = 0.3,
        glass: bool = False,
    ) -> None:
        """Add a solid to the current instance.

        Args:
            centre: Its middle.
            size: Its full extent along its own x, y and z.
            angles: Yaw, pitch and roll, in radians.
            taper: For a box, the top's size over the bottom's in x and y, from 0 to 1.
            rounding: For a box, from 0 (sharp) to 1 (the inscribed ellipsoid).
            leaf_size: If positive, the solid is not a surface but a volume of leaves this
                large. A ray goes about four leaf sizes into it on average.
        """
        if shape == Shape.TRIANGLE:
            raise ValueError('A triangle is not a solid: use add_triangles.')
        if min(size) <= 0 or leaf_size < 0:
            raise ValueError(
                f'size must be positive and leaf_size not negative, got {size} and {leaf_size}.'
            )
        if not all(0 <= value <= 1 for value in (*taper, rounding)):
            raise ValueError(f'taper and rounding must be in [0, 1], got {taper} and {rounding}.')
        instance = len(self._object_poses) - 1
        form = (*taper, rounding, leaf_size)
        self._solids.append(
            (*centre, *size, *angles, *form, shape, label, instance, reflectance, glass)
        )

    def add_triangles(self, corners: ArrayLike, label: ArrayLike, reflectance: ArrayLike) -> None:
        """Add ground: (T, 3, 3) corners in the world; label and reflectance are (T,) or scalar."""
        a, b, c = np.asarray(corners, dtype=float).transpose(1, 0, 2)
        normal = np.cross(b - a, c - a)
        if not normal.any(axis=1).all():
            raise ValueError('A triangle has no area: its three corners must not be in line.')
        count = len(a)
        self._meshes.append(
            {
                'shape': np.full(count, Shape.TRIANGLE, np.uint8),
                'to_world': np.stack([b - a, c - a, normal, a], axis=2),
                'form': np.zeros((count, 4)),
                'label': np.full(count, label, np.uint8),
                'instance': np.zeros(count, np.int32),
                'reflectance': np.full(count, reflectance, np.float32),
                'glass': np.zeros(count, bool),
            }
        )

    def build(self, poses: np.ndarray | None = None) -> Scene:
        """Return the scene, solids first. ``poses`` is (K, 4, 4); by default, the origin alone."""
        parts = ([self._solid_columns()] if self._solids else []) + self._meshes
        if not parts:
            raise ValueError('The scene is empty: add a solid or triangles first.')
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Scene(**columns, poses=np.eye(4)[None] if poses is None else poses)

    def _solid_columns(self) -> dict[str, np.ndarray]:
        table = np.array(self._solids, dtype=float)
        centre, size, angles, form, rest = np.split(table, [3, 6, 9, 13], axis=1)
        shape, label, instance, reflectance, glass = rest.T
        pose = np.array(self._object_poses)[instance.astype(int)]
        axes = rotation(*angles.T) * size[:, None, :] / 2
        to_world = pose[:, :3, :3] @ np.concatenate([axes, centre[:, :, None]], axis=2)
        to_world[:, :, 3] += pose[:, :3, 3]
        return {
            'shape': shape.astype(np.uint8),
            'to_world': to_world,
            'form': form,
            'label': label.astype(np.uint8),
            'instance': instance.astype(np.int32),
            'reflectance': reflectance.astype(np.float32),
            'glass': glass.astype(bool),
        }
