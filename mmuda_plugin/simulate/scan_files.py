"""Writes simulated scans as SynLiDAR, SemanticKITTI or SemanticPOSS store theirs."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from .lidar import Lidar, Scan, scan
from .scene import Label
from .street import make_street

_FRAME_SPACING = 15.0  # metres; neighbouring scans then share little of their dense near field

# Raw ids in SynLiDAR, SemanticKITTI and SemanticPOSS. The last has one class for paved ground,
# and terrain goes to its plants, as in the usual SynLiDAR-to-SemanticPOSS map.
_RAW_IDS = {
    Label.NOTHING: (0, 0, 0),
    Label.ROAD: (8, 40, 22),
    Label.PARKING: (10, 44, 22),
    Label.SIDEWALK: (9, 48, 22),
    Label.TERRAIN: (22, 72, 9),
    Label.BUILDING: (18, 50, 15),
    Label.FENCE: (26, 51, 17),
    Label.VEGETATION: (20, 70, 9),
    Label.TRUNK: (21, 71, 8),
    Label.POLE: (24, 80, 13),
    Label.SIGN: (23, 81, 10),
    Label.CAR: (1, 10, 7),
    Label.PERSON: (13, 30, 4),
}
_SYNLIDAR_IDS, _KITTI_IDS, _POSS_IDS = np.array([_RAW_IDS[label] for label in Label], '<u4').T


class _Format(NamedTuple):
    raw_ids: np.ndarray
    parent: str = 'sequences'
    instances: bool = True
    max_intensity: float = 1.0
    tags: bool = False


_FORMATS = {
    # SynLiDAR's readers do not mask the high bits, so an instance id would corrupt the class.
    'synlidar': _Format(_SYNLIDAR_IDS, parent='', instances=False),
    'semantickitti': _Format(_KITTI_IDS),
    'semanticposs': _Format(_POSS_IDS, max_intensity=255.0, tags=True),
}


def write_scans(
    root: str | os.PathLike[str],
    lidar: Lidar,
    *,
    layout: Literal['synlidar', 'semantickitti', 'semanticposs'],
    sequences: Sequence[str],
    frames: int,
    seed: int,
    progress: Callable[[], None] | None = None,
) -> None:
    """Scan one street per sequence, and write the points and labels under ``root``.

    Args:
        layout: The data set whose folders, raw label ids and intensity scale to use.
        sequences: Folder names, such as ``['00', '01']``.
        frames: Scans per sequence, about 15 m apart.
        seed: With a sequence's name and ``frames``, it fixes the street and the poses, whatever
            the sensor, the layout and the other sequences.
        progress: Called after each scan is written.

    Raises:
        FileExistsError: If a sequence's folder holds any file. Nothing is written then.
    """
    if layout not in _FORMATS:
        raise ValueError(f'layout must be one of {", ".join(_FORMATS)}, got {layout!r}.')
    if not isinstance(frames, Integral) or frames < 1:
        raise ValueError(f'frames must be a positive integer, got {frames!r}.')
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f'seed must be an integer, zero or more, got {seed!r}.')
    file_format = _FORMATS[layout]
    for folder in _unused_folders(Path(root) / file_format.parent, sequences):
        streams = np.random.SeedSequence([seed, *folder.name.encode()]).spawn(frames + 1)
        scene = make_street(streams[0], length=frames * _FRAME_SPACING)
        for frame, pose in enumerate(scene.spaced_poses(frames)):
            turn = scan(scene, lidar, pose, np.random.default_rng(streams[frame + 1]))
            _write_scan(folder, f'{frame:06d}', turn, lidar, file_format)
            if progress is not None:
                progress()


def _unused_folders(parent: Path, sequences: Sequence[str]) -> list[Path]:
    plain = all(
        isinstance(name, str) and name not in ('', '..') and Path(name).name == name
        for name in sequences
    )
    if isinstance(sequences, str) or not plain or not 0 < len(set(sequences)) == len(sequences):
        raise ValueError(
            f"sequences must list different folder names, such as ['00', '01'], got {sequences!r}."
        )
    folders = [parent / name for name in sequences]
    for folder in folders:
        # Real data is often assembled from links, so they count as files.
        entries = folder.rglob('*')
        if folder.is_file() or any(path.is_symlink() or not path.is_dir() for path in entries):
            raise FileExistsError(
                f'{folder} already holds data, so nothing was written. Choose another root or '
                'other sequence names, or delete the folder if it is an earlier simulation.'
            )
    return folders


def _write_scan(folder: Path, stem: str, turn: Scan, lidar: Lidar, file_format: _Format) -> None:
    labels = file_format.raw_ids[turn.labels]
    if file_format.instances:
        # Only countable things have an instance; ids wrap so that they fit and are never 0.
        thing = np.isin(turn.labels, (Label.CAR, Label.PERSON))
        labels[thing] |= ((turn.instances[thing] - 1) % 0xFFFF + 1).astype('<u4') << 16
    _write_array(folder / 'labels' / f'{stem}.label', labels)
    if file_format.tags:
        returned = np.zeros(len(lidar.elevations) * lidar.columns, bool)
        returned[turn.rays] = True
        _write_array(folder / 'tag' / f'{stem}.tag', returned)
    # Readers list this folder, so the scan comes last: an interrupted run leaves none unlabelled.
    points = turn.points.astype('<f4')
    points[:, 3] *= file_format.max_intensity
    _write_array(folder / 'velodyne' / f'{stem}.bin', points)


def _write_array(path: Path, array: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open('xb') as file:
        file.write(array.tobytes())
