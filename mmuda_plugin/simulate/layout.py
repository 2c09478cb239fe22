"""Lays a street out in plan: the road, side streets, and the lots between them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from .ground import ROW, GroundPlan, Waves
from .scene import Label

_FAR = 1000.0  # beyond the edge of any plan
_DRIVE_DEPTH = 7.0


@dataclass(frozen=True)
class Frontage:
    """One side of the street between two junctions.

    Attributes:
        side: 1 on the left, -1 on the right.
        start, end: Along the street.
        built: Whether houses line it, rather than fields and woods.
        urban: From 0 (open country) to 1 (town centre).
        parking: How far out parked cars stand, or None for no parking.
        kerb, walk, edge: How far out the verge, the sidewalk and the lots begin. A strip that
            is absent has no width.
    """

    side: int
    start: float
    end: float
    built: bool
    urban: float
    parking: float | None
    kerb: float
    walk: float
    edge: float


@dataclass(frozen=True)
class Lot:
    """A property. Its first ``drive`` metres along the street are a paved entrance."""

    frontage: Frontage
    start: float
    end: float
    drive: float


@dataclass(frozen=True)
class SideStreet:
    """A road that leaves the street on one side, between ``start`` and ``end``."""

    side: int
    start: float
    end: float


class Layout:
    """A random street plan from ``start`` to ``end``, both multiples of ``ROW``."""

    def __init__(self, rng: Generator, start: float, end: float) -> None:
        self._rng = rng
        self.plan = GroundPlan(rng, start, end)
        wide = rng.random() < 0.15
        self.half_width = self.plan.snap(rng.uniform(4.0, 6.5) if wide else rng.uniform(2.2, 3.4))
        self.urban = rng.uniform(0.3, 0.85)
        self.frontages: list[Frontage] = []
        self.lots: list[Lot] = []
        self.side_streets: list[SideStreet] = []

        # The character drifts, so that even one street has both town and country.
        drift = Waves(rng, 350.0, 0.22)
        junctions = self._divide(start, end, 36.0, 90.0)
        for side in (1, -1):
            for begin, finish in pairwise(junctions):
                urban = float(np.clip(self.urban + drift.slope(begin), 0, 1))
                width = ROW * int(rng.integers(3, 5)) if rng.random() < 0.25 + 0.4 * urban else 0
                frontage = self._add_frontage(side, begin + width, finish, urban)
                if width:
                    self.side_streets.append(SideStreet(side, begin, begin + width))
                    self.plan.paint((begin, begin + width), (0, side * _FAR), Label.ROAD)
                    if frontage.edge > frontage.walk:
                        corner = (frontage.start, frontage.start + ROW)
                        across = (side * frontage.kerb, side * _FAR)
                        self.plan.paint(corner, across, Label.SIDEWALK, 0.12)
        self.plan.paint((start, end), (-self.half_width, self.half_width), Label.ROAD)

    def _divide(self, start: float, end: float, shortest: float, longest: float) -> list[float]:
        """Cut a stretch at grid lines into pieces; the last takes up what is left."""
        cuts = [start]
        while True:
            cut = cuts[-1] + ROW * round(self._rng.uniform(shortest, longest) / ROW)
            if cut > end - shortest:
                return [*cuts, end]
            cuts.append(cut)

    def _add_frontage(self, side: int, start: float, end: float, urban: float) -> Frontage:
        rng, plan = self._rng, self.plan
        built = rng.random() < 1.6 * urban
        paved = rng.random() < (0.92 if built else 0.45)
        bay = plan.snap(2.1) if built and rng.random() < 0.22 else 0.0
        kerb = self.half_width + bay
        verge = not paved or rng.random() < (0.15 if built else 0.5)
        walk = kerb + plan.snap(rng.uniform(0.8, 2.5)) * verge
        edge = walk + plan.snap(rng.uniform(1.5, 2.6 + 1.8 * urban)) * paved
        parking = None
        if bay:
            parking = kerb - 1.05
        elif built and edge > 4.0 and rng.random() < 0.28:
            # Where the road is too narrow, cars mount the kerb.
            parking = max(kerb - 1.0, 2.7)
        frontage = Frontage(side, start, end, built, urban, parking, kerb, walk, edge)
        self.frontages.append(frontage)

        def paint(s: tuple[float, float], near: float, far: float, label: Label, z: float) -> None:
            plan.paint(s, (side * near, side * far), label, z)

        lift = rng.uniform(0.05, 0.16) if paved else rng.uniform(0.0, 0.06)
        paint((start, end), kerb, _FAR, Label.TERRAIN, lift + rng.uniform(0.0, 0.05))
        paint((start, end), walk, edge, Label.SIDEWALK, lift)
        paint((start, end), 0, kerb, Label.PARKING if rng.random() < 0.6 else Label.ROAD, 0.0)
        # Lots stop short of the corners, which leaves room for a side street's sidewalk.
        for begin, finish in pairwise(self._divide(start + ROW, end, 12.0, 26.0)):
            drive = 2 * ROW if built and rng.random() < 0.5 else 0.0
            self.lots.append(Lot(frontage, begin, finish, drive))
            paint((begin, begin + drive), kerb, edge + _DRIVE_DEPTH, Label.SIDEWALK, lift)
        return frontage
