"""Point cloud files that have a header. Each reader imports its library when it is first used."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..errors import InputError

MAX_POINTS = 10_000_000

_HEADER_LINES, _LINE_BYTES = 1000, 4096


def check_count(path: str | Path, points: int) -> None:
    if points > MAX_POINTS:
        raise InputError(f'{path} has {points:,} points; the limit is {MAX_POINTS:,}. Split it.')


def _stated_count(path: str | Path, start: bytes, last: bytes) -> int:
    """The count in a text header, before a library makes room for that many."""
    with open(path, 'rb') as file:
        for _ in range(_HEADER_LINES):
            line = b' '.join(file.readline(_LINE_BYTES).split())
            if line.startswith(start):
                check_count(path, count := int(line.removeprefix(start)))
                return count
            if line.startswith(last):
                break
    raise ValueError(f'its header has no "{start.decode()}N" line')


def _fields(records: np.ndarray, count: int) -> dict[str, np.ndarray]:
    if len(records := np.atleast_1d(records)) != count:
        raise ValueError(f'it has {len(records):,} of the {count:,} points that its header states')
    return {name: records[name] for name in records.dtype.names or ()}


def _npy(path: str | Path) -> dict[str, np.ndarray] | np.ndarray:
    array = np.lib.format.open_memmap(path, 'r')
    if array.dtype.names:
        check_count(path, array.size)
        return _fields(np.array(array).ravel(), array.size)
    # An organised cloud is (rows, columns, values). Few, long rows are a transposed one.
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= 64:
        raise ValueError(f'its shape is {array.shape}, not (points, 3 to 64 columns)')
    if array.dtype.kind not in 'fiu':
        raise ValueError(f'it holds {array.dtype}, not numbers')
    check_count(path, array.size // array.shape[-1])
    return np.array(array).reshape(-1, array.shape[-1])


def _pcd(path: str | Path) -> dict[str, np.ndarray]:
    from pypcd4 import PointCloud

    count = _stated_count(path, b'POINTS ', b'DATA')
    return _fields(PointCloud.from_path(path).pc_data, count)


def _ply(path: str | Path) -> dict[str, np.ndarray]:
    from plyfile import PlyData

    count = _stated_count(path, b'element vertex ', b'end_header')
    return _fields(np.array(PlyData.read(str(path))['vertex'].data), count)


def _las(path: str | Path) -> dict[str, np.ndarray]:
    import laspy

    # The parallel decoder's threads do not survive the fork of a loader's worker.
    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs) as reader:
        check_count(path, count := reader.header.point_count)
        cloud = reader.read()
    if len(cloud.points) != count:
        raise ValueError(f'it has {len(cloud.points):,} of the {count:,} points in its header')
    # Upper-case X, Y and Z are the stored integers, before scale and offset.
    names = [name for name in cloud.point_format.dimension_names if name not in ('X', 'Y', 'Z')]
    return {name: np.asarray(cloud[name]) for name in ('x', 'y', 'z', *names)}


READERS: dict[str, Callable[[str | Path], dict[str, np.ndarray] | np.ndarray]] = {
    '.npy': _npy,
    '.pcd': _pcd,
    '.ply': _ply,
    '.las': _las,
    '.laz': _las,
}


def read_cloud(path: str | Path, suffix: str) -> dict[str, np.ndarray] | np.ndarray:
    """A file's fields by name, or its (P, C) values if they have no names."""
    try:
        return READERS[suffix](path)
    except (InputError, ImportError, OSError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        cause = ' '.join(str(error).split())[:200].rstrip('.') or type(error).__name__
        raise InputError(
            f'{path} is not a sound {suffix} scan: {cause}. Copy or save it again.'
        ) from error
