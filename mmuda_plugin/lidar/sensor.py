"""What a few scans tell of their sensor: its beams, inclination, height and reach."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from .beams import beams_by_order

ANGLE_STEP = 0.01
"""Degrees per bin of ``Sensor.elevations``, which starts at -90."""

_BINS = round(180 / ANGLE_STEP) + 1
_MIN_POINTS, _MIN_BEAMS, _MAX_BEAMS = 100, 4, 512
_PLANES = 100
_MAX_TILT = np.radians(25)


class Sensor(NamedTuple):
    """Estimates, in the scans' own unit. Those that the scans do not show are ``None``.

    Attributes:
        beams: How many lasers have returns. ``None`` for a sensor without rings.
        inclination: Of the lowest and highest returns, in degrees, without the outer 0.1%.
        height: Of the origin over the ground. It is negative if the ground is on the side of +z.
        heights: The same for each scan that shows the ground.
        tilt: Degrees between the ground's normal and z.
        reach: The median distance of a point.
        flat_axis: The axis along which scans are thinnest, which outdoors is the vertical.
        elevations: Points per bin of inclination.
    """

    beams: int | None
    inclination: tuple[float, float]
    height: float | None
    heights: list[float]
    tilt: float | None
    reach: float
    flat_axis: str
    elevations: np.ndarray


def returns_of(points: np.ndarray) -> np.ndarray:
    """The rows that are finite and no placeholder. Far ones stay, as they show a wrong unit."""
    return points[np.isfinite(points[:, :3]).all(1) & points[:, :3].any(1)]


def measure_sensor(scans: Iterable[np.ndarray]) -> Sensor | None:
    """From (P, 3 or more) scans, taken one at a time. ``None`` if all are nearly empty."""
    elevations = np.zeros(_BINS, np.int64)
    turns, grounds, reaches, spreads = [], [], [], []
    for scan in scans:
        if len(points := returns_of(scan)[:, :3].astype(float)) < _MIN_POINTS:
            continue
        angles = np.degrees(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])))
        elevations += np.bincount(np.rint((angles + 90) / ANGLE_STEP).astype(int), minlength=_BINS)
        turns.append(_turns(points, angles))
        reaches.append(float(np.median(np.linalg.norm(points, axis=1))))
        spreads.append(np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0))
        if ground := _ground(points, reaches[-1]):
            grounds.append(ground)
    if not reaches:
        return None
    ends = np.searchsorted(elevations.cumsum(), elevations.sum() * np.array([0.001, 0.999]))
    low, high = (ends * ANGLE_STEP - 90).round(2).tolist()
    found = 2 * len(grounds) >= len(reaches)
    height, tilt = np.median(grounds, axis=0).tolist() if found else (None, None)
    return Sensor(
        # Order comes first, as lasers at different heights overlap when seen from the origin.
        beams=int(np.quantile(turns, 0.75, method='nearest')) or _peaks(elevations),
        inclination=(low, high),
        height=height,
        heights=[ground[0] for ground in grounds],
        tilt=tilt,
        reach=float(np.median(reaches)),
        flat_axis='xyz'[np.median(spreads, axis=0).argmin()],
        elevations=elevations,
    )


def inclination_span(sensors: Iterable[Sensor]) -> tuple[int, int]:
    """The whole degrees that LaserMix's bands should divide, so that they cover every sensor."""
    ends = [end for sensor in sensors for end in sensor.inclination]
    low = math.floor(min(ends))
    return low, max(math.ceil(max(ends)), low + 1)


def _turns(points: np.ndarray, angles: np.ndarray) -> int:
    """The beams of a scan that is stored as KITTI's are, one turn after another. Otherwise 0."""
    x, y = points[:, :2].T
    spin = 1 if np.median(x[:-1] * y[1:] - y[:-1] * x[1:]) >= 0 else -1
    fits = [(1.0, 0)]
    # A turn starts straight ahead or straight behind. The wrong guess blends neighbouring beams.
    for side in 1, -1:
        turn = beams_by_order(points[:, :2] * [side, side * spin])
        sizes = np.bincount(turn)
        # A return that straddles the seam makes a false turn of a few points.
        real = sizes > 0.02 * np.median(sizes)
        if _MIN_BEAMS <= real.sum() <= _MAX_BEAMS:
            means = np.bincount(turn, angles) / sizes
            spacing = max(abs(np.median(np.diff(means[real]))), ANGLE_STEP)
            fits.append((np.abs(angles - means[turn]).mean() / spacing, int(real.sum())))
    return min(fits)[1]


def _peaks(elevations: np.ndarray) -> int | None:
    """The peaks of the histogram, at the least blur at which nearly all points lie near one."""
    bins = np.flatnonzero(elevations)
    for blur in 1, 2, 4, 8, 16:
        smooth = gaussian_filter1d(elevations.astype(float), blur)
        peaks, found = find_peaks(smooth, prominence=0)
        peaks = peaks[found['prominences'] > 0.7 * smooth[peaks]]
        if len(peaks) >= _MIN_BEAMS:
            peaks = peaks[smooth[peaks] > 0.01 * np.median(smooth[peaks])]
        if not _MIN_BEAMS <= len(peaks) <= min(_MAX_BEAMS, elevations.sum() / 20):
            continue
        gaps = np.diff(peaks)
        room = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
        nearest = np.searchsorted(peaks[:-1] + gaps / 2, bins)
        # Points without rings would put half their number within a quarter of the spacing.
        near = np.abs(bins - peaks[nearest]) <= room[nearest] / 4
        if elevations[bins[near]].sum() > 0.9 * elevations.sum():
            return len(peaks)
    return None


def _ground(points: np.ndarray, reach: float) -> tuple[float, float] | None:
    """The height and tilt of the plane through most of the nearby columns' lowest points."""
    # All lengths are shares of the reach, so that any unit works.
    near = points[np.hypot(points[:, 0], points[:, 1]) < 1.5 * reach] / reach
    near = near[near[:, 2].argsort()]
    columns = np.floor(near[:, :2] * 12) @ [64, 1]
    lowest = near[np.unique(columns, return_index=True)[1]]
    if len(lowest) < 20:
        return None
    design, z = np.c_[lowest[:, :2], np.ones(len(lowest))], lowest[:, 2]
    triples = np.random.default_rng(0).integers(len(z), size=(_PLANES, 3))
    planes = (np.linalg.pinv(design[triples]) @ z[triples, None])[..., 0]
    on_plane = np.abs(planes @ design.T - z) < 0.01
    on_plane[np.hypot(planes[:, 0], planes[:, 1]) > np.tan(_MAX_TILT)] = False
    best = on_plane[on_plane.sum(1).argmax()]
    if best.mean() < 0.25:
        return None
    *slope, offset = np.linalg.lstsq(design[best], z[best], rcond=None)[0]
    tilt = np.arctan(np.hypot(*slope))
    return float(-offset * np.cos(tilt) * reach), float(np.degrees(tilt))
