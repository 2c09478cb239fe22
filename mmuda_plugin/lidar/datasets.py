"""What all scan data sets share, and SynLiDAR, SemanticKITTI and SemanticPOSS as downloaded."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.dataset import BaseDataset, Compose
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from ..engine.file_checks import check_samples, spread
from ..engine.subsets import subset
from ..errors import InputError, as_list, check_choice, check_number
from . import scan_files
from .beams import beams_by_elevation, beams_by_order
from .classes import class_info, lookup_table
from .scan_format import ScanFormat, suffix_of
from .scans import pack, points_of, select, with_points
from .voxelize import usable_rows

_CHECK_VERSION = 1


class ScanPipeline(Compose):
    """Transforms in sequence, none of which can turn a placeholder or a stray into a real point."""

    def __call__(self, scan: dict) -> dict:
        points = points_of(scan)
        if self.transforms and len(rows := usable_rows(points)) < len(points):
            # A shift would move (0, 0, 0) off the origin. NaN stays NaN, and keeps its row.
            marked = points.copy()
            marked[:, :3] = np.nan
            marked[rows] = points[rows]
            scan = with_points(scan, marked)
        return super().__call__(scan)


class ScanDataset(BaseDataset):
    """Loads and packs scans itself; ``pipeline`` only augments them. A subclass finds the files.

    Args:
        beam_step: Keep every n-th beam, from the top one, to imitate a sparser sensor.
        labelled: Whether labels are read. By default they are if there are any.
        indices: A count of scans, or their positions, as in mmengine.
        max_scans: Keep at most this many, evenly spread.
        check_files: Check all files now. Otherwise each is checked only when it is read.
    """

    name: str
    """Stands, in the keys of caches, for all that decides how a file is read."""
    sensor_beams: int
    beams_in_order = False
    """Whether beams are told by the order of the points, rather than by their elevation."""
    form = ScanFormat()
    """For ``read_points(path, dataset.form)``, which reads any file as this data set would."""

    def __init__(
        self,
        *,
        data_root: str,
        metainfo: dict,
        beam_step: int = 1,
        labelled: bool | None = None,
        pipeline: Sequence[Any] = (),
        indices: int | Sequence[int] | None = None,
        max_scans: int | None = None,
        check_files: bool = True,
        lazy_init: bool = False,
    ) -> None:
        check_number('beam_step', beam_step, 1, self.sensor_beams, whole=True)
        check_choice('labelled', labelled, (None, True, False))
        check_choice('check_files', check_files, (True, False))
        if max_scans is not None:
            check_number('max_scans', max_scans, 1, whole=True)
        self._wanted, self.max_scans, self.check_files = indices, max_scans, check_files
        self.beam_step, self.labelled = beam_step, labelled
        super().__init__(
            data_root=str(Path(data_root).expanduser()),
            metainfo=metainfo,
            data_prefix={},
            serialize_data=False,
            lazy_init=True,
        )
        self.pipeline = ScanPipeline(list(pipeline))
        if not lazy_init:
            self.full_init()

    def _scans(self) -> list[Path]:
        """The scans of the split, in order."""
        raise NotImplementedError

    def label_path(self, scan: str) -> str | None:
        """The file where a scan's labels belong, if they are not in the scan's own."""
        raise NotImplementedError

    def _labels(self, scan: str, points: int) -> np.ndarray:
        """(P,) class numbers."""
        raise NotImplementedError

    def _scored(self, paths: list[str]) -> list[str]:
        """The scans to score, when it is left open whether there are labels."""
        return paths if any(os.path.isfile(self.label_path(path) or '') for path in paths) else []

    @property
    def beams(self) -> int:
        """How many beams its scans have."""
        return -(-self.sensor_beams // self.beam_step)

    def load_data_list(self) -> list[dict]:
        paths = [str(scan) for scan in subset(self._scans(), self._wanted, self.data_root, 'scan')]
        if self.labelled is None:
            scored = self._scored(paths)
            paths, self.labelled = scored or paths, bool(scored)
            if not self.labelled:
                message = f'The scans in {self.data_root} have no labels, so there will be no mIoU.'
                print_log(message, 'current', logging.WARNING)
        paths = spread(paths, self.max_scans or len(paths))
        if self.check_files:
            self._check(paths)
        return [{'lidar_path': path} for path in paths]

    def _check(self, paths: list[str]) -> None:
        needs_order = self.beams_in_order and self.beam_step > 1

        def check(index: int) -> None:
            # Only a .bin can be checked without reading all of it.
            if needs_order or suffix_of(paths[index]) != '.bin':
                self._read({'lidar_path': paths[index]})
                return
            points = scan_files.count_points(paths[index], self.form)
            if self.labelled:
                self._labels(paths[index], points)

        check_samples(
            self.data_root,
            [(path, self.label_path(path) or path) if self.labelled else (path,) for path in paths],
            check,
            settings=[_CHECK_VERSION, self.name, needs_order],
        )

    def load(self, index: int) -> dict:
        """A scan before augmentation."""
        classes = len(self._metainfo['classes'])
        return self._read(self.get_data_info(index) | {'num_classes': classes})

    def _arrays(self, scan: str) -> tuple[np.ndarray, np.ndarray | None]:
        points = scan_files.read_points(scan, self.form)
        return points, self._labels(scan, len(points)) if self.labelled else None

    def _read(self, info: dict) -> dict:
        points, labels = self._arrays(info['lidar_path'])
        scan = with_points(info, points)
        if labels is not None:
            scan['pts_semantic_mask'] = labels.astype(np.int64)
        if self.beam_step > 1:
            from_top = np.arange(self.sensor_beams)[::-1]
            scan = self.keep_beams(scan, from_top % self.beam_step == 0)
        return scan

    def beams_of(self, points: np.ndarray, count: int) -> np.ndarray:
        """The (P,) beam of each usable point, in a scan that has ``count``."""
        return beams_by_order(points) if self.beams_in_order else beams_by_elevation(points, count)

    def keep_beams(self, scan: dict, kept: np.ndarray) -> dict:
        """Keep the points of the beams marked in ``kept``, which has one entry per beam."""
        rows = usable_rows(points_of(scan))
        real = points_of(scan).take(rows, axis=0)
        beams = self.beams_of(real, len(kept))
        # A few false turns, from returns that straddle the seam, are harmless.
        if (found := beams.max(initial=0) + 1) > 1.25 * len(kept):
            raise InputError(
                f'{scan["lidar_path"]} makes {found} turns, not one for each of {len(kept)} beams. '
                'Dropping beams needs the points in their original order: use the original files.'
            )
        return select(scan, rows[kept.take(beams, mode='clip')])

    def prepare_data(self, index: int) -> dict:
        return pack(self.pipeline(self.load(index)))


class ScanSequences(ScanDataset):
    """A benchmark's folder of sequences.

    Args:
        classes: The name of a class set, such as ``'semantickitti'`` or ``'common7'``.
        split: The benchmark's ``'train'`` or ``'val'`` sequences.
        sequences: Folder names to use in place of a split.
        frames: Frame numbers to keep in each sequence. By default, all.
    """

    splits: ClassVar[dict[str, Sequence[int]]]

    def __init__(
        self,
        *,
        data_root: str,
        classes: str,
        split: str = 'train',
        sequences: Sequence[str | int] | None = None,
        frames: Sequence[int] | None = None,
        **common: Any,
    ) -> None:
        check_choice('split', split, self.splits)
        self.split, self.sequences, self.frames = split, sequences, frames
        self._table = lookup_table(self.name, classes)
        super().__init__(data_root=data_root, metainfo=class_info(self.name, classes), **common)

    def _scans(self) -> list[Path]:
        scans = [scan for folder in self._folders() for scan in scan_files.list_scans(folder)]
        if self.frames is not None:
            stems = {f'{int(frame):06d}' for frame in as_list(self.frames)}
            if not (scans := [scan for scan in scans if scan.stem in stems]):
                raise InputError(f'{self.data_root} has none of frames={self.frames}. Check them.')
        return scans

    def _folders(self) -> list[Path]:
        found = scan_files.find_sequences(Path(self.data_root))
        wanted = self.splits[self.split] if self.sequences is None else self.sequences
        names = [f'{name:02d}' if isinstance(name, int) else name for name in as_list(wanted)]
        missing = [name for name in names if name not in found]
        fault = f'{self.data_root} lacks the sequences {missing}; it has {list(found)}.'
        if missing == names or (missing and self.sequences is not None):
            raise InputError(f"{fault} Add them, or set the data set's `sequences`.")
        if missing:
            print_log(f'{fault} Going on with part of the split.', 'current', logging.WARNING)
        return [found[name] for name in names if name in found]

    def label_path(self, scan: str) -> str:
        return scan_files.label_path(scan)

    def _labels(self, scan: str, points: int) -> np.ndarray:
        return scan_files.read_labels(scan, points, self._table)


@DATASETS.register_module()
class SynLiDAR(ScanSequences):
    """The sub-set or the full set. It has no validation split."""

    name, sensor_beams = 'synlidar', 64
    splits: ClassVar = {'train': range(13)}


@DATASETS.register_module()
class SemanticKITTI(ScanSequences):
    """Sequences 00 to 10 have labels, and 08 is for validation."""

    name, sensor_beams = 'semantickitti', 64
    splits: ClassVar = {'train': (*range(8), 9, 10), 'val': (8,), 'test': range(11, 22)}
    # Its lasers sit at different heights, so their elevations overlap as seen from the origin.
    beams_in_order = True


@DATASETS.register_module()
class SemanticPOSS(ScanSequences):
    """Sequence 03 is for validation, as in the CVKD-UDA paper."""

    name, sensor_beams = 'semanticposs', 40
    splits: ClassVar = {'train': (0, 1, 2, 4, 5), 'val': (3,)}
