"""The things in a street. Each function adds one instance, standing on a (4, 4) pose."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from .scene import Label, SceneBuilder, Shape

BOX, CYLINDER, ELLIPSOID = Shape.BOX, Shape.CYLINDER, Shape.ELLIPSOID
# Upright things reach this far into the ground, so that no slope leaves a gap under them.
_FOOTING = 0.5
_STOREY = 2.9

# Length, height and bonnet height in metres, then the cabin's ends as shares of the length.
_CAR_KINDS = (
    (3.9, 1.48, 0.92, -0.49, 0.27),  # hatchback
    (4.6, 1.43, 0.90, -0.36, 0.24),  # saloon
    (4.6, 1.48, 0.90, -0.49, 0.23),  # estate
    (4.5, 1.70, 1.05, -0.49, 0.24),  # off-roader
    (4.9, 1.92, 1.10, -0.50, 0.35),  # van
)


def add_car(builder: SceneBuilder, rng: Generator, pose: np.ndarray) -> None:
    """A body, a glass cabin under a roof, and four wheels; at most 5.2 m long and 1.9 m wide."""
    kind = rng.choice(len(_CAR_KINDS), p=(0.33, 0.25, 0.2, 0.14, 0.08))
    length, height, belt, back, front = _CAR_KINDS[kind]
    length, height, belt = np.array([length, height, belt]) * rng.uniform(0.94, 1.06, 3)
    width, floor, paint = rng.uniform(1.65, 1.9), rng.uniform(0.15, 0.25), rng.uniform(0.05, 0.5)
    builder.begin(pose)
    centre, size = (0.0, 0.0, (belt + floor) / 2), (length, width, belt - floor)
    builder.add(BOX, Label.CAR, centre, size, taper=(0.96, 0.95), rounding=0.35, reflectance=paint)

    middle, cabin = (back + front) / 2 * length, (front - back) * length
    taper = (1 - rng.uniform(0.9, 1.4) / cabin, rng.uniform(0.74, 0.84))
    base, top = belt - 0.12, height - 0.08
    centre, size = (middle, 0, (base + top) / 2), (cabin, 0.92 * width, top - base)
    builder.add(BOX, Label.CAR, centre, size, taper=taper, reflectance=0.05, glass=True)
    size = (cabin * taper[0] + 0.1, 0.92 * width * taper[1] + 0.05, 0.1)
    builder.add(BOX, Label.CAR, (middle, 0, top + 0.03), size, taper=(0.8, 0.85), reflectance=paint)
    centre, size = (middle, 0, centre[2]), (0.18, 0.93 * width, top - base)
    builder.add(BOX, Label.CAR, centre, size, taper=(1, taper[1]), reflectance=paint)

    wheel = rng.uniform(0.58, 0.7)
    for x in (-0.3 * length, 0.31 * length):
        for y in (0.11 - width / 2, width / 2 - 0.11):
            centre, size = (x, y, wheel / 2), (wheel, wheel, 0.22)
            builder.add(
                CYLINDER, Label.CAR, centre, size, angles=(0, 0, np.pi / 2), reflectance=0.08
            )


def add_person(builder: SceneBuilder, rng: Generator, pose: np.ndarray) -> None:
    """Someone in mid-stride."""
    h, stride, cloth = rng.uniform(1.5, 1.9), rng.uniform(0, 0.35), rng.uniform(0.1, 0.5)
    builder.begin(pose)
    builder.add(ELLIPSOID, Label.PERSON, (0, 0, h - 0.12), (0.2, 0.17, 0.24))
    torso = (0.26, 0.4, 0.4 * h)
    builder.add(BOX, Label.PERSON, (0, 0, 0.67 * h), torso, rounding=0.6, reflectance=cloth)
    for side in (-1, 1):
        # A leg from the hip, and an arm from the shoulder that swings the other way.
        for y, joint, length, girth, swing in (
            (0.09, 0.5 * h, 0.51 * h, 0.15, side * stride),
            (0.23, 0.82 * h, 0.38 * h, 0.09, -side * stride),
        ):
            centre = (-np.sin(swing) * length / 2, side * y, joint - np.cos(swing) * length / 2)
            size = (girth, girth, length)
            builder.add(
                CYLINDER, Label.PERSON, centre, size, angles=(0, swing, 0), reflectance=cloth
            )


def add_tree(builder: SceneBuilder, rng: Generator, pose: np.ndarray, clearance: float) -> None:
    """A broadleaf tree or a conifer, whose crown starts about ``clearance`` above the ground."""
    radius, leaf = rng.uniform(1.3, 3.8), rng.uniform(0.1, 0.25)
    height = radius * rng.uniform(1.8, 3.0)
    girth = radius * rng.uniform(0.08, 0.17)
    builder.begin(pose)
    trunk = clearance + 0.5 * height + _FOOTING
    centre, lean = (0.0, 0.0, trunk / 2 - _FOOTING), (0, *rng.normal(0, 0.04, 2))
    builder.add(CYLINDER, Label.TRUNK, centre, (girth, girth, trunk), angles=lean, reflectance=0.35)
    if rng.random() < 0.2:
        for tier in range(5):
            across = 1.6 * radius * (1 - tier / 5.5)
            centre = (0, 0, clearance + height * (0.2 + 0.25 * tier))
            _add_foliage(builder, rng, centre, (across, across, 0.45 * height), 0.6 * leaf)
        return
    middle, crown = np.array([0, 0, clearance + height / 2]), np.array([radius, radius, height / 2])
    _add_foliage(builder, rng, middle, 1.5 * crown, leaf)
    for _ in range(6):
        offset = rng.normal(size=3)
        offset *= 0.6 * crown / np.linalg.norm(offset)
        _add_foliage(builder, rng, middle + offset, crown * rng.uniform(0.7, 1.1, 3), leaf)


def add_bush(builder: SceneBuilder, rng: Generator, pose: np.ndarray, width: float) -> None:
    """A few lumps of foliage, about ``width`` across."""
    height, leaf = width * rng.uniform(0.5, 1.3), rng.uniform(0.03, 0.09)
    builder.begin(pose)
    whole = np.array([width, width, 2 * height])
    _add_foliage(builder, rng, (0, 0, 0.25 * height), whole * (0.85, 0.75, 0.65), leaf)
    for _ in range(7):
        offset = rng.normal(size=3)
        offset[2] = abs(offset[2])
        offset *= 0.36 * whole / np.linalg.norm(offset)
        _add_foliage(builder, rng, offset, width * rng.uniform(0.25, 0.55, 3), 1.4 * leaf)


def add_undergrowth(builder: SceneBuilder, rng: Generator, pose: np.ndarray, width: float) -> None:
    """A low, loose patch of weeds or brambles, about ``width`` across."""
    size = (width, width * rng.uniform(0.7, 1.0), rng.uniform(0.8, 2.2))
    builder.begin(pose)
    _add_foliage(builder, rng, (0, 0, 0), size, rng.uniform(0.03, 0.08))


def add_hedge(
    builder: SceneBuilder, rng: Generator, pose: np.ndarray, size: tuple[float, float, float]
) -> None:
    """A stretch of clipped hedge along x, of this length, depth and height."""
    length, depth, height = np.array(size) * (1.0, *rng.uniform(0.92, 1.08, 2))
    builder.begin(pose)
    builder.add(
        BOX,
        Label.VEGETATION,
        (0, 0, (height - _FOOTING) / 2),
        (length + 0.4, depth, height + _FOOTING),
        taper=(1, rng.uniform(0.7, 1)),
        rounding=rng.uniform(0.1, 0.45),
        leaf_size=rng.uniform(0.02, 0.045),
        reflectance=rng.uniform(0.35, 0.5),
    )


def add_fence(
    builder: SceneBuilder, pose: np.ndarray, length: float, height: float, kind: str
) -> None:
    """A stretch along x of ``'wall'``, ``'panel'``, ``'picket'`` or ``'rail'`` (a guard rail)."""

    def board(x: float, width: float, depth: float, bottom: float, top: float) -> None:
        centre, size = (x, 0, (bottom + top) / 2), (width, depth, top - bottom)
        builder.add(BOX, Label.FENCE, centre, size, reflectance=0.35)

    builder.begin(pose)
    if kind == 'wall':
        board(0, length, 0.25, -_FOOTING, height)
        return
    board(-length / 2, 0.1, 0.12, -_FOOTING, height + 0.03)
    if kind == 'panel':
        board(0, length, 0.04, 0.04, height)
    elif kind == 'rail':
        board(0, length, 0.16, 0.6 * height, height)
    else:
        board(0, length, 0.18, -_FOOTING, 0.25 * height)
        board(0, length, 0.05, 0.8 * height, 0.86 * height)
        for x in np.arange(0.16, length, 0.16):
            board(x - length / 2, 0.09, 0.03, 0, height)


def add_building(
    builder: SceneBuilder,
    rng: Generator,
    pose: np.ndarray,
    length: float,
    depth: float,
    storeys: int,
) -> None:
    """A house whose front runs along x through the pose, and faces -y."""
    height, plaster = storeys * _STOREY + rng.uniform(0, 1), rng.uniform(0.2, 0.5)

    def block(centre: tuple[float, ...], size: tuple[float, ...]) -> None:
        builder.add(BOX, Label.BUILDING, centre, size, reflectance=plaster)

    builder.begin(pose)
    block((0, depth / 2, height / 2 - 2), (length, depth, height + 4))
    if rng.random() < 0.75:
        rise = rng.uniform(1.5, 4.0)
        centre, size = (0.0, depth / 2, height + rise / 2), (length + 0.7, depth + 0.7, rise)
        taper = ((1, 0), (0, 1), (0.5, 0))[rng.integers(3)]
        builder.add(BOX, Label.BUILDING, centre, size, taper=taper, reflectance=0.2)
    if rng.random() < 0.4:  # a porch or a bay
        x, tall = rng.uniform(-0.25, 0.25) * length, rng.uniform(2.3, height)
        block((x, 0, tall / 2 - 1), (0.3 * length, rng.uniform(0.4, 1.2), tall + 2))

    bays = max(int(length / rng.uniform(2.4, 4.0)), 1)
    pane, sill = rng.uniform(0.9, 1.6), rng.uniform(0.9, 1.5)
    for x in ((np.arange(bays) + 0.5) / bays - 0.5) * length:
        for z in np.arange(storeys) * _STOREY + sill:
            centre, size = (x, 0, z + 0.6), (pane, 0.04, 1.2)
            builder.add(BOX, Label.BUILDING, centre, size, reflectance=0.08, glass=True)
            block((x, 0, z - 0.03), (pane + 0.2, 0.2, 0.06))


def add_lamp(builder: SceneBuilder, rng: Generator, pose: np.ndarray) -> None:
    """A street lamp whose arm points along -y."""
    height, arm = rng.uniform(4.5, 9.0), rng.uniform(0.5, 2.0)
    _begin_pole(builder, pose, height, rng.uniform(0.1, 0.22))
    builder.add(BOX, Label.POLE, (0, -arm / 2, height), (0.15, arm, 0.12))


def add_sign(builder: SceneBuilder, rng: Generator, pose: np.ndarray) -> None:
    """A round, square or triangular plate on a post, facing along x."""
    height, width = rng.uniform(2.2, 3.1), rng.uniform(0.5, 0.85)
    _begin_pole(builder, pose, height, 0.07)
    shape, taper = ((ELLIPSOID, (1, 1)), (BOX, (1, 1)), (BOX, (1, 0)))[rng.integers(3)]
    centre, size = (-0.055, 0, height - width / 2), (0.03, width, width)
    builder.add(shape, Label.SIGN, centre, size, taper=taper, reflectance=0.95)


def _begin_pole(builder: SceneBuilder, pose: np.ndarray, height: float, girth: float) -> None:
    builder.begin(pose)
    centre, size = (0, 0, (height - _FOOTING) / 2), (girth, girth, height + _FOOTING)
    builder.add(CYLINDER, Label.POLE, centre, size)


def _add_foliage(
    builder: SceneBuilder,
    rng: Generator,
    centre: np.ndarray | tuple[float, ...],
    size: np.ndarray | tuple[float, ...],
    leaf_size: float,
) -> None:
    builder.add(
        ELLIPSOID,
        Label.VEGETATION,
        tuple(centre),
        tuple(size),
        angles=(rng.uniform(0, np.pi), 0, 0),
        leaf_size=leaf_size,
        reflectance=rng.uniform(0.3, 0.55),
    )
