"""SynLiDAR, SemanticKITTI and SemanticPOSS, read from their folders as downloaded."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from ..errors import InputError, as_list, check_choice, check_number
from . import scan_files
from .beams import beams_by_elevation, beams_by_order
from .classes import CLASS_SETS, lookup_table
from .scans import pack, points_of, select, with_points
from .voxelize import usable_rows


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
    """

    name: ClassVar[str]
    sensor_beams: ClassVar[int]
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
        lazy_init: bool = False,
    ) -> None:
        check_choice('split', split, self.splits)
        check_number('beam_step', beam_step, 1, self.sensor_beams, whole=True)
        self.split, self.sequences, self.frames = split, sequences, frames
        self.beam_step, self.labelled = beam_step, labelled
        self._table = lookup_table(self.name, classes)
        entries = CLASS_SETS[classes]
        super().__init__(
            data_root=str(Path(data_root).expanduser()),
            metainfo=dict(classes=list(entries), palette=[c.colour for c in entries.values()]),
            data_prefix={},
            serialize_data=False,
            pipeline=list(pipeline),
            indices=indices,
            lazy_init=lazy_init,
        )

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
        if self.labelled is None:
            self.labelled = any(scan_files.label_path(scan).is_file() for scan in scans)
            if not self.labelled:
                message = f'The scans in {self.data_root} have no labels, and will not be scored.'
                print_log(message, 'current', logging.WARNING)
        for scan in scans:
            scan_files.check_sizes(scan, scan_files.label_path(scan) if self.labelled else None)
        return [{'lidar_path': str(scan)} for scan in scans]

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
        scan = self.get_data_info(index) | {'num_classes': len(self._metainfo['classes'])}
        path = Path(scan['lidar_path'])
        scan = with_points(scan, scan_files.read_points(path))
        if self.labelled:
            labels = scan_files.read_labels(scan_files.label_path(path), self._table)
            scan['pts_semantic_mask'] = labels
        if self.beam_step > 1:
            from_top = np.arange(self.sensor_beams)[::-1]
            scan = self.keep_beams(scan, from_top % self.beam_step == 0)
        return scan

    def keep_beams(self, scan: dict, kept: np.ndarray) -> dict:
        """Keep the points of the beams marked in ``kept``, which has one entry per beam."""
        rows = usable_rows(points_of(scan))
        beams = self._beams_of(points_of(scan).take(rows, axis=0), len(kept))
        # A few false turns, from returns that straddle the seam, are harmless.
        if (found := beams.max(initial=0) + 1) > 1.25 * len(kept):
            raise InputError(
                f'{scan["lidar_path"]} makes {found} turns, not one for each of {len(kept)} beams. '
                'Dropping beams needs the points in their original order: use the original files.'
            )
        return select(scan, rows[kept.take(beams, mode='clip')])

    def _beams_of(self, points: np.ndarray, count: int) -> np.ndarray:
        return beams_by_elevation(points, count)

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

    def _beams_of(self, points: np.ndarray, count: int) -> np.ndarray:
        # Its lasers sit at different heights, so their elevations overlap as seen from the origin.
        return beams_by_order(points)


@DATASETS.register_module()
class SemanticPOSS(ScanDataset):
    """Sequence 03 is for validation, as in the CVKD-UDA paper."""

    name, sensor_beams = 'semanticposs', 40
    splits: ClassVar = {'train': (0, 1, 2, 4, 5), 'val': (3,)}
