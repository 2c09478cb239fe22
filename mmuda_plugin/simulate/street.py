"""Furnishes a street plan with buildings, plants, vehicles and people."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from . import objects
from .ground import ROW, Ground, Waves
from .layout import Frontage, Layout, Lot, SideStreet
from .scene import Label, Scene, SceneBuilder, rotation

Place = tuple[float, float]  # street coordinates (s, t)

# The street goes on this far past both ends of the route, so that no sensor sees it stop.
_MARGIN = 110.0
# Least distance between the centres of two vehicles, along the street or across it.
_CAR_GAP = (5.4, 2.0)


def make_street(seed: int | np.random.SeedSequence, length: float = 200.0) -> Scene:
    """Build a random street, the same for the same arguments.

    Args:
        length: Of the route in metres. It runs along the world's x axis from 0, and the scene
            has a pose for every metre of it that no car occupies.
    """
    if not 1 <= length < math.inf:
        raise ValueError(f'length must be at least 1 metre, got {length!r}.')
    return _Street(np.random.default_rng(seed), length).build()


class _Street:
    def __init__(self, rng: Generator, length: float) -> None:
        self.rng, self.length = rng, length
        self.start, self.end = -_MARGIN, ROW * math.ceil(length / ROW) + _MARGIN
        self.layout = Layout(rng, self.start, self.end)
        self.ground = Ground(rng, self.layout.plan, roughness=1.1 - self.layout.urban)
        self.builder = SceneBuilder()
        self.cars: list[Place] = []

    def build(self) -> Scene:
        self.ground.add_to(self.builder)
        for frontage in self.layout.frontages:
            self._roadside(frontage)
        for lot in self.layout.lots:
            if lot.frontage.built:
                self._house(lot)
            else:
                self._countryside(lot)
        for side_street in self.layout.side_streets:
            self._side_street(side_street)
        self._traffic()
        return self.builder.build(self._route())

    def _steps(self, start: float, end: float, least: float, most: float) -> Iterator[float]:
        """Yield positions from ``least`` to ``most`` apart."""
        position = start + self.rng.uniform(0, most)
        while position < end:
            yield position
            position += self.rng.uniform(least, most)

    def _is_free(self, s: float, t: float) -> bool:
        return not any(abs(s - a) < _CAR_GAP[0] and abs(t - b) < _CAR_GAP[1] for a, b in self.cars)

    def _car(self, s: float, t: float, yaw: float) -> None:
        if self._is_free(s, t):
            self.cars.append((s, t))
            pose = self.ground.pose(s, t, yaw + self.rng.normal(0, 0.025), upright=False)
            objects.add_car(self.builder, self.rng, pose)

    def _tree(self, s: float, t: float) -> None:
        if self.ground.label(s, t) == Label.TERRAIN:
            # Crowns that reach over the road are pruned to let traffic pass.
            overhangs = abs(t) < self.layout.half_width + 3.5
            clearance = self.rng.uniform(2.6, 4.0) if overhangs else self.rng.uniform(0.6, 2.6)
            objects.add_tree(self.builder, self.rng, self.ground.pose(s, t), clearance)

    def _bush(self, s: float, t: float, width: float) -> None:
        if self.ground.label(s, t) == Label.TERRAIN:
            objects.add_bush(self.builder, self.rng, self.ground.pose(s, t), width)

    def _stretches(self, a: Place, b: Place) -> Iterator[tuple[np.ndarray, float]]:
        """Cut a line into short pieces that follow the ground; yield each pose and length."""
        places = np.linspace(a, b, math.ceil(math.dist(a, b) / 2.5) + 1)
        for p, q in pairwise(self.ground.position(s, t) for s, t in places):
            x, y, z = q - p
            pose = np.eye(4)
            pose[:3, :3] = rotation(math.atan2(y, x), -math.atan2(z, math.hypot(x, y)))
            pose[:3, 3] = (p + q) / 2
            yield pose, math.hypot(x, y, z)

    def _fence(self, a: Place, b: Place, kind: str | None = None) -> None:
        kind = kind or str(self.rng.choice(['wall', 'panel', 'picket']))
        height = self.rng.uniform(*{'rail': (0.7, 0.8), 'wall': (0.4, 1.7)}.get(kind, (0.9, 1.9)))
        for pose, length in self._stretches(a, b):
            objects.add_fence(self.builder, pose, length, height, kind)

    def _hedge(self, a: Place, b: Place) -> None:
        depth, height = self.rng.uniform(0.7, 1.5), self.rng.uniform(0.8, 2.6)
        for pose, length in self._stretches(a, b):
            objects.add_hedge(self.builder, self.rng, pose, (length, depth, height))

    def _roadside(self, front: Frontage) -> None:
        """Add what stands between the lanes and the lots."""
        rng, side, span = self.rng, front.side, (front.start + 2.5, front.end - 2.5)
        # Turns an object's -y towards the road, and a car the way that its lane runs.
        facing = np.pi if side > 0 else 0.0
        if front.parking is not None:
            for s in self._steps(*span, 5.5, rng.uniform(6.5, 18.0)):
                self._car(s, side * (front.parking + rng.uniform(0, 0.2)), facing)
        if front.walk > front.kerb and rng.random() < 0.6:
            for s in self._steps(*span, 7, 16):
                self._tree(s, side * (front.kerb + front.walk) / 2)
        if front.built:
            t = side * (front.kerb + 0.4 if rng.random() < 0.5 else front.edge + 0.1)
            for s in self._steps(*span, 22, 40):
                objects.add_lamp(self.builder, rng, self.ground.pose(s, t, np.pi - facing))
        elif rng.random() < 0.3:
            t = side * (front.kerb + 0.6)
            self._fence((span[0], t), (span[1], t), 'rail')
        for s in self._steps(*span, 15, 70):
            pose = self.ground.pose(s, side * (front.kerb + rng.uniform(0.4, 1.0)), facing)
            objects.add_sign(self.builder, rng, pose)
        if front.edge > front.walk:
            for s in self._steps(*span, 2, 160 - 120 * front.urban):
                t = side * rng.uniform(front.walk + 0.3, front.edge - 0.3)
                pose = self.ground.pose(s, t, rng.normal(np.pi * rng.integers(2), 0.4))
                objects.add_person(self.builder, rng, pose)

    def _house(self, lot: Lot) -> None:
        rng, side, urban = self.rng, lot.frontage.side, lot.frontage.urban
        edge, start, end = lot.frontage.edge, lot.start + lot.drive, lot.end
        terraced = rng.random() < 0.75 * urban**2
        setback = rng.uniform(0.1, 0.6) if terraced else rng.uniform(2.5, 8.0)
        length = (end - start) * (1.0 if terraced else rng.uniform(0.65, 0.9))
        middle, depth = (start + end) / 2, rng.uniform(8, 13)
        storeys = int(rng.integers(1, 3 + round(2 * urban))) + terraced
        facing = 0.0 if side > 0 else np.pi
        pose = self.ground.pose(middle, side * (edge + setback), facing)
        objects.add_building(self.builder, rng, pose, length, depth, storeys)
        if lot.drive and rng.random() < 0.45:
            self._car(lot.start + lot.drive / 2, side * (edge + rng.uniform(2.7, 4.5)), np.pi / 2)

        behind = edge + setback + depth
        self._woods(lot, behind + 1, behind + 14, spacing=10)
        self._woods(lot, behind + 30, behind + 55, spacing=14)
        if rng.random() < 0.6:
            pose = self.ground.pose(middle, side * (behind + rng.uniform(12, 20)), facing)
            objects.add_building(self.builder, rng, pose, 0.8 * length, depth, storeys)
        if not terraced:
            self._front_garden(lot, setback)

    def _front_garden(self, lot: Lot, depth: float) -> None:
        rng, side = self.rng, lot.frontage.side
        edge, start, end = lot.frontage.edge + 0.15, lot.start + lot.drive, lot.end - 0.3
        if rng.random() < 0.55:
            self._fence((start, side * edge), (end, side * edge))
        if rng.random() < 0.6:
            t = side * (edge + rng.uniform(0.4, 0.9))
            self._hedge((start + 0.3, t), (end, t))
        if rng.random() < 0.6:
            divide = self._hedge if rng.random() < 0.55 else self._fence
            divide((end - 0.4, side * (edge + 0.3)), (end - 0.4, side * (edge + depth + 6)))
        for s in self._steps(start, end, 1, rng.uniform(3, 9)):
            width = rng.uniform(0.8, 3.2)
            self._bush(s, side * (edge + 0.35 * width + rng.uniform(0, 0.6 * depth)), width)
        if depth > 4:
            for s in self._steps(start, end, 5, 22):
                self._tree(s, side * (edge + rng.uniform(1, depth - 2)))

    def _countryside(self, lot: Lot) -> None:
        rng, side = self.rng, lot.frontage.side
        edge = lot.frontage.edge + rng.uniform(0.5, 2.0)
        if rng.random() < 0.2:
            self._fence((lot.start, side * edge), (lot.end - 0.3, side * edge))
        if rng.random() < 0.7:
            for s in self._steps(lot.start, lot.end - 1, 0.8, rng.uniform(1.5, 4.0)):
                width = rng.uniform(1.2, 4.5)
                self._bush(s, side * (edge + 0.4 * width + rng.exponential(1.2)), width)
        if rng.random() < 0.65:
            for s in self._steps(lot.start + 1, lot.end - 1, 0.2, 1.2):
                width = rng.uniform(1.0, 3.5)
                t = side * (lot.frontage.edge + 0.45 * width + rng.exponential(2.5))
                pose = self.ground.pose(s, t, upright=False)
                objects.add_undergrowth(self.builder, rng, pose, width)
        if rng.random() < 0.65:
            self._woods(lot, edge + 1, edge + 20, spacing=6.5)
        self._woods(lot, edge + 20, edge + 65, spacing=13)

    def _woods(self, lot: Lot, near: float, far: float, spacing: float) -> None:
        """Scatter trees and undergrowth over a band of a lot, about ``spacing`` apart."""
        rng = self.rng
        for _ in range(rng.poisson((lot.end - lot.start) * (far - near) / spacing**2)):
            s, t = rng.uniform(lot.start, lot.end), lot.frontage.side * rng.uniform(near, far)
            if rng.random() < 0.7:
                self._tree(s, t)
            else:
                self._bush(s, t + lot.frontage.side * 1.5, rng.uniform(2.0, 5.0))

    def _side_street(self, street: SideStreet) -> None:
        s = self.rng.choice([street.start + 1.1, street.end - 1.1])
        for t in self._steps(self.layout.half_width + 6, 60, 5.5, 25):
            self._car(s, street.side * t, street.side * np.pi / 2)

    def _traffic(self) -> None:
        lane = max(self.layout.half_width - 1.7, 1.1)
        # The sensor's own lane is the quieter one, which leaves most of the route free.
        for s in self._steps(self.start, self.end, 8, self.rng.uniform(40, 200)):
            self._car(s, self.rng.uniform(1.1, lane), np.pi)
        for s in self._steps(self.start, self.end, 50, 220):
            if not -_CAR_GAP[0] < s < _CAR_GAP[0]:
                self._car(s, -self.rng.uniform(1.1, lane), 0.0)

    def _route(self) -> np.ndarray:
        """Return the (K, 4, 4) poses of a vehicle that keeps mostly to the right."""
        rng, wander = self.rng, Waves(self.rng, 90.0, 0.3)
        reach = self.layout.half_width - 1.1
        poses = []
        for s in np.arange(0.0, self.length).tolist():
            lane = -reach * float(np.clip(0.6 + wander.slope(s), -0.2, 1.0))
            # Pull out to pass a parked car.
            t = next((t for t in (lane, lane / 2, 0.0) if self._is_free(s, t)), None)
            if t is None and s == 0:
                t = -1.0  # only oncoming traffic can be here, so every route has this pose
            if t is not None:
                turning = rng.random() < 0.08
                pose = self.ground.pose(
                    s, t, rng.normal(0, 0.4 if turning else 0.04), upright=False
                )
                # The body sways on its springs.
                pose[:3, :3] = pose[:3, :3] @ rotation(0.0, *rng.normal(0, 0.005, 2))
                poses.append(pose)
        return np.array(poses)
