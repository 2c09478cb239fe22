"""The ground of a street: a painted grid that bends, climbs and steps up at kerbs.

Street coordinates are ``s`` along the street and ``t`` to the left of its centre line, in metres.
The world position is x = s, y = t + bend(s). Unlike an offset along the normal, this shear never
folds over, however far from the road.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .scene import Label, SceneBuilder, rotation

ROW = 2.0  # the length of a cell along the street
_HALF_WIDTH = 130.0
_REFLECTANCE = {Label.ROAD: 0.28, Label.PARKING: 0.3, Label.SIDEWALK: 0.38, Label.TERRAIN: 0.45}


class Waves:
    """A smooth random function of one coordinate, whose slope is typically ``slope``."""

    def __init__(self, rng: np.random.Generator, wavelength: float, slope: float) -> None:
        self._frequency = 2 * np.pi / (wavelength * rng.uniform(0.6, 1.6, 3))
        self._phase = rng.uniform(0, 2 * np.pi, 3)
        self._slope = slope / np.sqrt(1.5)

    def __call__(self, x: ArrayLike) -> np.ndarray:
        angle = np.multiply.outer(x, self._frequency) + self._phase
        return (np.sin(angle) * self._slope / self._frequency).sum(axis=-1)

    def slope(self, x: ArrayLike) -> np.ndarray:
        angle = np.multiply.outer(x, self._frequency) + self._phase
        return np.cos(angle).sum(axis=-1) * self._slope


class GroundPlan:
    """A grid of cells from ``start`` to ``end``, each with a label and a lift above the road.

    All of it is terrain until it is painted. Cells are about half a metre wide near the road.
    """

    def __init__(self, rng: np.random.Generator, start: float, end: float) -> None:
        self.column = rng.uniform(0.45, 0.6)
        edges = list(np.arange(23) * self.column)
        while edges[-1] < _HALF_WIDTH:
            edges.append(edges[-1] + 1.3 * (edges[-1] - edges[-2]))
        self.s = np.arange(start, end + ROW, ROW)
        self.t = np.concatenate([-np.array(edges[:0:-1]), edges])
        self.label = np.full((len(self.s) - 1, len(self.t) - 1), Label.TERRAIN, np.uint8)
        self.lift = np.zeros(self.label.shape)

    def snap(self, width: float) -> float:
        """Round a width to whole cells, so that objects line up with what is painted."""
        return round(width / self.column) * self.column

    def paint(
        self, s: tuple[float, float], t: tuple[float, float], label: Label, lift: float = 0.0
    ) -> None:
        """Set the cells between the grid lines nearest to two ranges, given in either order."""
        rows, columns = (
            slice(*sorted(int(np.abs(lines - value).argmin()) for value in ends))
            for lines, ends in ((self.s, s), (self.t, t))
        )
        self.label[rows, columns] = label
        self.lift[rows, columns] = lift


class Ground:
    """A painted plan, given its curves and relief. ``roughness`` scales the banks and bumps."""

    def __init__(self, rng: np.random.Generator, plan: GroundPlan, roughness: float) -> None:
        self._plan = plan
        self._bend = Waves(rng, 220.0, rng.uniform(0.0, 0.25))
        s, t = np.meshgrid(plan.s, plan.t, indexing='ij')
        climb = Waves(rng, 250.0, rng.uniform(0.003, 0.035))(s)
        tilt = Waves(rng, 200.0, 0.012).slope(s) * 30 * np.tanh(t / 30)
        camber = -rng.uniform(0.005, 0.025) * np.minimum(np.abs(t), 4.0)
        height = climb + tilt + camber + rng.normal(0, 0.004, s.shape)

        # Relief fades to nothing at paved cells, which keeps them smooth and the mesh closed.
        away = _distance_from_paving(plan)
        left, right = (Waves(rng, 110.0, 1.0).slope(s) + rng.normal(0.2, 0.5) for _ in range(2))
        bank = np.where(t > 0, left, right) * np.tanh((away / 6) ** 2)
        ditch = -0.3 * np.maximum(Waves(rng, 150.0, 1.0).slope(s), 0) * np.exp(-((away - 2) ** 2))
        mounds = Waves(rng, 14.0, 0.2)(s + 0.5 * t) * Waves(rng, 11.0, 0.5).slope(t - 0.5 * s)
        bumps = rng.normal(0, 0.035, s.shape)
        relief = roughness * (bank + ditch + mounds) + (0.4 + 0.6 * roughness) * bumps
        height += relief * np.minimum(away / 0.7, 1.0)
        self._vertices = np.stack([s, t + self._bend(s), height], axis=2)

    def label(self, s: float, t: float) -> Label:
        """Return the kind of ground at a place."""
        return Label(self._plan.label[self._cell(s, t)])

    def position(self, s: float, t: float) -> np.ndarray:
        """Return the (3,) world position of the surface at a place."""
        i, j = self._cell(s, t)
        height = self._height(s, t) + self._plan.lift[i, j]
        return np.array([s, t + self._bend(s), height])

    def pose(self, s: float, t: float, yaw: float = 0.0, *, upright: bool = True) -> np.ndarray:
        """Return the (4, 4) pose of something that stands at a place, ``yaw`` off the street.

        Unless ``upright``, it leans with the slope, as a vehicle does.
        """
        pose = np.eye(4)
        pose[:3, 3] = self.position(s, t)
        pitch = roll = 0.0
        if not upright:
            c, n = np.cos(yaw), np.sin(yaw)
            pitch = np.arctan((self._height(s - c, t - n) - self._height(s + c, t + n)) / 2)
            roll = np.arctan((self._height(s - n, t + c) - self._height(s + n, t - c)) / 2)
        pose[:3, :3] = rotation(yaw + np.arctan(self._bend.slope(s)), pitch, roll)
        return pose

    def add_to(self, builder: SceneBuilder) -> None:
        """Add two triangles for each cell, and two for each step between cells."""
        v, label, lift = self._vertices, self._plan.label, self._plan.lift
        cells = np.stack([v[:-1, :-1], v[1:, :-1], v[1:, 1:], v[:-1, 1:]], axis=2)
        cells[..., 2] += lift[..., None]
        _add_quads(builder, cells.reshape(-1, 4, 3), label.ravel())
        for corner, kind, level in ((v, label, lift), (v.swapaxes(0, 1), label.T, lift.T)):
            i, j = np.nonzero(level[:, :-1] != level[:, 1:])
            a, b = corner[i, j + 1], corner[i + 1, j + 1]
            near, far = level[i, j], level[i, j + 1]
            steps = np.stack([a, b, b, a], axis=1)
            steps[..., 2] += np.stack([near, near, far, far], axis=1)
            # A kerb belongs to the higher side, as in SemanticKITTI.
            _add_quads(builder, steps, np.where(near > far, kind[i, j], kind[i, j + 1]))

    def _cell(self, s: float, t: float) -> tuple[int, int]:
        plan = self._plan
        return int(plan.s[1:-1].searchsorted(s)), int(plan.t[1:-1].searchsorted(t))

    def _height(self, s: float, t: float) -> float:
        """Interpolate on the same two triangles that the mesh has."""
        i, j = self._cell(s, t)
        plan, z = self._plan, self._vertices[i : i + 2, j : j + 2, 2]
        u = min(max((s - plan.s[i]) / ROW, 0.0), 1.0)
        v = min(max((t - plan.t[j]) / (plan.t[j + 1] - plan.t[j]), 0.0), 1.0)
        corner = z[1, 0] if u > v else z[0, 1]
        return z[0, 0] * (1 - max(u, v)) + corner * abs(u - v) + z[1, 1] * min(u, v)


def _add_quads(builder: SceneBuilder, quads: np.ndarray, label: np.ndarray) -> None:
    reflectance = np.array([_REFLECTANCE.get(kind, 0.0) for kind in Label])[label]
    for corners in ([0, 1, 2], [0, 2, 3]):
        builder.add_triangles(quads[:, corners], label, reflectance)


def _distance_from_paving(plan: GroundPlan) -> np.ndarray:
    """Return each grid vertex's city-block distance from the nearest cell that is not terrain."""
    paved = np.pad(plan.label != Label.TERRAIN, 1)
    touches = paved[:-1, :-1] | paved[1:, :-1] | paved[:-1, 1:] | paved[1:, 1:]
    distance = np.where(touches, 0.0, _HALF_WIDTH)
    for x in (plan.t, plan.s):
        before = np.minimum.accumulate(distance - x, axis=1) + x
        after = np.minimum.accumulate((distance + x)[:, ::-1], axis=1)[:, ::-1] - x
        distance = np.minimum(before, after).T
    return distance
