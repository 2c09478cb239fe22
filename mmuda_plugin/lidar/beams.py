"""Recover which laser fired each point. Beams are numbered from the lowest upwards."""

import numpy as np

_ANGLE_STEP = np.radians(0.01)


def beams_by_order(points: np.ndarray) -> np.ndarray:
    """(P,) beams of a scan stored top beam first, one turn after another, as KITTI's are."""
    azimuth = np.arctan2(points[:, 1], points[:, 0])
    azimuth[azimuth < 0] += 2 * np.pi
    # Within a beam the azimuth can slip back a little; between beams it falls by most of a turn.
    turns = np.cumsum(np.diff(azimuth, prepend=azimuth[:1]) < -np.pi)
    return turns.max(initial=0) - turns


def beams_by_elevation(points: np.ndarray, count: int) -> np.ndarray:
    """(P,) beams, by k-means with ``count`` clusters on the elevation angles."""
    if not len(points):
        return np.zeros(0, np.int64)
    elevation = np.arctan2(points[:, 2], np.sqrt(points[:, 0] ** 2 + points[:, 1] ** 2))
    bins = np.rint((elevation + np.pi / 2) / _ANGLE_STEP).astype(np.int64)
    histogram = np.bincount(bins)
    angles = np.flatnonzero(histogram)
    weights = histogram[angles]

    # k-means++ with its likeliest pick each time, so that a scan always gets the same beams.
    seeds, distance = [], np.full(len(angles), float(len(histogram)))
    for _ in range(min(count, len(angles))):
        seeds.append(angles[np.argmax(weights * distance**2)])
        distance = np.minimum(distance, np.abs(angles - seeds[-1]))
    centres = np.sort(seeds).astype(float)
    for _ in range(20):
        edges = (centres[1:] + centres[:-1]) / 2
        nearest = np.searchsorted(edges, angles)
        mass = np.bincount(nearest, weights, len(centres))
        np.divide(
            np.bincount(nearest, weights * angles, len(centres)), mass, centres, where=mass > 0
        )
    return np.searchsorted(edges, np.arange(len(histogram))).take(bins)


def kept_beams(count: int, wanted: int) -> np.ndarray:
    """Which of ``count`` beams imitate a sensor that has ``wanted``, as a (count,) mask.

    Up to half are spread evenly. Past half, the lowest odd beams join the even ones, as in DGT.
    """
    beams = np.arange(count)
    if 2 * wanted <= count:
        return np.isin(beams, np.arange(wanted) * count // wanted)
    return (beams % 2 == 0) | (beams < 2 * (wanted - (count + 1) // 2))
