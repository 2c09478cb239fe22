"""What the textures are made of: noise, filtered stripes and colours. Colours are linear RGB."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_TILE = 512


class Surface(NamedTuple):
    """N visible points of one kind of surface.

    Attributes:
        point, normal: (N, 3) in the world.
        blur: (N,) width of a pixel at that distance, in metres.
        primitive: (N,) row of the scene's tables.
        instance: (N,) object id.
    """

    point: np.ndarray
    normal: np.ndarray
    blur: np.ndarray
    primitive: np.ndarray
    instance: np.ndarray

    def take(self, rows: np.ndarray) -> Surface:
        return Surface(*(column.take(rows, axis=0) for column in self))


def colours(codes: str) -> np.ndarray:
    """Return (K, 3) linear colours for sRGB hex codes, separated by spaces."""
    srgb = np.frombuffer(bytes.fromhex(codes), np.uint8).reshape(-1, 3)
    return ((srgb / 255) ** 2.2).astype(np.float32)


WHITE, BLACK, RED, YELLOW, BLUE = colours('e6e6e2 161618 c01c20 d2b850 1c50b4')


def pick(palette: np.ndarray, chance: ArrayLike) -> np.ndarray:
    """Return a row of the palette for each number in [0, 1)."""
    return palette.take((np.asarray(chance) * len(palette)).astype(int), axis=0, mode='clip')


def mix(under: np.ndarray, over: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Paint one colour over another. Each is (3,) or (N, 3), and ``cover`` is (N,)."""
    return under + (over - under) * cover.astype(np.float32, copy=False)[:, None]


def band(x: np.ndarray, half_width: ArrayLike, blur: np.ndarray | float) -> np.ndarray:
    """Return how much of a pixel, ``blur`` wide at x, lies within ``half_width`` of zero."""
    half = np.asarray(half_width, np.float32)
    return np.clip(np.minimum((half - np.abs(x)) / blur + 0.5, 2 * half / blur), 0, 1)


def wrap(x: np.ndarray, period: np.ndarray | float) -> np.ndarray:
    """Return the signed distance to the nearest multiple of ``period``."""
    return x - np.rint(x / period) * period


def stripes(
    x: np.ndarray, period: np.ndarray | float, share: np.ndarray | float, blur: np.ndarray
) -> np.ndarray:
    """Return the cover of repeated bands, which fades to ``share`` when they are too fine."""
    sharp = band(wrap(x, period), share * period / 2, blur)
    return sharp + (share - sharp) * np.clip(2 * blur / period - 0.6, 0, 1)


@cache
def _tiles() -> tuple[np.ndarray, np.ndarray]:
    white = np.random.default_rng(0).normal(size=(_TILE, _TILE))
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE))
    smooth = np.fft.irfft2(np.fft.rfft2(white) / (frequency + 0.012) ** 1.9)
    smooth = (smooth - smooth.mean()) / smooth.std()
    return white.astype(np.float32).ravel(), smooth.astype(np.float32).ravel()


def _look_up(tile: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    row, column = (np.floor(x).astype(np.int32) & (_TILE - 1) for x in (u, v))
    return tile.take(row * _TILE + column)


def speckle(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Return a standard normal value that is constant on each unit square."""
    return _look_up(_tiles()[0], u, v)


def noise(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Return cloudy noise of unit variance, whose largest features are about one unit across."""
    return _look_up(_tiles()[1], 40 * u, 40 * v)
