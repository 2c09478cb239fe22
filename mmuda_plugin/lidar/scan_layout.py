"""Tell from a scan's numbers whether they are x, y, z and intensity. The file has no header."""

from collections.abc import Iterable, Sequence

import numpy as np

from .voxelize import MAX_RANGE

_WINDOW = 2048
_MIN_VALUES = 200
_WIDTHS = (3, 4, 5, 6, 7, 8)

FAR = f'points that are nearly all over {MAX_RANGE:.0f} m from the sensor'


def layout_fault(values: np.ndarray, width: int = 4, *, near: bool = True) -> str | None:
    """What a file's flat float32 ``values`` hold, if it is not ``width`` columns.

    With ``near``, they must be in metres from the sensor too. A sound scan is passed on a window
    from its middle, so a memory map reads little of it. Only all of the values can condemn one.
    """
    start = max(len(values) - _WINDOW, 0) // (2 * width) * width
    window = np.asarray(values[start : start + _WINDOW])
    if np.count_nonzero(_informative(window)) >= _MIN_VALUES and not _fault(window, width, near):
        return None
    return _fault(np.asarray(values), width, near)


def likeliest_width(values: np.ndarray, widths: Sequence[int]) -> int | None:
    """Which of ``widths`` a file has, or ``None`` if its numbers do not show it."""
    places = np.flatnonzero(_informative(values))
    if len(places) < _MIN_VALUES or not widths:
        return None
    shares = _shares(np.abs(values[places]), places, widths)
    is_clear = max(shares.values()) > max(0.05, 60 / len(places))
    return _least_width(shares, values) if is_clear else None


def range_fault(points: np.ndarray) -> bool:
    """Whether (P, 3 or more) points cannot be in metres from the sensor."""
    reach = np.abs(points[:, :3]).max(1)
    reach = reach[_informative(reach)]
    return len(reach) >= _MIN_VALUES // 4 and bool(np.mean(reach >= MAX_RANGE) > 0.95)


def _informative(values: np.ndarray) -> np.ndarray:
    # Placeholders can come in any rhythm, which is not that of the columns.
    return np.isfinite(values) & (values != 0)


def _fault(values: np.ndarray, width: int, near: bool) -> str | None:
    places = np.flatnonzero(_informative(values))
    if len(places) < _MIN_VALUES:
        return None
    sizes = np.abs(values[places])
    # The low half of a float64 is noise, which as a float32 is of any size.
    if min(np.mean(sizes > 1e12), np.mean(sizes < 1e-12)) > 0.05:
        return 'float64 values, or bytes that are not float32 numbers'

    shares = _shares(sizes, places, {width, *_WIDTHS})
    is_beaten = max(shares.values()) > max(2 * shares[width], 0.05, 60 / len(places))
    if is_beaten and (found := _least_width(shares, values)) != width:
        return f'{found} values per point, not {width}'
    rows = values[: len(values) // width * width].reshape(-1, width)
    return FAR if near and range_fault(rows) else None


def _shares(sizes: np.ndarray, places: np.ndarray, widths: Iterable[int]) -> dict[int, float]:
    # Columns differ in size: x and y are tens of metres, and z a few. Cut at the wrong width, each
    # column is the same blend of them all, and explains none of the variance.
    logs = np.log(sizes.clip(0.01, MAX_RANGE), dtype=np.float64)
    logs -= logs.mean()
    return {width: _explained(logs, places % width) for width in widths}


def _least_width(shares: dict[int, float], values: np.ndarray) -> int:
    # Six columns explain whatever three do.
    best = min(width for width, share in shares.items() if share > 0.9 * max(shares.values()))
    # They explain more if high and low lasers fire in turn, as a VLP-16's do.
    parts = (width for width in sorted(shares) if width < best and best % width == 0)
    return next((width for width in parts if _is_sweep(values, width)), best)


def _is_sweep(values: np.ndarray, width: int) -> bool:
    """Whether, at this width, each point lies in about the direction of the one before."""
    xy = values[: len(values) // width * width].reshape(-1, width)[:, :2]
    x, y = xy[np.isfinite(xy).all(1) & xy.any(1)].T
    if len(x) < _MIN_VALUES // width:
        return False
    azimuth = np.arctan2(y, x)
    steps = np.abs(np.diff([azimuth, np.random.default_rng(0).permutation(azimuth)]))
    in_order, shuffled = np.quantile(steps, 0.75, axis=1)
    return bool(in_order < 0.2 * shuffled)


def _explained(centred: np.ndarray, columns: np.ndarray) -> float:
    """The share of the variance that lies between the columns' means."""
    between = np.bincount(columns, centred) ** 2 / np.bincount(columns).clip(min=1)
    return float(between.sum() / (np.square(centred).sum() + 1e-6))
