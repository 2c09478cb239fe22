"""The ``velodyne/*.bin`` and ``labels/*.label`` files that the three data sets share."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from .classes import UNKNOWN

MAX_POINTS = 10_000_000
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
    files = (sequence / 'velodyne').iterdir()
    scans = sorted(path for path in files if path.suffix == '.bin' and path.name[0] != '.')
    if not scans:
        raise InputError(f'{sequence / "velodyne"} has no .bin file. Unpack the scans into it.')
    return scans


def label_path(scan: Path) -> Path:
    """Where the labels of ``scan`` belong."""
    return scan.parents[1] / 'labels' / f'{scan.stem}.label'


def check_sizes(scan: Path, labels: Path | None) -> None:
    """Find what file sizes can show, without reading the files."""
    points, spare = divmod(scan.stat().st_size, _POINT_BYTES)
    if spare:
        raise InputError(
            f'{scan} is not a whole number of points of four float32 values. It is cut short or '
            'has other columns: copy it again, or save it as x, y, z, intensity.'
        )
    if points > MAX_POINTS:
        raise InputError(f'{scan} has {points:,} points; the limit is {MAX_POINTS:,}. Split it.')
    if labels is None:
        return
    if not labels.is_file():
        raise InputError(f'{labels} is missing. Unpack the labels beside the velodyne folder.')
    if (size := labels.stat().st_size) != points * _LABEL_BYTES:
        raise InputError(
            f'{scan} has {points:,} points, but {labels} has {size // _LABEL_BYTES:,} labels. One '
            'is cut short, or the scan does not have four columns: copy or save both again.'
        )


def read_points(path: str | Path) -> np.ndarray:
    """(P, 4) x, y, z in metres, and intensity."""
    return np.fromfile(path, '<f4').reshape(-1, 4)


def read_labels(path: str | Path, table: np.ndarray) -> np.ndarray:
    """(P,) class numbers, through a ``lookup_table``. The high 16 bits are instance ids."""
    raw = np.fromfile(path, '<u2')[::2]
    labels = table.take(raw)
    if (labels == UNKNOWN).any():
        raise InputError(
            f'{path} has the label ids {np.unique(raw[labels == UNKNOWN])[:8].tolist()}, which its '
            "data set does not define. Check that the config's data set type fits this folder."
        )
    return labels.astype(np.int64)
