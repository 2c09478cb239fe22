"""Sort and group integer coordinates. The kernels are serial, so loader workers may run them."""

import math

import numpy as np
from numba import njit


def pack(coords: np.ndarray, margin: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Turn integer coordinates into keys that sort as the coordinates do.

    Args:
        coords: (N, D) coordinates, of any sign.
        margin: Steps that may be taken past the last cell of an axis without meeting a cell.

    Returns:
        The (N,) int64 keys, and the (D,) change of key for one step along each axis.
    """
    low, high = _extent(coords)
    sizes = (high - low + 1 + margin).tolist()
    if math.prod(sizes) >= 2**62:
        raise ValueError(
            f'The voxel coordinates span {sizes} cells, too many to index. '
            'Crop the scans or use larger voxels.'
        )
    strides = np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))])
    return _keys(coords, low, strides), strides


@njit(cache=True)
def _extent(coords: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.zeros(coords.shape[1], np.int64), np.zeros(coords.shape[1], np.int64)
    for axis in range(coords.shape[1] if len(coords) else 0):
        least = most = coords[0, axis]
        for row in range(len(coords)):
            least, most = min(least, coords[row, axis]), max(most, coords[row, axis])
        low[axis], high[axis] = least, most
    return low, high


@njit(cache=True)
def _keys(coords: np.ndarray, low: np.ndarray, strides: np.ndarray) -> np.ndarray:
    keys = np.zeros(len(coords), np.int64)
    for axis in range(len(low)):
        least, stride = low[axis], strides[axis]
        for row in range(len(coords)):
            keys[row] += (coords[row, axis] - least) * stride
    return keys


@njit(cache=True)
def sort_order(keys: np.ndarray) -> np.ndarray:
    """Stable radix argsort of non-negative keys, several times faster than NumPy's."""
    order, spare = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    top, width = 0, 0
    for row in range(len(keys)):
        order[row], top = row, top | keys[row]
    while top >> width:
        width += 1
    # As few passes as digits of 12 bits allow, and then digits as narrow as those passes allow.
    passes = -(-width // 12)
    bits = -(-width // max(passes, 1))
    mask = (1 << bits) - 1
    for shift in range(0, width, max(bits, 1)):
        starts = np.zeros(mask + 2, np.uint32)
        for key in keys:
            starts[np.uint64((key >> shift) & mask) + np.uint64(1)] += 1
        for digit in range(mask + 1):
            starts[digit + 1] += starts[digit]
        # Unsigned indices spare Numba its check for negative ones.
        for row in order:
            place = np.uint64((keys[np.uint32(row)] >> shift) & mask)
            spare[starts[place]] = row
            starts[place] += 1
        order, spare = spare, order
    return order


def unique_cells(coords: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group the rows of (N, D) integer coordinates by cell, with the cells in sorted order.

    Returns:
        The (M,) first row in each cell, and the (N,) cell of each row.
    """
    keys, _ = pack(coords)
    return _group(keys, sort_order(keys))


@njit(cache=True)
def _group(keys: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, cells = np.empty(len(keys) + 1, np.int64), np.empty(len(keys), np.int64)
    count, previous = 0, -1
    for row in order:
        first[count] = row
        count += keys[row] != previous
        cells[row], previous = count - 1, keys[row]
    return first[:count], cells
