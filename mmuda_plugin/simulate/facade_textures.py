"""Colours buildings: masonry, roofs, windows, doors and shop fronts."""

from __future__ import annotations

import numpy as np

from .patterns import (
    BLACK,
    WHITE,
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

_WALLS = colours(
    'a89878 b4a484 8c7c62 786a58 8a5c48 74483c 9c6c54 5c4c44 '
    'dcd8d0 d8d0b8 e0e0e0 c4b89c 8c8880 6c6860 a8a49c c8b090'
)
_ROOFS = colours('4c4c52 585658 64504a 3c3c40 745444')
_JOINERY = colours('1c1c20 20382c 1c2c54 701c20 dcdcd8 d0c8b0 38302c 2c2c30 a02828 e0e0e0 54585c')
_CURTAIN = colours('9ca4ac')[0]


def facade(surface: Surface, height: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """Return (N, 3) albedo.

    Args:
        height: (N,) of each point above its building's base.
        dice: (16, N) uniform numbers, the same all over one building.
    """
    x, y, _ = surface.point.T
    nx, ny, nz = surface.normal.T
    along = y * nx - x * ny + 50 * dice[1]
    # Walls that run along the street are foreshortened.
    blur = surface.blur
    wide_blur = blur * (1 + 2 * np.abs(ny))
    storey, bay = 2.8 + 0.5 * dice[2], 1.7 + 1.5 * dice[3]
    roof = nz > 0.2

    shade = 1 + (0.05 + 0.12 * dice[4]) * noise(along / 2.5, height / 4)
    bricks = (dice[0] < 0.5) | (dice[0] > 0.7) | roof
    shade += bricks * 0.2 * speckle(along / 0.24, height / 0.08 + 0.5) / (1 + 12 * blur)
    shade *= 1 - bricks * 0.3 * stripes(height, 0.16, 0.2, blur)
    shade *= 1 - 0.65 * band(wrap(along + bay / 2, 4 * bay), 0.05, wide_blur)  # drainpipes
    shade *= 1 - 0.35 * band(height, 0.6, blur)
    wall = pick(_WALLS, dice[0]) * np.maximum(shade, 0.1)[:, None]
    trim = mix(WHITE, 0.6 * wall, dice[5] > 0.6)
    albedo = mix(wall, trim, band(wrap(height - 0.3, storey), 0.08, blur) * (dice[6] < 0.4))

    u, v = wrap(along, bay), wrap(height - 1.9, storey)
    half_u, half_v = bay * (0.17 + 0.28 * dice[7] ** 3), 0.55 + 0.35 * dice[8]
    glazed = (np.abs(ny) > 0.5) | (dice[9] < 0.6)  # some gable walls are blank
    frame = band(u, half_u + 0.08, wide_blur) * band(v, half_v + 0.12, blur) * glazed
    pane = band(u, half_u, wide_blur) * band(v, half_v, blur) * glazed
    room = speckle(along / bay + 0.5, (height - 1.9) / storey + 0.5)
    glass = mix(BLACK, _CURTAIN, np.clip(0.1 + 0.15 * room + 0.07 * noise(along, height), 0, 1))
    bars = np.maximum(band(u, 0.025, wide_blur), band(v, 0.03, blur))
    albedo = mix(mix(albedo, trim, frame), glass, pane * (1 - bars))

    low = np.flatnonzero((height < 3.5) & glazed)
    albedo[low] = _ground_floor(albedo[low], along[low], height[low], blur[low], dice[:, low])
    albedo[roof] = pick(_ROOFS, dice[10, roof]) * np.maximum(shade[roof], 0.4)[:, None]
    return albedo


def _ground_floor(
    albedo: np.ndarray, along: np.ndarray, height: np.ndarray, blur: np.ndarray, dice: np.ndarray
) -> np.ndarray:
    """Give houses their doors, and turn about half of the buildings into shops."""
    wide_blur, width = 2.5 * blur, 5 + 3 * dice[11]
    u = wrap(along, width)
    paint = pick(_JOINERY, (dice[12] + 0.37 * np.rint(along / width)) % 1)
    door = band(u - 1, 0.5, wide_blur) * band(height - 1.1, 1.2, blur)
    house = mix(albedo, 0.6 * paint, door)

    shop = mix(albedo, paint, band(u, width / 2 - 0.25, wide_blur))
    goods = noise(along * 1.2, height * 1.2) + 0.6 * speckle(along * 3, height * 3)
    inside = mix(BLACK, pick(_WALLS, (0.9 * goods) % 1), np.clip(0.25 * goods, 0.02, 0.8))
    poster = speckle(along * 1.6, height * 1.2)
    inside = mix(inside, pick(_JOINERY, (7 * poster) % 1), poster > 1.3)
    window = band(u, width / 2 - 0.5, wide_blur) * band(height - 1.65, 1.0, blur)
    shop = mix(shop, inside, window * stripes(u, 0.9 + dice[14], 0.9, wide_blur))
    letters = band(u, 0.28 * width, wide_blur) * band(height - 3.1, 0.14, blur)
    letters *= speckle(along * 11, height * 9) > 0
    shop = mix(shop, mix(WHITE, BLACK, paint[:, 1] > 0.3), letters)
    return mix(house, shop, dice[13] < 0.55)
