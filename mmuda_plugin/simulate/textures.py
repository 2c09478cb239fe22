"""Gives every surface of a scene a colour, from its label and its place on its primitive."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from .facade_textures import facade
from .ground_textures import Course, GroundTextures
from .patterns import (
    BLACK,
    BLUE,
    RED,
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
)
from .scene import Label, Scene, Shape

_LEAVES = colours('44582c 54682e 384a2a 606c38 4c5838 3c4830 68703c')
_TWIGS = colours('645848 585044 706048 5c5a44 74645c')
_PAINTS = colours(
    'b8bcc0 a0a4ac c4c8cc 181a20 202430 e8e8e8 1c2c58 901c24 24382e 585c64 3c5488 e0e0e0'
)
_CLOTHES = colours('1c1c20 24242c 202840 384460 303030 4c4038 181818 8c2428 c8c4c0 70685c 3c4c3c')
_HAIR = colours('201814 38281c 6c5434 181818 908478')
_SKIN = colours('d0a088 c09078 8c6048 dcb098')
_METAL = colours('8c9090 202024 74787c 2c302e a8acb0 585c5c')
_FENCES = colours('1c1e20 242826 60503c 787c7c 443830 8c7c64 202020')
_BOARDS = colours('1c50b4 e6e6e2 1c643c e6e6e2 d8b830 b82428 2c3c84')
_LAMPS = 4 * colours('ff3020 ffa020 30e0a0')

_COURSES: WeakKeyDictionary[Scene, Course] = WeakKeyDictionary()


class Textures:
    """One random set of colours and patterns for a scene, so that no two pictures share them."""

    def __init__(self, scene: Scene, rng: Generator) -> None:
        if scene not in _COURSES:
            _COURSES[scene] = Course(scene)
        self._scene, course = scene, _COURSES[scene]
        self._dice = rng.random((16, scene.instance.max() + 1), np.float32)
        self._fence_colour = rng.random()
        self._bare_share = rng.choice([0.0, 0.6, 0.9])
        self._base = np.zeros(self._dice.shape[1], np.float32)
        solids = np.flatnonzero(scene.instance)
        ids, first = np.unique(scene.instance[solids], return_index=True)
        self._base[ids] = course.level(scene.to_world[solids[first], 0, 3])
        ground = GroundTextures(course, rng)
        self._painters = {
            Label.ROAD: ground.road,
            Label.PARKING: ground.road,
            Label.SIDEWALK: ground.sidewalk,
            Label.TERRAIN: ground.terrain,
            Label.BUILDING: self._building,
            Label.FENCE: self._fence,
            Label.VEGETATION: self._foliage,
            Label.TRUNK: self._bark,
            Label.POLE: self._pole,
            Label.SIGN: self._sign,
            Label.CAR: self._car,
            Label.PERSON: self._person,
        }

    def albedo(self, label: Label, surface: Surface) -> np.ndarray:
        """Return the (N, 3) colours of points that all have this label."""
        return self._painters[label](surface)

    def is_bare(self, primitive: np.ndarray) -> np.ndarray:
        """Return whether each primitive is the crown of a tree that has shed its leaves."""
        scene = self._scene
        crown = (scene.form[primitive, 3] >= 0.1) & (scene.shape[primitive] == Shape.ELLIPSOID)
        return crown & (self._dice[1, scene.instance[primitive]] < self._bare_share)

    def _roll(self, surface: Surface, count: int) -> np.ndarray:
        return self._dice[:count].take(surface.instance, axis=1)

    def _unit(self, surface: Surface) -> np.ndarray:
        """Return the (3, N) coordinates of points on their unit shapes."""
        maps = self._scene.to_unit[surface.primitive]
        return np.einsum('nij,nj->in', maps[..., :3], surface.point) + maps[..., 3].T

    def _building(self, surface: Surface) -> np.ndarray:
        height = surface.point[:, 2] - self._base[surface.instance]
        return facade(surface, height, self._roll(surface, 16))

    def _fence(self, surface: Surface) -> np.ndarray:
        x, y, z = surface.point.T
        shade = 1 + 0.12 * noise(x + y, z / 3) + 0.1 * speckle((x + y) / 0.14 + 0.5, 0 * z)
        shade *= 1 - 0.5 * stripes(x + y, 0.14, 0.15, surface.blur)
        return pick(_FENCES, (self._fence_colour + 0.45 * (y > 0)) % 1) * shade[:, None]

    def _foliage(self, surface: Surface) -> np.ndarray:
        x, y, z = surface.point.T
        (dice,) = self._roll(surface, 1)
        albedo = mix(pick(_LEAVES, dice), _LEAVES[0], self._scene.shape[surface.primitive] == 0)
        albedo = mix(
            albedo,
            pick(_TWIGS, dice),
            np.maximum(self.is_bare(surface.primitive), 0.4 * self._bare_share),
        )
        # Leaves deep in a clump, and under it, get less light.
        unit = self._unit(surface)
        shade = np.clip((unit**2).sum(axis=0), 0.3, 1) * (1.1 + 0.4 * unit[2])
        return albedo * (shade * np.exp(0.3 * noise((x + y) / 1.2, z / 1.2)))[:, None]

    def _bark(self, surface: Surface) -> np.ndarray:
        x, y, z = surface.point.T
        shade = 0.55 * np.exp(0.3 * noise(5 * (x + y), z))
        return pick(_TWIGS, self._roll(surface, 1)[0]) * shade[:, None]

    def _pole(self, surface: Surface) -> np.ndarray:
        colour, ringed = self._roll(surface, 2)
        height = surface.point[:, 2] - self._base[surface.instance]
        ring = band(height - 0.9, 0.05, surface.blur) * (ringed < 0.3)
        return mix(pick(_METAL, colour), WHITE, ring)

    def _sign(self, surface: Surface) -> np.ndarray:
        scene, (kind, colour, reverse) = self._scene, self._roll(surface, 3)
        x, y, z = self._unit(surface)
        disc = scene.shape[surface.primitive] == Shape.ELLIPSOID
        triangle = scene.form[surface.primitive, 1] == 0
        margin = np.where(disc, 1 - np.hypot(y, z), 1 - np.maximum(np.abs(y), np.abs(z)))
        margin = np.where(triangle, np.minimum(z + 1, (1 - z) / 2 - np.abs(y)), margin)
        ringed = triangle | (disc & (kind < 0.6))
        field = mix(mix(pick(_BOARDS, colour), BLUE, disc), WHITE, ringed)
        ink = mix(WHITE, BLACK, field[:, 1] > 0.3)
        text = (speckle(y * 9 + 99 * kind, z * 8) > -0.2) & (np.sin(z * 11) > 0) & (margin > 0.2)
        symbol = (speckle(y * 4 + 99 * kind, z * 4) > -0.2) & (margin > np.where(disc, 0.45, 0.33))
        albedo = mix(field, ink, np.where(disc | triangle, symbol, text))
        albedo = mix(albedo, mix(ink, RED, ringed), margin < np.where(ringed, 0.24, 0.06))
        albedo = mix(albedo, _METAL[2], (x > 0) & (reverse < 0.5))

        # A sign that is not a thin plate is a traffic signal.
        signal = np.linalg.norm(scene.to_world[surface.primitive, :, 0], axis=1) > 0.08
        lit = np.hypot(y, 2.6 * (z - 0.6 + 0.6 * np.floor(3 * kind))) < 0.6
        return mix(albedo, mix(BLACK, pick(_LAMPS, kind), lit & (x < -0.9)), signal)

    def _car(self, surface: Surface) -> np.ndarray:
        scene, (colour, plate) = self._scene, self._roll(surface, 2)
        x, y, z = self._unit(surface)
        taper_x, taper_y, rounding, _ = scene.form[surface.primitive].T
        paint = pick(_PAINTS, colour)
        # Flat panels pass for curved ones when they mirror more of the sky towards the top.
        gloss = 0.03 * np.clip(z + 0.6 * noise(x + 9 * plate, z / 2 + y / 2), 0, 2)
        paint = paint * (0.85 + 0.3 * z[:, None]) + gloss[:, None]

        end, out = np.abs(x) > 0.88, np.abs(y)
        body = mix(paint, BLACK, 0.9 * ((z < -0.62) | (np.abs(z + 0.08) < 0.04)))
        body = mix(body, BLACK, np.hypot((np.abs(x) - 0.61) / 0.18, (z + 0.65) / 1.1) < 1)
        body = mix(body, BLACK, 0.7 * ((np.abs(np.abs(x + 0.02) - 0.2) < 0.005) & ~end))
        body = mix(body, BLACK, (x > 0.88) & (out < 0.42) & (np.abs(z - 0.3) < 0.17))
        lamp = end & (out > 0.52) & (np.abs(z - 0.4) < 0.2)
        body = mix(body, mix(0.7 * RED, WHITE, x > 0), lamp)
        number = end & (out < 0.29) & (np.abs(z - np.where(x > 0, -0.3, 0.25)) < 0.14)
        body = mix(
            body, mix(YELLOW, WHITE, x > 0), number * (1 - 0.7 * (speckle(y * 30, z * 7) > 0.5))
        )
        albedo = mix(paint, body, rounding > 0)

        rise = (z + 1) / 2
        corner = np.minimum(
            np.abs(x) / (1 + (taper_x - 1) * rise + 1e-6), out / (1 + (taper_y - 1) * rise + 1e-6)
        )
        glass = BLACK + (1.3 * gloss + 0.03 * plate)[:, None] * np.array([0.8, 1.0, 1.1])
        albedo = mix(albedo, glass, scene.glass[surface.primitive] & (corner < 0.9))
        radius = np.hypot(x, y)
        hub = (radius < 0.62) * (0.6 + 0.4 * ((np.sin(6 * np.arctan2(y, x)) > 0) | (radius < 0.25)))
        wheel = scene.shape[surface.primitive] == Shape.CYLINDER
        return mix(albedo, mix(BLACK, _METAL[4], hub), wheel)

    def _person(self, surface: Surface) -> np.ndarray:
        scene, (coat, trousers, hair, skin) = self._scene, self._roll(surface, 4)
        x, y, z = self._unit(surface)
        shape = scene.shape[surface.primitive]
        limb = shape == Shape.CYLINDER
        leg = limb & (np.linalg.norm(scene.to_world[surface.primitive, :, 0], axis=1) > 0.06)
        albedo = mix(pick(_CLOTHES, coat), pick(_CLOTHES, 0.6 * trousers), leg)
        albedo *= np.exp(0.25 * noise(x + y + 9 * coat, 2 * z))[:, None]
        albedo = mix(albedo, mix(pick(_SKIN, skin), BLACK, leg), limb & (z < -0.8))
        head = mix(pick(_SKIN, skin), pick(_HAIR, hair), z - x > 0)
        return mix(albedo, head, shape == Shape.ELLIPSOID)
