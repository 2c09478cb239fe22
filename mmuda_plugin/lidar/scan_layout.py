"""Tell from a scan's numbers whether they are x, y, z and intensity. The file has no header."""

import numpy as np

from .voxelize import MAX_RANGE

_WINDOW = 2048
_MIN_VALUES = 200
_OTHER_WIDTHS = (3, 5, 6, 7)


def layout_fault(values: np.ndarray) -> str | None:
    """What a file's flat float32 ``values`` hold, if it is not four columns in metres.

    A sound scan is passed on a window from its middle, so a memory map reads little of it. Only
    all of the values can condemn one.
    """
    start = max(len(values) - _WINDOW, 0) // 8 * 4
    window = np.asarray(values[start : start + _WINDOW])
    if np.count_nonzero(_informative(window)) >= _MIN_VALUES and _fault(window) is None:
        return None
    return _fault(np.asarray(values))


def _informative(values: np.ndarray) -> np.ndarray:
    # Placeholders can come in any rhythm, which is not that of the columns.
    return np.isfinite(values) & (values != 0)


def _fault(values: np.ndarray) -> str | None:
    places = np.flatnonzero(_informative(values))
    if len(places) < _MIN_VALUES:
        return None
    sizes = np.abs(values[places])
    # The low half of a float64 is noise, which as a float32 is of any size.
    if min(np.mean(sizes > 1e12), np.mean(sizes < 1e-12)) > 0.05:
        return 'float64 values, or bytes that are not float32 numbers'

    # Columns differ in size: x and y are tens of metres, and z a few. Cut at the wrong width, each
    # column is the same blend of them all, and explains none of the variance.
    logs = np.log(sizes.clip(0.01, MAX_RANGE), dtype=np.float64)
    logs -= logs.mean()
    shares = {width: _explained(logs, places % width) for width in (4, *_OTHER_WIDTHS)}
    best = max(shares.values())
    if best > max(2 * shares[4], 0.05, 60 / len(places)):
        # Six columns explain whatever three do.
        width = next(width for width in _OTHER_WIDTHS if shares[width] > 0.9 * best)
        return f'{width} values per point, not 4'

    reach = np.abs(values[: len(values) // 4 * 4].reshape(-1, 4)[:, :3]).max(1)
    reach = reach[_informative(reach)]
    if len(reach) >= _MIN_VALUES // 4 and np.mean(reach >= MAX_RANGE) > 0.95:
        return f'points that are nearly all over {MAX_RANGE:.0f} m from the sensor'
    return None


def _explained(centred: np.ndarray, columns: np.ndarray) -> float:
    """The share of the variance that lies between the columns' means."""
    between = np.bincount(columns, centred) ** 2 / np.bincount(columns).clip(min=1)
    return float(between.sum() / (np.square(centred).sum() + 1e-6))
