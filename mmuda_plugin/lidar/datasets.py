"""SynLiDAR, SemanticKITTI and SemanticPOSS, read from their folders as downloaded."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.dataset import BaseDataset, Compose
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from ..engine.file_checks import check_samples
from ..engine.subsets import subset
from ..errors import InputError, as_list, check_choice, check_number
from . import scan_files
from .beams import beams_by_elevation, beams_by_order
from .classes import CLASS_SETS, lookup_table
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
    """A folder of sequences. It loads and packs scans itself; ``pipeline`` only augments them.

    Args:
        classes: The class set: ``'semantickitti'``, ``'semanticposs'``, ``'common7'`` or
            ``'common6'``.
        split: The benchmark's ``'train'`` or ``'val'`` sequences.
        sequences: Folder names to use in place of a split.
        frames: Frame numbers to keep in each sequence. By default, all.
        beam_step: Keep every n-th beam, from the top one, to imitate a sparser sensor.
        labelled: Whether labels are read. By default they are if there are any.
        indices: A count of scans, or their positions, as in mmengine.
        check_files: Check all files now. Otherwise each is checked only when it is read.
    """

    name: ClassVar[str]
    sensor_beams: ClassVar[int]
    beams_in_order: ClassVar[bool] = False
    """Whether beams are told by the order of the points, rather than by their elevation."""
    splits: ClassVar[dict[str, Sequence[int]]]

    def __init__(
        self,
        *,
        data_root: str,
        classes: str,
        split: str = 'train',
        sequences: Sequence[str | int] | None = None,
        frames: Sequence[int] | None = None,
        beam_step: int = 1,
        labelled: bool | None = None,
        pipeline: Sequence[Any] = (),
        indices: int | Sequence[int] | None = None,
        check_files: bool = True,
        lazy_init: bool = False,
    ) -> None:
        check_choice('split', split, self.splits)
        check_number('beam_step', beam_step, 1, self.sensor_beams, whole=True)
        check_choice('check_files', check_files, (True, False))
        self._wanted, self.check_files = indices, check_files
        self.split, self.sequences, self.frames = split, sequences, frames
        self.beam_step, self.labelled = beam_step, labelled
        self._table = lookup_table(self.name, classes)
        entries = CLASS_SETS[classes]
        super().__init__(
            data_root=str(Path(data_root).expanduser()),
            metainfo=dict(classes=list(entries), palette=[c.colour for c in entries.values()]),
            data_prefix={},
            serialize_data=False,
            lazy_init=True,
        )
        self.pipeline = ScanPipeline(list(pipeline))
        if not lazy_init:
            self.full_init()

    @property
    def beams(self) -> int:
        """How many beams its scans have."""
        return -(-self.sensor_beams // self.beam_step)

    def load_data_list(self) -> list[dict]:
        scans = [scan for folder in self._folders() for scan in scan_files.list_scans(folder)]
        if self.frames is not None:
            stems = {f'{int(frame):06d}' for frame in as_list(self.frames)}
            if not (scans := [scan for scan in scans if scan.stem in stems]):
                raise InputError(f'{self.data_root} has none of frames={self.frames}. Check them.')
        paths = [str(scan) for scan in subset(scans, self._wanted, self.data_root, 'scan')]
        if self.labelled is None:
            self.labelled = any(os.path.isfile(scan_files.label_path(path)) for path in paths)
            if not self.labelled:
                message = f'The scans in {self.data_root} have no labels, and will not be scored.'
                print_log(message, 'current', logging.WARNING)
        if self.check_files:
            self._check(paths)
        return [{'lidar_path': path} for path in paths]

    def _check(self, paths: list[str]) -> None:
        needs_order = self.beams_in_order and self.beam_step > 1

        def check(index: int) -> None:
            points = scan_files.count_points(paths[index])
            if self.labelled:
                scan_files.read_labels(paths[index], points, self._table)
            if needs_order:
                self._read({'lidar_path': paths[index]})

        check_samples(
            self.data_root,
            [(path, scan_files.label_path(path)) if self.labelled else (path,) for path in paths],
            check,
            settings=[_CHECK_VERSION, self.name, needs_order],
        )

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

    def load(self, index: int) -> dict:
        """A scan before augmentation."""
        classes = len(self._metainfo['classes'])
        return self._read(self.get_data_info(index) | {'num_classes': classes})

    def _read(self, info: dict) -> dict:
        points = scan_files.read_points(info['lidar_path'])
        scan = with_points(info, points)
        if self.labelled:
            labels = scan_files.read_labels(info['lidar_path'], len(points), self._table)
            scan['pts_semantic_mask'] = labels.astype(np.int64)
        if self.beam_step > 1:
            from_top = np.arange(self.sensor_beams)[::-1]
            scan = self.keep_beams(scan, from_top % self.beam_step == 0)
        return scan

    def keep_beams(self, scan: dict, kept: np.ndarray) -> dict:
        """Keep the points of the beams marked in ``kept``, which has one entry per beam."""
        rows = usable_rows(points_of(scan))
        real = points_of(scan).take(rows, axis=0)
        beams = beams_by_order(real) if self.beams_in_order else beams_by_elevation(real, len(kept))
        # A few false turns, from returns that straddle the seam, are harmless.
        if (found := beams.max(initial=0) + 1) > 1.25 * len(kept):
            raise InputError(
                f'{scan["lidar_path"]} makes {found} turns, not one for each of {len(kept)} beams. '
                'Dropping beams needs the points in their original order: use the original files.'
            )
        return select(scan, rows[kept.take(beams, mode='clip')])

    def prepare_data(self, index: int) -> dict:
        return pack(self.pipeline(self.load(index)))


@DATASETS.register_module()
class SynLiDAR(ScanDataset):
    """The sub-set or the full set. It has no validation split."""

    name, sensor_beams = 'synlidar', 64
    splits: ClassVar = {'train': range(13)}


@DATASETS.register_module()
class SemanticKITTI(ScanDataset):
    """Sequences 00 to 10 have labels, and 08 is for validation."""

    name, sensor_beams = 'semantickitti', 64
    splits: ClassVar = {'train': (*range(8), 9, 10), 'val': (8,), 'test': range(11, 22)}
    # Its lasers sit at different heights, so their elevations overlap as seen from the origin.
    beams_in_order = True


@DATASETS.register_module()
class SemanticPOSS(ScanDataset):
    """Sequence 03 is for validation, as in the CVKD-UDA paper."""

    name, sensor_beams = 'semanticposs', 40
    splits: ClassVar = {'train': (0, 1, 2, 4, 5), 'val': (3,)}
