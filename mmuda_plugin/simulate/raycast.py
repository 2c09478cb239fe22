"""Casts arbitrary rays into a scene."""

from __future__ import annotations

import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .kernels import cast_rays
from .scene import Scene

_MAX_TREE_DEPTH = 63


class Hits(NamedTuple):
    """The nearest surface along each of N rays.

    Attributes:
        distance: (N,) in metres; infinity for a miss.
        normal: (N, 3) float32 unit normal in the world, facing the ray; zero for a miss.
        primitive: (N,) row of the scene's tables; -1 for a miss.
        label: (N,) :class:`Label`; ``NOTHING`` for a miss.
        instance: (N,) object id; 0 for the ground and for a miss.
    """

    distance: np.ndarray
    normal: np.ndarray
    primitive: np.ndarray
    label: np.ndarray
    instance: np.ndarray


def cast(
    scene: Scene, origins: ArrayLike, directions: ArrayLike, max_distance: float = np.inf
) -> Hits:
    """Find what each ray hits first. A ray that starts inside a solid passes out of it.

    Args:
        origins: (N, 3), or (3,) for all rays, in the world.
        directions: (N, 3), of any length but zero.
        max_distance: Surfaces further than this, in metres, are missed.
    """
    start = np.ascontiguousarray(np.atleast_2d(np.asarray(origins, dtype=float)))
    rays = np.array(directions, dtype=float, order='C')
    if rays.ndim != 2 or rays.shape[1] != 3 or start.shape not in ((1, 3), rays.shape):
        raise ValueError(
            'directions must have shape (N, 3) and origins (N, 3) or (3,), '
            f'got {rays.shape} and {np.shape(origins)}.'
        )
    length = np.sqrt(np.einsum('ij,ij->i', rays, rays))
    if not (np.isfinite(start).all() and np.isfinite(length).all() and length.all()):
        raise ValueError('origins and directions must be finite, and no direction may be zero.')
    if not max_distance > 0:
        raise ValueError(f'max_distance must be positive, got {max_distance}.')
    rays /= length[:, None]

    distance = np.full(len(rays), np.inf)
    normal = np.zeros((len(rays), 3), np.float32)
    primitive = np.full(len(rays), -1, np.int32)
    cast_rays(
        (scene.shape, scene.to_unit, scene.form),
        (scene.bvh.bounds, scene.bvh.starts, scene.bvh.order),
        start,
        rays,
        min(float(max_distance), sys.float_info.max),
        np.empty((_MAX_TREE_DEPTH + 1, 2)),
        (distance, normal, primitive),
    )
    hit = primitive >= 0
    label, instance = scene.label[primitive] * hit, scene.instance[primitive] * hit
    return Hits(distance, normal, primitive, label, instance)
