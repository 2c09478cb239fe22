"""Imitate a denser sensor, by adding beams between those of a labelled scan."""

import numpy as np

_SAME_COLUMN = np.radians(0.5)
_SAME_RANGE, _FLAT = 0.1, 0.15


def _pairs(azimuth: np.ndarray, beams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a point right above them on the next beam, and those points' rows."""
    # A turn is less than 8, so these keys order the points by beam and then by azimuth.
    keys = 8.0 * beams + azimuth
    order = np.argsort(keys, kind='stable')
    keys = keys[order]
    nearest = np.searchsorted((keys[1:] + keys[:-1]) / 2, keys + 8)
    found = np.abs(keys[nearest] - keys - 8) < _SAME_COLUMN
    return order[found], order[nearest[found]]


def fill_beams(points: np.ndarray, beams: np.ndarray, added: int) -> tuple[np.ndarray, np.ndarray]:
    """Make ``added`` points between each of the (P, 4) points and the one on the next beam up.

    If the two lie on one surface, the inverse range is interpolated, which is exact for a plane.
    Across an edge, a new point takes the range of the end that it is nearer to in angle.

    Returns:
        The (N, 4) new points, and the (N,) row whose label and intensity each one has.
    """
    low, high = _pairs(np.arctan2(points[:, 1], points[:, 0]), beams)
    ends = points[:, :3].take([low, high], axis=0)
    ranges = np.linalg.norm(ends, axis=2)
    step = ends[1] - ends[0]
    is_level = np.abs(step[:, 2]) < _FLAT * np.hypot(step[:, 0], step[:, 1])
    is_level &= np.abs(ends[0, :, 2]) > 3 * np.abs(step[:, 2])
    is_upright = np.abs(ranges[1] - ranges[0]) < _SAME_RANGE * ranges[0]
    smooth = is_upright | is_level

    share = np.arange(1, added + 1, dtype=np.float32)[:, None] / (added + 1)
    # An edge lies anywhere between two beams, so its place varies from one column to the next.
    is_high = share > 0.25 + 0.5 * (0.618 * low % 1)
    rays = ends / ranges[..., None]
    rays = (1 - share[..., None]) * rays[0] + share[..., None] * rays[1]
    between = 1 / ((1 - share) / ranges[0] + share / ranges[1])
    distance = np.where(smooth, between, np.where(is_high, ranges[1], ranges[0]))
    rows = np.where(is_high, high, low).ravel()
    new = points.take(rows, axis=0)
    new[:, :3] = (rays * distance[..., None]).reshape(-1, 3)
    return new, rows
