"""A pinhole camera that sees colour, depth and labels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ..errors import check_number
from .light import Light
from .patterns import Surface, mix, noise
from .raycast import Hits, cast
from .scene import Label, Scene
from .textures import Textures

# Extra rays within a pixel that lies on an outline, as offsets in u and v.
_SUBPIXELS = ((-0.33, 0.25), (0.33, -0.25))
_CROWN_DEPTH = 4.5  # metres that a ray skips to see through a bare tree


@dataclass(frozen=True)
class Camera:
    """A forward-looking camera with x to the right, y down and z ahead.

    Attributes:
        width, height: Of the image, in pixels.
        fx, fy, cx, cy: In pixels. Pixel centres are whole numbers, so the pixel (u, v) at depth z
            is the point ((u - cx) z / fx, (v - cy) z / fy, z).
        mount: Height above the ground, in metres.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    mount: float = 1.4

    def __post_init__(self) -> None:
        for name in ('width', 'height'):
            check_number(name, getattr(self, name), 1, whole=True)
        for name in ('fx', 'fy', 'mount'):
            check_number(name, getattr(self, name), 0.01)
        for name in ('cx', 'cy'):
            check_number(name, getattr(self, name), -math.inf)

    @classmethod
    def centred(cls, width: int, height: int, focal: float, mount: float = 1.4) -> Camera:
        """Return a camera with square pixels whose axis meets the middle of the image."""
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, mount)

    def to_world(self, pose: ArrayLike) -> np.ndarray:
        """Return the (4, 4) camera-to-world map, for a (4, 4) vehicle-to-world pose."""
        vehicle = np.asarray(pose, dtype=float)
        if vehicle.shape != (4, 4):
            raise ValueError(f'pose must have shape (4, 4), got {vehicle.shape}.')
        return vehicle @ [[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, self.mount], [0, 0, 0, 1]]


class Picture(NamedTuple):
    """What a camera saw. All but the colour come from the one ray through each pixel's centre.

    Attributes:
        image: (H, W, 3) uint8 RGB.
        depth: (H, W) float32 metres along the optical axis; infinity for the sky.
        labels: (H, W) :class:`Label`; ``NOTHING`` for the sky.
        instances: (H, W) object id; 0 for the ground and the sky.
    """

    image: np.ndarray
    depth: np.ndarray
    labels: np.ndarray
    instances: np.ndarray


def render(
    scene: Scene, camera: Camera, pose: ArrayLike, rng: Generator, look: str = 'daylight'
) -> Picture:
    """Photograph a scene from a (4, 4) vehicle-to-world pose, such as one of ``scene.poses``.

    Args:
        rng: Draws the light, the textures and the noise. Depth and labels do not depend on it.
        look: ``'daylight'`` (any weather), ``'bright'`` or ``'dusk'``.
    """
    to_world, size = camera.to_world(pose), (camera.height, camera.width)
    light = Light.draw(look, rng)
    shader = _Shader(scene, light, Textures(scene, rng), camera.fx, to_world[:3, 3])

    def rays_through(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = (u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy
        cosine = 1 / np.sqrt(x * x + y * y + 1)
        return np.stack([x * cosine, y * cosine, cosine], axis=1) @ to_world[:3, :3].T, cosine

    v, u = np.indices(size).reshape(2, -1)
    rays, cosine = rays_through(u, v)
    hits = cast(scene, shader.origin, rays)
    exposed = shader.exposure(rays, hits, size, rng)
    radiance = shader.shade(rays, hits, exposed)

    labels, instances = hits.label.reshape(size), hits.instance.reshape(size)
    kinds = labels.astype(np.uint8)
    edge = np.flatnonzero(cv2.morphologyEx(kinds, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)))
    rays = np.concatenate([rays_through(u[edge] + a, v[edge] + b)[0] for a, b in _SUBPIXELS])
    extra = shader.shade(rays, cast(scene, shader.origin, rays), exposed[np.tile(edge, 2)])
    # Averaging square roots keeps a bright sky from eating into outlines.
    samples = np.concatenate([radiance[edge], extra]).reshape(3, len(edge), 3)
    radiance[edge] = np.sqrt(samples).mean(axis=0) ** 2

    image = light.develop(radiance.reshape(*size, 3), labels != Label.NOTHING, rng)
    depth = (hits.distance * cosine).astype(np.float32).reshape(size)
    return Picture(image, depth, labels, instances)


@dataclass(frozen=True)
class _Shader:
    """Finds the light that comes back along unit rays from ``origin``."""

    scene: Scene
    light: Light
    textures: Textures
    focal: float
    origin: np.ndarray

    def exposure(
        self, rays: np.ndarray, hits: Hits, size: tuple[int, int], rng: Generator
    ) -> np.ndarray:
        """Return (N, 2) shares of the sun and of the sky that reach each pixel's surface.

        One pixel in nine is tested, which is faster and also softens the shadows.
        """
        grid = np.arange(len(rays)).reshape(size)
        grid = grid[min(1, size[0] - 1) :: 3, min(1, size[1] - 1) :: 3]
        solid = hits.primitive[grid] >= 0
        rows = grid[solid]
        points = self.origin + rays[rows] * hits.distance[rows, None] + 0.03 * hits.normal[rows]
        to_sun = np.broadcast_to(self.light.to_sun, points.shape)
        to_sky = rng.normal((0, 0, 1), 0.2, points.shape) + 0.5 * hits.normal[rows]
        shares = np.ones((*grid.shape, 2), np.float32)
        shadow = cast(self.scene, points, to_sun, 80.0)
        shares[solid, 0] = np.where(shadow.label == Label.VEGETATION, 0.3, shadow.primitive < 0)
        shares[solid, 1] = np.where(cast(self.scene, points, to_sky, 1.2).primitive < 0, 1, 0.15)
        return cv2.resize(cv2.GaussianBlur(shares, (3, 3), 0.6), size[::-1]).reshape(-1, 2)

    def shade(self, rays: np.ndarray, hits: Hits, exposed: np.ndarray) -> np.ndarray:
        """Return (N, 3) linear colours."""
        radiance = self._opaque(rays, hits, exposed)
        # A bare crown keeps its label and depth, as in real annotations, but is seen through.
        rows = np.flatnonzero(hits.label == Label.VEGETATION)
        rows = rows[self.textures.is_bare(hits.primitive[rows])]
        rays, distance = rays[rows], hits.distance[rows]
        skip = distance + _CROWN_DEPTH
        behind = cast(self.scene, self.origin + rays * skip[:, None], rays)
        behind = behind._replace(distance=behind.distance + skip)
        backdrop = self._opaque(rays, behind, exposed[rows])

        gap = _gaps(self.scene, hits.primitive[rows], self.origin, rays)
        radiance[rows] = mix(np.sqrt(radiance[rows]), np.sqrt(np.minimum(backdrop, 2.5)), gap) ** 2
        return radiance

    def _opaque(self, rays: np.ndarray, hits: Hits, exposed: np.ndarray) -> np.ndarray:
        light, rays = self.light, rays.astype(np.float32)
        distance = np.where(hits.primitive < 0, 0, hits.distance).astype(np.float32)
        points = self.origin.astype(np.float32) + rays * distance[:, None]
        blur = distance / np.float32(self.focal)
        everything = Surface(points, hits.normal, blur, hits.primitive, hits.instance)
        albedo = np.zeros_like(rays)
        for label in list(Label)[1:]:
            rows = np.flatnonzero(hits.label == label.value)
            if rows.size:
                albedo[rows] = self.textures.albedo(label, everything.take(rows))

        sun = np.maximum(hits.normal @ light.to_sun, 0) * exposed[:, 0]
        ambient = (0.72 + 0.28 * hits.normal[:, 2]) * exposed[:, 1]
        incoming = np.stack([sun, ambient], axis=1) @ np.stack([light.sun, light.ambient])
        haze = 1 - np.exp(-distance / np.float32(light.visibility))
        radiance = mix(np.maximum(albedo, 0) * incoming, np.minimum(light.horizon, 1.5), haze)
        sky = np.flatnonzero(hits.primitive < 0)
        radiance[sky] = light.sky(rays.take(sky, axis=0))
        return radiance


def _gaps(scene: Scene, crown: np.ndarray, origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return the share of each ray that passes between the twigs of the primitive ``crown``."""
    maps = scene.to_world[crown]
    to_centre = maps[:, :, 3] - origin
    offset = rays * (rays * to_centre).sum(axis=1, keepdims=True) - to_centre
    across = offset[:, 0] * rays[:, 1] - offset[:, 1] * rays[:, 0]
    rim = (across / np.hypot(maps[:, 0, 0], maps[:, 1, 0])) ** 2 + (
        offset[:, 2] / maps[:, 2, 2]
    ) ** 2
    # Branches and twigs are the zero lines of noise that fans out from under the crown.
    up = offset[:, 2] + 1.2 * maps[:, 2, 2]
    angle, reach = np.arctan2(across, up) + crown % 17, np.hypot(across, up)
    branch = np.clip(5 * np.abs(noise(1.2 * angle, reach / 7)), 0, 1)
    twig = np.clip(0.35 + np.abs(noise(7 * angle, reach)), 0, 1)
    return np.clip(branch * twig * (0.6 + 0.4 * rim) + 0.15 * rim, 0, 1)
