"""The ray caster's compiled part.

It is one file because Numba's cache notices edits only in the file of the cached function.
Vectors are tuples, which stay in registers. A ray is moved into a primitive's unit frame without
normalising it again, so distances along it are in metres in both frames.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from .scene import Shape

Vector = tuple[float, float, float]
# The stretch of a ray inside a convex solid: entry, exit, and the normal at the entry.
Span = tuple[float, float, Vector]

_BOX, _CYLINDER, _TRIANGLE = int(Shape.BOX), int(Shape.CYLINDER), int(Shape.TRIANGLE)
_UP = (0.0, 0.0, 1.0)
# Neighbouring triangles overlap by this share of an edge, so that no ray slips between them.
_SEAM = 1e-9
_CLUMP_CELLS = 4

# With NumPy's error model, a ray parallel to a plane meets it at infinity instead of raising.
_compile = njit(cache=True, error_model='numpy')


@_compile
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_compile
def _along(origin: Vector, direction: Vector, t: float) -> Vector:
    return (
        origin[0] + t * direction[0],
        origin[1] + t * direction[1],
        origin[2] + t * direction[2],
    )


@_compile
def _transform(maps: np.ndarray, i: int, v: Vector, w: float) -> Vector:
    """Apply ``maps[i]`` to a point (w = 1) or a direction (w = 0)."""
    return (
        maps[i, 0, 0] * v[0] + maps[i, 0, 1] * v[1] + maps[i, 0, 2] * v[2] + maps[i, 0, 3] * w,
        maps[i, 1, 0] * v[0] + maps[i, 1, 1] * v[1] + maps[i, 1, 2] * v[2] + maps[i, 1, 3] * w,
        maps[i, 2, 0] * v[0] + maps[i, 2, 1] * v[1] + maps[i, 2, 2] * v[2] + maps[i, 2, 3] * w,
    )


@_compile
def _world_normal(to_unit: np.ndarray, i: int, n: Vector) -> Vector:
    return (
        to_unit[i, 0, 0] * n[0] + to_unit[i, 1, 0] * n[1] + to_unit[i, 2, 0] * n[2],
        to_unit[i, 0, 1] * n[0] + to_unit[i, 1, 1] * n[1] + to_unit[i, 2, 1] * n[2],
        to_unit[i, 0, 2] * n[0] + to_unit[i, 1, 2] * n[1] + to_unit[i, 2, 2] * n[2],
    )


@_compile
def _clip_plane(span: Span, o: Vector, d: Vector, normal: Vector, offset: float) -> Span:
    """Keep the part of a span where normal . x <= offset."""
    enter, leave, face = span
    speed, gap = _dot(normal, d), offset - _dot(normal, o)
    if speed > 0.0:
        return enter, min(leave, gap / speed), face
    if speed < 0.0:
        return (gap / speed, leave, normal) if gap / speed > enter else span
    return span if gap >= 0.0 else (math.inf, -math.inf, face)


@_compile
def _clip_ball(span: Span, o: Vector, d: Vector, radius: float) -> Span:
    """Keep the part of a span within ``radius`` of the origin."""
    enter, leave, face = span
    a, b, c = _dot(d, d), _dot(o, d), _dot(o, o) - radius * radius
    if a == 0.0 and c <= 0.0:  # along a cylinder's axis
        return span
    discriminant = b * b - a * c
    if discriminant <= 0.0:
        return math.inf, -math.inf, face
    root = math.sqrt(discriminant)
    near, leave = (-b - root) / a, min(leave, (root - b) / a)
    return (near, leave, _along(o, d, near)) if near > enter else (enter, leave, face)


@_compile
def _solid_span(shape: int, o: Vector, d: Vector, tx: float, ty: float, rounding: float) -> Span:
    span = (-math.inf, math.inf, _UP)
    if shape == _BOX:
        for sign in (-1.0, 1.0):
            span = _clip_plane(span, o, d, (sign, 0.0, (1.0 - tx) / 2), (1.0 + tx) / 2)
            span = _clip_plane(span, o, d, (0.0, sign, (1.0 - ty) / 2), (1.0 + ty) / 2)
            span = _clip_plane(span, o, d, (0.0, 0.0, sign), 1.0)
        if rounding > 0.0:
            span = _clip_ball(span, o, d, rounding + (1.0 - rounding) * math.sqrt(3.0))
        return span
    if shape == _CYLINDER:
        for sign in (-1.0, 1.0):
            span = _clip_plane(span, o, d, (0.0, 0.0, sign), 1.0)
        return _clip_ball(span, (o[0], o[1], 0.0), (d[0], d[1], 0.0), 1.0)
    return _clip_ball(span, o, d, 1.0)


@_compile
def _hash(x: int, y: int, z: int, salt: int) -> int:
    """Return 64 well-mixed bits for a lattice cell; the products wrap."""
    h = ((salt * 0x2545F4914F6CDD1D) ^ x) * 0x1B873593CC9E2D51
    h = ((h ^ y) * 0x27D4EB2F165667C5) ^ z
    h = (h ^ ((h >> 31) & 0x1FFFFFFFF)) * 0x3C79AC492BA7B653
    h = (h ^ ((h >> 33) & 0x7FFFFFFF)) * 0x1C69B3F74AC4AE35
    return h ^ ((h >> 27) & 0x1FFFFFFFFF)


@_compile
def _byte(bits: int, index: int) -> float:
    """Return one byte of a hash as a number in (-0.5, 0.5)."""
    return (((bits >> (8 * index)) & 255) - 127.5) / 256


@_compile
def _cell_exit(cell: int, size: float, origin: float, direction: float) -> float:
    if direction == 0.0:
        return math.inf
    return ((cell + (direction > 0.0)) * size - origin) / direction


@_compile
def _first_leaf(
    o: Vector, d: Vector, t: float, end: float, size: float, salt: int
) -> tuple[float, Vector]:
    """Walk a world-aligned lattice from ``t`` to ``end``; some cells hold a tilted leaf.

    Leaves come from a hash of the cell, not from a random stream. They take no memory, and yet
    every ray and every sensor sees the same ones.
    """
    p = _along(o, d, t)
    x, y, z = math.floor(p[0] / size), math.floor(p[1] / size), math.floor(p[2] / size)
    while t < end:
        exit_x = _cell_exit(x, size, o[0], d[0])
        exit_y = _cell_exit(y, size, o[1], d[1])
        leave = min(exit_x, exit_y, _cell_exit(z, size, o[2], d[2]))
        bits = _hash(x, y, z, salt)
        clump = _hash(x // _CLUMP_CELLS, y // _CLUMP_CELLS, z // _CLUMP_CELLS, ~salt)
        if _byte(bits, 0) < _byte(clump, 0):
            normal = (_byte(bits, 1), _byte(bits, 2), _byte(bits, 3))
            to_leaf = (
                (x + 0.5 + _byte(bits, 4)) * size - o[0],
                (y + 0.5 + _byte(bits, 5)) * size - o[1],
                (z + 0.5 + _byte(bits, 6)) * size - o[2],
            )
            hit = _dot(normal, to_leaf) / _dot(normal, d)
            if t < hit <= min(leave, end):
                return hit, normal
        if leave == exit_x:
            x += 1 if d[0] > 0.0 else -1
        elif leave == exit_y:
            y += 1 if d[1] > 0.0 else -1
        else:
            z += 1 if d[2] > 0.0 else -1
        t = leave
    return math.inf, _UP


@_compile
def _intersect(
    shape: int, to_unit: np.ndarray, form: np.ndarray, i: int, o: Vector, d: Vector, limit: float
) -> tuple[float, Vector]:
    """Return the distance to primitive i, or infinity, and a world normal of any length."""
    unit_o, unit_d = _transform(to_unit, i, o, 1.0), _transform(to_unit, i, d, 0.0)
    if shape == _TRIANGLE:
        t = -unit_o[2] / unit_d[2]
        u, v, _ = _along(unit_o, unit_d, t)
        if t > 0.0 and u >= -_SEAM and v >= -_SEAM and u + v <= 1.0 + _SEAM:
            return t, _world_normal(to_unit, i, _UP)
        return math.inf, _UP
    enter, leave, face = _solid_span(shape, unit_o, unit_d, form[i, 0], form[i, 1], form[i, 2])
    if enter <= leave:
        if form[i, 3] > 0.0:
            return _first_leaf(o, d, max(enter, 0.0), min(leave, limit), form[i, 3], i)
        if enter > 0.0:
            return enter, _world_normal(to_unit, i, face)
    return math.inf, _UP


@_compile
def _node_entry(bounds: np.ndarray, node: int, o: Vector, inverse: Vector) -> float:
    """Return the distance at which a ray enters a node's box, or infinity."""
    x0, x1 = (bounds[node, 0] - o[0]) * inverse[0], (bounds[node, 3] - o[0]) * inverse[0]
    y0, y1 = (bounds[node, 1] - o[1]) * inverse[1], (bounds[node, 4] - o[1]) * inverse[1]
    z0, z1 = (bounds[node, 2] - o[2]) * inverse[2], (bounds[node, 5] - o[2]) * inverse[2]
    enter = max(max(min(x0, x1), min(y0, y1)), max(min(z0, z1), 0.0))
    leave = min(min(max(x0, x1), max(y0, y1)), max(z0, z1))
    return enter if enter <= leave else math.inf


@_compile
def _reciprocal(value: float) -> float:
    # Finite, because 0 * inf would put a NaN into the box test.
    return 1.0 / value if abs(value) > 1e-200 else 1e200


@_compile
def cast_rays(
    primitives: tuple[np.ndarray, np.ndarray, np.ndarray],
    bvh: tuple[np.ndarray, np.ndarray, np.ndarray],
    origins: np.ndarray,
    directions: np.ndarray,
    max_distance: float,
    stack: np.ndarray,
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Write each ray's nearest hit into ``out``, leaving the rows of rays that miss untouched.

    Args:
        primitives: A scene's ``shape``, ``to_unit`` and ``form``.
        bvh: The fields of its index.
        origins: (N, 3), or (1, 3) for all rays.
        directions: (N, 3) unit vectors.
        max_distance: Finite.
        stack: (tree depth + 1, 2) scratch space for nodes to visit and their distances.
        out: (N,) distance, (N, 3) unit normal and (N,) primitive index.
    """
    shape, to_unit, form = primitives
    bounds, starts, order = bvh
    distance, normals, primitive = out
    first_leaf = len(bounds) // 2
    for ray in range(len(directions)):
        row = ray if len(origins) > 1 else 0
        o = (origins[row, 0], origins[row, 1], origins[row, 2])
        d = (directions[ray, 0], directions[ray, 1], directions[ray, 2])
        inverse = (_reciprocal(d[0]), _reciprocal(d[1]), _reciprocal(d[2]))
        best, best_index, best_normal = max_distance, -1, _UP
        stack[0, 0], stack[0, 1] = 0.0, 0.0
        top = 1
        while top:
            top -= 1
            node, entry = int(stack[top, 0]), stack[top, 1]
            while entry <= best and node < first_leaf:
                node, other = 2 * node + 1, 2 * node + 2
                entry = _node_entry(bounds, node, o, inverse)
                other_entry = _node_entry(bounds, other, o, inverse)
                if other_entry < entry:
                    node, other, entry, other_entry = other, node, other_entry, entry
                if other_entry <= best:
                    stack[top, 0], stack[top, 1] = other, other_entry
                    top += 1
            if entry > best:
                continue
            for slot in range(starts[node - first_leaf], starts[node - first_leaf + 1]):
                i = order[slot]
                t, normal = _intersect(shape[i], to_unit, form, i, o, d, best)
                # Ties go to the later primitive, whatever the order of the visits.
                if t < best or (t == best and i > best_index):
                    best, best_index, best_normal = t, i, normal
        if best_index >= 0:
            scale = -math.copysign(1.0, _dot(best_normal, d))
            scale /= math.sqrt(_dot(best_normal, best_normal))
            distance[ray], primitive[ray] = best, best_index
            for axis in range(3):
                normals[ray, axis] = best_normal[axis] * scale
