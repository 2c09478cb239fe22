"""Colours the ground: asphalt and its markings, kerbs, paving and grass."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from .ground import ROW
from .patterns import (
    WHITE,
    YELLOW,
    Surface,
    band,
    colours,
    mix,
    noise,
    pick,
    speckle,
    stripes,
    wrap,
)
from .scene import Label, Scene, Shape

_ASPHALT = colours('6c6c6e 626366 747372 5a5b60 706c6c 78787a')
_PAVING = colours('8a8884 7c7a78 948e84 6e6c6c 86787a 807c74 757577')
_GRASS = colours('5c7434 687c38 4c6030 6c7040 625c42')
_KERB, _CYCLE_LANE = colours('9a9892 80605e')
_WIDEST_ROAD = 12.0  # half of it, in metres; a row that is wider holds a side street


class Course:
    """A street's centre line and kerbs, read from its mesh, which is symmetric about the road."""

    def __init__(self, scene: Scene) -> None:
        ground = scene.shape == Shape.TRIANGLE
        maps, label = scene.to_world[ground], scene.label[ground]
        corners = maps[:, None, :, 3] + np.stack([0 * maps[..., 0], maps[..., 0], maps[..., 1]], 1)
        self._start = float(corners[..., 0].min(initial=0))
        x, y, z = corners.transpose(2, 0, 1)
        line = np.rint((x - self._start) / ROW).astype(int)
        count = line.max(initial=0) + 1
        low, high = np.full(count, 1e6), np.full(count, -1e6)
        np.minimum.at(low, line.ravel(), y.ravel())
        np.maximum.at(high, line.ravel(), y.ravel())
        self._s, self._centre = self._start + ROW * np.arange(count), (low + high) / 2

        t = y - self._centre[line]
        middle = np.abs(t) < 1
        self._level = np.zeros(count)
        self._level[line[middle]] = z[middle]
        road = np.isin(label, (Label.ROAD, Label.PARKING))
        self._kerbs = np.zeros((count, 2), np.float32)
        side = (t[road].mean(axis=1) > 0).astype(int)
        np.maximum.at(self._kerbs, (line[road].min(axis=1), side), np.abs(t[road]).max(axis=1))

    def level(self, x: np.ndarray) -> np.ndarray:
        """Return the height of the road at each x."""
        return np.interp(x, self._s, self._level).astype(np.float32)

    def locate(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the street coordinates s and t of (N, 3) points, and the kerb's |t| there."""
        s = point[:, 0]
        t = point[:, 1] - np.interp(s, self._s, self._centre).astype(np.float32)
        row = ((s - self._start) / ROW).astype(int)
        return s, t, self._kerbs.take(2 * row + (t > 0), mode='clip')


class GroundTextures:
    """One random finish for all the ground of a picture. Methods return (N, 3) albedo."""

    def __init__(self, course: Course, rng: Generator) -> None:
        self._course = course
        self._road, self._walk = rng.random((2, 12)).tolist()

    def road(self, surface: Surface) -> np.ndarray:
        s, t, kerb = self._course.locate(surface.point)
        dice, blur = self._road, surface.blur
        inside = kerb - np.abs(t)
        shade = 1 + (0.04 + 0.12 * dice[1]) * noise(s / 7, t / 1.8)
        shade += (0.06 + 0.25 * dice[2]) * speckle(s * 22, t * 60) / (1 + 50 * blur)
        shade += 0.14 * dice[3] * np.clip(speckle(s / 9, t / 1.7), -2, 2)  # repairs
        shade *= 1 - 0.35 * band(inside, 0.14, 0.2)  # dirt in the gutter
        albedo = pick(_ASPHALT, dice[0]) * shade[:, None]

        wear = np.clip(0.75 + 0.18 * noise(s * 1.5, t * 3), 0, 1) * (kerb < _WIDEST_ROAD)
        if dice[4] < 0.55:
            lines = band(np.abs(inside - 0.36) - 0.08, 0.04, blur)
            albedo = mix(albedo, YELLOW, 0.7 * lines * wear)
        if dice[5] < 0.1:
            albedo = mix(albedo, _CYCLE_LANE, band(inside - 0.9, 0.6, blur) * wear)
        if dice[9] < 0.12:  # a box junction
            grid = np.maximum(*(stripes(s + way * t, 3.0, 0.06, 4 * blur) for way in (1, -1)))
            albedo = mix(albedo, YELLOW, 0.7 * grid * (np.abs(wrap(s, 45.0)) < 8) * (inside > 0.5))
        return mix(albedo, WHITE, self._white_paint(s, t, inside, blur) * wear)

    def _white_paint(
        self, s: np.ndarray, t: np.ndarray, inside: np.ndarray, blur: np.ndarray
    ) -> np.ndarray:
        dice = self._road
        # The road is seen at a glancing angle, so a pixel is far longer than it is wide.
        long_blur = blur * (1 + 300 * blur)
        dashes = stripes(s, 6.0, 0.3 + 0.45 * dice[6], long_blur)
        paint = band(t, 0.06, blur) * dashes * (dice[7] < 0.85)
        if dice[7] < 0.15:  # a hatched strip between the lanes
            hatch = stripes(s + 1.5 * t, 2.5, 0.12, long_blur) * band(t, 0.6, blur)
            paint = hatch + band(np.abs(t) - 0.65, 0.05, blur) * dashes
        if dice[5] < 0.4:
            paint += band(inside - 1.5, 0.055, blur) * (dashes if dice[8] < 0.6 else 1)
        if dice[10] < 0.4:  # arrows
            along, across = wrap(s, 27.0), np.abs(t) - 1.7
            half = np.where(along > 0.6, np.maximum(2 - along, 0) * 0.24, 0.07)
            paint += band(across, half, blur) * band(along, 2.0, long_blur)
        if dice[11] < 0.4:  # stop lines and studs at crossings
            along = wrap(s + 11, 38.0)
            paint += band(along, 0.15, long_blur) * (t > 0)
            paint += band(np.abs(along - 3.5) - 1.4, 0.08, long_blur) * stripes(t, 0.6, 0.3, blur)
        return np.minimum(paint, 1)

    def sidewalk(self, surface: Surface) -> np.ndarray:
        s, t, kerb = self._course.locate(surface.point)
        dice, blur = self._walk, surface.blur
        shade = 1 + 0.1 * noise(s / 3, t / 1.5) + 0.1 * speckle(s * 25, t * 40) / (1 + 50 * blur)
        if dice[1] < 0.6:
            slab = 0.25 + 0.5 * dice[2]
            shade += 0.09 * speckle(s / slab + 0.5, t / slab + 0.5)
            shade *= 1 - 0.5 * np.maximum(
                stripes(s, slab, 0.05, 4 * blur), stripes(t, slab, 0.04, blur)
            )
        beyond = np.abs(t) - kerb
        albedo = mix(
            pick(_PAVING, dice[0]), _KERB * (0.6 + 0.7 * dice[3]), band(beyond, 0.15, blur)
        )
        shade *= 1 - 0.4 * band(beyond - 0.16, 0.015, blur)
        shade *= 0.65 + 0.35 * np.abs(surface.normal[:, 2])
        return albedo * shade[:, None]

    def terrain(self, surface: Surface) -> np.ndarray:
        x, y, _ = surface.point.T
        albedo = mix(
            pick(_GRASS, self._walk[4]), _GRASS[-1], np.clip(0.4 * noise(x / 4, y / 4), 0, 1)
        )
        return albedo * np.exp(0.15 * noise(x, y) + 0.2 * speckle(x * 14, y * 25))[:, None]
