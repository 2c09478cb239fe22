"""A busy town street for the camera: wider, more built up, and with traffic on the left."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from . import objects
from .ground import Ground
from .layout import Frontage, Layout, Lot
from .scene import Label, Scene, Shape, rotation
from .street import Place, _Street

_MIRROR = np.diag([1.0, -1.0, 1.0, 1.0])


def make_town(seed: int | np.random.SeedSequence, length: float = 200.0) -> Scene:
    """Build a random town street. The arguments are those of :func:`make_street`."""
    if not 1 <= length < math.inf:
        raise ValueError(f'length must be at least 1 metre, got {length!r}.')
    scene = _Town(np.random.default_rng(seed), length).build()
    # Streets are furnished for traffic on the right.
    to_world = _MIRROR[:3, :3] @ scene.to_world
    return replace(scene, to_world=to_world, poses=_MIRROR @ scene.poses @ _MIRROR)


class _Town(_Street):
    def __init__(self, rng: Generator, length: float) -> None:
        super().__init__(rng, length)
        half_width, urban = rng.choice([2.7, 3.0, 4.0]), rng.choice([0.45, 0.7, 0.8])
        while self.layout.half_width < half_width or self.layout.urban < urban:
            self.layout = Layout(rng, self.start, self.end)
        self.ground = Ground(rng, self.layout.plan, roughness=0.15)
        self.terraced = rng.choice([0.25, 0.7, 0.95])

    def build(self) -> Scene:
        # A view along the road ends in buildings or trees, not at the edge of the ground.
        for t in self._steps(-60, 60, 8, 16):
            pose = self.ground.pose(self.end - self.rng.uniform(3, 20), t, -np.pi / 2)
            if self.rng.random() < 0.5:
                self._building(pose, 14.0, int(self.rng.integers(2, 5)))
            else:
                objects.add_tree(self.builder, self.rng, pose, 1.0)
        return super().build()

    def _house(self, lot: Lot) -> None:
        rng, side, edge = self.rng, lot.frontage.side, lot.frontage.edge
        terraced = rng.random() < self.terraced
        setback = 0.0 if terraced else rng.uniform(3, 14)
        start, end = lot.start + (0 if terraced else lot.drive + 1), lot.end
        count = max(int((end - start) / rng.uniform(6, 14)), 1)
        width = (end - start) / count
        for s in start + width * (np.arange(count) + 0.5):
            t = side * (edge + setback + rng.uniform(-0.15, 0.1))
            pose = self.ground.pose(s, t, 0.0 if side > 0 else np.pi)
            self._building(
                pose, width + 0.2, int(rng.integers(2, 5) if terraced else rng.integers(1, 4))
            )
        if not terraced:
            self._front_garden(lot, setback)
            self._woods(lot, edge + setback + 12, edge + setback + 30, spacing=11)

    def _building(self, pose: np.ndarray, width: float, storeys: int) -> None:
        """Add a block that faces -y, with ledges and a roof. Its windows are left to textures."""
        rng, depth = self.rng, self.rng.uniform(8, 12)
        height = 3.0 * storeys + rng.uniform(0.4, 1.2)

        def block(
            centre: tuple[float, ...], size: tuple[float, ...], taper: Place = (1, 1)
        ) -> None:
            self.builder.add(Shape.BOX, Label.BUILDING, centre, size, taper=taper)

        self.builder.begin(pose)
        block((0, depth / 2, height / 2 - 1), (width, depth, height + 2))
        for z in (3.6, height):
            if rng.random() < 0.6:
                block((0, 0, z), (width, rng.uniform(0.2, 0.7), 0.18))
        if rng.random() < 0.3:
            block((rng.uniform(-0.2, 0.2) * width, 0, height / 2), (2.5, 0.9, height))
        if rng.random() < 0.75:
            rise = rng.uniform(2, 4)
            taper = ((1, 0), (1, 0), (0, 1), (0.5, 0))[rng.integers(4)]
            block((0, depth / 2, height + rise / 2), (width + 0.3, depth + 0.6, rise), taper)
            for x in rng.uniform(-0.45, 0.45, rng.integers(3)) * width:
                block((x, rng.uniform(1, 4), height + rise / 2), (0.6, 1.1, rise + 1))

    def _fence(self, a: Place, b: Place, kind: str | None = None) -> None:
        kind = kind or str(self.rng.choice(['panel', 'picket', 'railing', 'railing']))
        if kind != 'railing':
            super()._fence(a, b, kind)
            return
        height = self.rng.uniform(1.0, 1.7)
        for pose, length in self._stretches(a, b):
            self.builder.begin(pose)
            for z in (0.15, height - 0.05):
                self.builder.add(Shape.BOX, Label.FENCE, (0, 0, z), (length, 0.05, 0.06))
            for x in np.arange(0, length, 0.15) - length / 2:
                self.builder.add(Shape.BOX, Label.FENCE, (x, 0, height / 2), (0.03, 0.03, height))

    def _roadside(self, front: Frontage) -> None:
        super()._roadside(front)
        rng, side, span = self.rng, front.side, (front.start + 1, front.end - 1)
        for s in self._steps(*span, 10, 45):
            self._post(
                self.ground.pose(s, side * (front.kerb + rng.uniform(0.4, 1.4)), rng.normal(0, 0.2))
            )
        for s in self._steps(*span, 25, 70):
            pose = self.ground.pose(s, side * (front.kerb + 0.5), 0.0 if side > 0 else np.pi)
            objects.add_lamp(self.builder, rng, pose)
        for s in self._steps(*span, 20, 80):
            end, t = min(s + rng.uniform(6, 18), front.end), side * (front.kerb + 0.3)
            if rng.random() < 0.55:
                self._fence((s, t), (end, t), 'railing')
                continue
            for place in np.arange(s, end, 2.2):
                self.builder.begin(self.ground.pose(place, t))
                self.builder.add(Shape.CYLINDER, Label.POLE, (0, 0, 0.45), (0.13, 0.13, 1.1))
        if front.edge > front.walk:
            for s in self._steps(*span, 0.6, rng.uniform(7, 30)):
                self._person(s, side * rng.uniform(front.walk + 0.3, front.edge - 0.4))

    def _person(self, s: float, t: float, yaw: float = 0.0) -> None:
        pose = self.ground.pose(s, t, yaw + self.rng.normal(np.pi * self.rng.integers(2), 0.5))
        pose[:3, :2] *= self.rng.uniform(1.05, 1.25)  # coats
        objects.add_person(self.builder, self.rng, pose)

    def _post(self, pose: np.ndarray) -> None:
        """Add a road sign, a direction board or a traffic signal, which is labelled as a sign."""
        rng, kind = self.rng, self.rng.random()
        if kind < 0.35:
            objects.add_sign(self.builder, rng, pose)
            return
        size = (0.25, 0.36, 1.0) if kind < 0.65 else (0.03, *rng.uniform(0.6, 1.4, 2))
        top = rng.uniform(1.6, 2.5) + size[2]
        self.builder.begin(pose)
        self.builder.add(Shape.CYLINDER, Label.POLE, (0, 0, top / 2 - 0.2), (0.11, 0.11, top))
        self.builder.add(Shape.BOX, Label.SIGN, (-0.06 - size[0] / 2, 0, top - size[2] / 2), size)

    def _traffic(self) -> None:
        rng, lane = self.rng, max(self.layout.half_width - 1.5, 1.4)
        for s in self._steps(self.start, self.end, 6, rng.uniform(20, 80)):
            self._car(s, rng.uniform(1.4, lane), np.pi)
        # The start is left free, so that even the shortest route has a pose.
        for s in self._steps(8, self.end, 12, rng.uniform(60, 160)):
            self._car(s, -rng.uniform(1.3, lane), 0.0)
        for s in self._steps(self.start, self.end, 30, 200):
            t = rng.choice([-1, 1]) * (self.layout.half_width - 0.4)
            self._person(s, t, np.pi / 2)

    def _route(self) -> np.ndarray:
        rng, poses = self.rng, []
        for s in np.arange(0.0, self.length).tolist():
            t = min(rng.uniform(1.1, 3.0) - self.layout.half_width, -0.8)
            if not self._is_free(s, t):
                t = -0.6  # pull out to pass a parked car
            if s > 0 and not self._is_free(s, t):
                continue
            yaw = rng.normal(0, 0.5 if rng.random() < 0.15 else 0.06)
            pose = self.ground.pose(s, t, yaw, upright=False)
            # Dashboard cameras look slightly up, and are seldom quite level.
            pose[:3, :3] = pose[:3, :3] @ rotation(
                0.0, rng.normal(-0.025, 0.02), rng.normal(0, 0.01)
            )
            poses.append(pose)
        return np.array(poses)
