"""The ``velodyne/*.bin`` and ``labels/*.label`` files that the three data sets share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..errors import InputError
from .classes import UNKNOWN
from .scan_layout import layout_fault

MAX_POINTS = 10_000_000
MAX_INTENSITY = 65_535
"""No sensor reports more than 16 bits. A larger number is junk, and could overflow a network."""

_POINT_BYTES, _LABEL_BYTES = 16, 4
_PARENTS = [
    Path(top, inner)
    for top in ('', 'dataset', 'SubDataset', 'sub_dataset')
    for inner in ('sequences', '')
]


def find_sequences(root: Path) -> dict[str, Path]:
    """The sequence folders under ``root`` by name, at whichever depth the download put them."""
    for parent in _PARENTS:
        if found := sorted((root / parent).glob('*/velodyne')):
            return {folder.parent.name: folder.parent for folder in found}
    cause = 'holds no NN/velodyne or sequences/NN/velodyne' if root.is_dir() else 'is not a folder'
    raise InputError(
        f'{root} {cause}. Put the data set there, or say where it is with --source-root or '
        '--target-root.'
    )


def list_scans(sequence: Path) -> list[Path]:
    """A sequence's scan files in order, without the hidden copies that macOS leaves."""
    folder = sequence / 'velodyne'
    with _reading(folder):
        names = sorted(name for name in os.listdir(folder) if name.endswith('.bin'))
    if not (scans := [folder / name for name in names if name[0] != '.']):
        raise InputError(f'{folder} has no .bin file. Unpack the scans into it.')
    return scans


def label_path(scan: str | Path) -> str:
    """Where the labels of ``scan`` belong."""
    # On strings, as pathlib would take most of the time that indexing a large data set does.
    folder, name = os.path.split(scan)
    return os.path.join(os.path.dirname(folder), 'labels', f'{os.path.splitext(name)[0]}.label')


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f'Cannot read {path}: {error.strerror or error}. Check its permissions and any link '
            'to it, or copy it again.'
        ) from error


def count_points(path: str | Path) -> int:
    """Check a scan file from its size and a few kilobytes, and count its points."""
    with _reading(path):
        size = os.path.getsize(path)
        points, spare = divmod(size, _POINT_BYTES)
        if points > MAX_POINTS:
            raise InputError(
                f'{path} has {points:,} points; the limit is {MAX_POINTS:,}. Split it.'
            )
        fault = points and layout_fault(np.memmap(path, '<f4', 'r', shape=size // 4))
    if fault:
        raise InputError(
            f'{path} seems to hold {fault}. Save it as float32 x, y, z, intensity, in metres from '
            'the sensor.'
        )
    if spare:
        raise InputError(
            f'{path} is not a whole number of points of four float32 values. It is cut short or '
            'has other columns: copy it again, or save it as x, y, z, intensity.'
        )
    return points


def read_points(path: str | Path) -> np.ndarray:
    """(P, 4) x, y, z in metres, and intensity, which is 0 where the file's is junk."""
    count = count_points(path)
    with _reading(path):
        points = np.fromfile(path, '<f4', 4 * count).reshape(-1, 4)
    points[~(np.abs(points[:, 3]) <= MAX_INTENSITY), 3] = 0
    return points


def read_labels(scan: str | Path, points: int, table: np.ndarray) -> np.ndarray:
    """(P,) uint8 class numbers of a scan of ``points`` points, through a ``lookup_table``."""
    path = label_path(scan)
    if not os.path.isfile(path):
        raise InputError(f'{path} is missing. Unpack the labels beside the velodyne folder.')
    with _reading(path):
        if (size := os.path.getsize(path)) != points * _LABEL_BYTES:
            raise InputError(
                f'{scan} has {points:,} points, but {path} has {size / _LABEL_BYTES:,.10g} labels. '
                'One is cut short, or they are not four float32 and one uint32 per point: copy or '
                'save both again.'
            )
        # The high 16 bits are instance ids.
        raw = np.fromfile(path, '<u2')[::2]
    labels = table.take(raw)
    if (labels == UNKNOWN).any():
        raise InputError(
            f'{path} has the label ids {np.unique(raw[labels == UNKNOWN])[:8].tolist()}, which its '
            "data set does not define. Check that the config's data set type fits this folder."
        )
    return labels
