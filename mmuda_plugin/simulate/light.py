"""The sun, the sky, and how a camera's electronics turn light into an 8-bit picture."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ..errors import check_choice
from .patterns import mix, noise

LOOKS = ('daylight', 'bright', 'dusk')


@dataclass(frozen=True, eq=False)
class Light:
    """The conditions of one picture. Colours are (3,) linear RGB.

    Attributes:
        to_sun: (3,) unit vector in the world.
        sun, ambient: Light on a surface that faces the sun, and the open sky.
        zenith, horizon, cloud: Colours of the sky.
        cloud_cover: From 0 to 1.
        visibility: Distance in metres at which haze has replaced 63% of a colour.
        brightness: The linear level to which the exposure brings a typical surface.
        balance: Gain of each channel.
        softness: Standard deviation of the lens blur, in pixels.
        grain: Standard deviation of the sensor noise, in 8-bit levels.
    """

    to_sun: np.ndarray
    sun: np.ndarray
    ambient: np.ndarray
    zenith: np.ndarray
    horizon: np.ndarray
    cloud: np.ndarray
    cloud_cover: float
    visibility: float
    brightness: float
    balance: np.ndarray
    softness: float
    grain: float

    @classmethod
    def draw(cls, look: str, rng: Generator) -> Light:
        """Draw ``'daylight'`` (any weather), ``'bright'`` (sunny) or ``'dusk'`` conditions."""
        check_choice('look', look, LOOKS)

        def rgb(colour: tuple[float, float, float], low: float, high: float) -> np.ndarray:
            return (np.array(colour) * rng.uniform(low, high)).astype(np.float32)

        def direction(low: float, high: float) -> np.ndarray:
            up, around = np.radians(rng.uniform(low, high)), rng.uniform(0, 2 * np.pi)
            flat = np.cos(up) * np.array([np.cos(around), np.sin(around)])
            return np.array([*flat, np.sin(up)], np.float32)

        if look == 'dusk':
            return cls(
                to_sun=direction(4, 12),
                sun=rgb((1.0, 0.45, 0.15), 0.6, 1.8),
                ambient=rgb((0.7, 0.78, 1.2), 0.9, 1.1),
                zenith=rgb((0.2, 0.24, 0.6), 0.7, 1.2),
                horizon=rgb((1.1, 0.6, 0.42), 0.6, 1.1),
                cloud=rgb((0.5, 0.32, 0.42), 0.7, 1.2),
                cloud_cover=rng.uniform(0.1, 0.6),
                visibility=rng.uniform(180, 350),
                brightness=rng.uniform(0.025, 0.045),
                balance=rgb((1, 1, 1), 1, 1) * rng.uniform(0.92, 1.08, 3).astype(np.float32),
                softness=rng.uniform(0.5, 0.7),
                grain=rng.uniform(3.5, 6),
            )
        bright = look == 'bright'
        overcast = not bright and rng.random() < 0.3
        # A camera exposed for the street burns most skies out.
        sky = rng.uniform(1.0, 1.4) if bright else rng.uniform(1.2, 3.6)
        return cls(
            to_sun=direction(35, 65) if bright else direction(14, 50),
            sun=rgb((1.0, 0.91, 0.76), 0.0, 0.4) if overcast else rgb((1.0, 0.91, 0.76), 1.5, 4.5),
            ambient=rgb((0.97, 1.0, 1.05) if overcast else (0.88, 0.98, 1.2), 0.9, 1.1),
            zenith=rgb((0.45, 0.9, 1.7), sky, sky),
            horizon=rgb((1.25, 1.5, 1.75), sky, sky),
            cloud=rgb((1.6, 1.62, 1.7), sky, sky),
            cloud_cover=1.0 if overcast else rng.uniform(0, 0.4 if bright else 0.9),
            visibility=rng.uniform(1500, 6000),
            brightness=rng.uniform(0.13, 0.18) if bright else 0.04 * 3.8 ** rng.random(),
            balance=np.exp(rng.normal(0, 0.035, 3)).astype(np.float32),
            softness=rng.uniform(0.3, 0.55),
            grain=rng.uniform(0.5, 2.0),
        )

    def clear_sky(self, up: np.ndarray) -> np.ndarray:
        """Return (N, 3) colours without cloud shapes, for the (N,) sines of elevations."""
        zenith, horizon = (
            colour + (self.cloud - colour) * self.cloud_cover**2
            for colour in (self.zenith, self.horizon)
        )
        return mix(horizon, zenith, np.clip(3 * up, 0, 1))

    def sky(self, rays: np.ndarray) -> np.ndarray:
        """Return the (N, 3) colours seen along unit rays."""
        x, y, up = rays.T
        # Clouds lie on a plane, so they crowd towards the horizon; the sun's place shifts them.
        reach = 1 / (np.abs(up) + 0.15)
        shape = noise(x * reach + 9 * self.to_sun[0], y * reach + 9 * self.to_sun[1])
        cover = np.clip(0.5 * shape + 2.4 * self.cloud_cover - 0.7, 0, 1)
        return mix(self.clear_sky(up), self.cloud * (1 - 0.06 * shape[:, None]), cover)

    def develop(self, radiance: np.ndarray, metered: np.ndarray, rng: Generator) -> np.ndarray:
        """Turn (H, W, 3) light into uint8 RGB, exposing for the pixels of an (H, W) mask."""
        sample = radiance[::4, ::4, 1][metered[::4, ::4]]
        level = np.sqrt(sample).mean() ** 2 if sample.size else 0.2
        gain = self.balance * np.float32(self.brightness / max(level, 0.02))
        # The ceiling keeps a burnt-out sky from swallowing thin poles when it is blurred.
        linear = np.clip(radiance * gain, 1e-5, 1.15)
        image = cv2.GaussianBlur(linear ** np.float32(1 / 2.2), (3, 3), self.softness) * 255
        image += self.grain * rng.standard_normal(image.shape, np.float32)
        return np.clip(image + 0.5, 0, 255).astype(np.uint8)
