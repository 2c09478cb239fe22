"""Read a scan in any format, and the ``velodyne`` and ``labels`` folders of the benchmarks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..errors import InputError
from .classes import UNKNOWN
from .cloud_formats import check_count, read_cloud
from .scan_format import SUFFIXES, Fields, ScanFormat, suffix_of
from .scan_layout import layout_fault

_PLAIN = ScanFormat()
_LABEL_BYTES = 4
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
    with reading(folder):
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
def reading(path: str | Path) -> Iterator[None]:
    """Turn the system's refusal to read ``path`` into an ``InputError``."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f'Cannot read {path}: {error.strerror or error}. Check its permissions and any link '
            'to it, or copy it again.'
        ) from error


def count_points(path: str | Path, form: ScanFormat = _PLAIN) -> int:
    """Check a scan file and count its points. Of a ``.bin``, this reads a few kilobytes."""
    if suffix_of(path) != '.bin':
        return len(read_points(path, form))
    width = form.width(path)
    with reading(path):
        size = os.path.getsize(path)
        points, spare = divmod(size, 4 * width)
        check_count(path, points)
        values = np.memmap(path, '<f4', 'r', shape=size // 4) if points else np.zeros(0)
        near = not (form.moves or isinstance(form.columns, list | tuple))
        fault = layout_fault(values, width, near=near)
    other = 'A ScanFolder takes other `columns`, and a `unit` and an `origin`.'
    if fault:
        raise InputError(
            f'{path} seems to hold {fault}. Save it as float32 x, y, z, intensity, in metres from '
            f'the sensor. {other}'
        )
    if spare:
        raise InputError(
            f'{path} is not a whole number of points of {"four" if width == 4 else width} float32 '
            'values. It is cut short or has other columns: copy it again, or save it as x, y, z, '
            f'intensity. {other}'
        )
    return points


def read_fields(path: str | Path, form: ScanFormat = _PLAIN) -> Fields:
    """The (P,) values of each field of a scan, as stored, under its name in lower case."""
    if (suffix := suffix_of(path)) not in SUFFIXES:
        raise InputError(f'{path} is no scan. Save it as one of {", ".join(SUFFIXES)}.')
    if suffix == '.bin':
        count, width = count_points(path, form), form.width(path)
        with reading(path):
            return form.named(np.fromfile(path, '<f4', width * count).reshape(-1, width), path)
    with reading(path):
        cloud = read_cloud(path, suffix)
    if isinstance(cloud, np.ndarray):
        return form.named(cloud, path)
    return {name.lower(): v for name, v in cloud.items() if v.ndim == 1 and v.dtype.kind in 'fiub'}


def read_points(path: str | Path, form: ScanFormat = _PLAIN) -> np.ndarray:
    """(P, 4) x, y, z in metres and intensity, with a row for each point of the file, in order.

    A data set's ``form`` reads a file as that data set would.
    """
    return form.points(read_fields(path, form), path)


def read_labels(scan: str | Path, points: int, table: np.ndarray) -> np.ndarray:
    """(P,) uint8 class numbers of a scan of ``points`` points, through a ``lookup_table``."""
    path = label_path(scan)
    if not os.path.isfile(path):
        raise InputError(f'{path} is missing. Unpack the labels beside the velodyne folder.')
    with reading(path):
        if (size := os.path.getsize(path)) != points * _LABEL_BYTES:
            raise InputError(
                f'{scan} has {points:,} points, but {path} has {size / _LABEL_BYTES:,.10g} labels. '
                'One is cut short, or they are not four float32 and one uint32 per point: copy or '
                'save both again.'
            )
        # The high 16 bits are instance ids.
        raw = np.fromfile(path, '<u2')[::2]
    return class_numbers(raw, table, path)


def class_numbers(raw: np.ndarray, table: np.ndarray, path: str | Path) -> np.ndarray:
    """The ids read from ``path``, through a ``lookup_table``."""
    labels = table.take(raw)
    if (labels == UNKNOWN).any():
        raise InputError(
            f'{path} has the label ids {np.unique(raw[labels == UNKNOWN])[:8].tolist()}, which its '
            "data set does not define. Check that the config's data set type fits this folder."
        )
    return labels
