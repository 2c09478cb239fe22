"""Your own scans: any folder, in any of the formats, with a class map."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from ..engine.class_map import read_class_map
from ..engine.labels import IGNORE
from ..errors import check_choice, check_number
from .datasets import ScanDataset
from .folder_files import FolderFiles
from .scan_files import read_fields
from .scan_format import Fields, ScanFormat


@DATASETS.register_module()
class ScanFolder(ScanDataset):
    """Every scan under ``data_root``. ``ScanFormat`` has the arguments from ``columns`` on.

    Args:
        classes: The class map, a YAML file.
        label_map: A class map with the same names, if this folder's labels have other ids.
        split: A text file that lists the scans to use, absolute or from ``data_root``.
        pattern: What a scan's path from ``data_root`` must match, such as ``'*.pcd'``.
        label_dir: The folder of label files, if it has an unusual name or place.
        label_field: The field of a scan that holds its labels, if it has an unusual name.
        drop_unlabelled: Leave out the scans that have no labels, in place of an error.
        beams: The sensor's. The translator drops beams until both domains have as many.
        beams_in_order: Whether points are stored one beam after another, as KITTI's are.
    """

    def __init__(
        self,
        *,
        data_root: str,
        classes: str,
        label_map: str | None = None,
        split: str | None = None,
        pattern: str = '*',
        label_dir: str | None = None,
        label_field: str | None = None,
        drop_unlabelled: bool = False,
        beams: int = 64,
        beams_in_order: bool = False,
        columns: int | Sequence[str] | None = None,
        intensity_max: float | Mapping[str, float] | None = None,
        unit: float = 1.0,
        origin: Sequence[float] | str | None = None,
        **common: Any,
    ) -> None:
        check_number('beams', beams, 1, 1024, whole=True)
        check_choice('beams_in_order', beams_in_order, (True, False))
        check_choice('drop_unlabelled', drop_unlabelled, (True, False))
        self.drop_unlabelled = drop_unlabelled
        self.sensor_beams, self.beams_in_order = beams, beams_in_order
        self.form = ScanFormat(
            columns=columns, intensity_max=intensity_max, unit=unit, origin=origin
        )
        self.files = FolderFiles(data_root, self.form, split, pattern, label_dir, label_field)
        self.class_map = read_class_map(classes, label_map, colour_masks=False)
        self.name = repr(
            (self.form, beams, beams_in_order, label_field, sorted(self.class_map.ids))
        )
        super().__init__(data_root=data_root, metainfo=self.class_map.metainfo, **common)

    def _scans(self) -> list[Path]:
        scans = self.files.find(labels=self.labelled is not False)
        if self.labelled and self.drop_unlabelled:
            return list(map(Path, self._scored(list(map(str, scans))))) or scans
        return scans

    def label_path(self, scan: str) -> str | None:
        return self.files.labels.get(scan)

    def _scored(self, paths: list[str]) -> list[str]:
        if 0 < len(scored := self.files.with_labels(paths)) < len(paths):
            message = f'{self.data_root}: only the {len(scored)} scans that have labels are used.'
            print_log(message, 'current', logging.WARNING)
        return scored

    def _labels(self, scan: str, points: int, fields: Fields | None = None) -> np.ndarray:
        raw, known = self.files.ids(scan, points, fields, self.class_map.ids)
        labels = np.full(points, IGNORE, np.uint8)
        labels[known] = self.class_map.from_ids(raw, self.label_path(scan) or scan)
        return labels

    def _arrays(self, scan: str) -> tuple[np.ndarray, np.ndarray | None]:
        points = self.form.points(fields := read_fields(scan, self.form), scan)
        return points, self._labels(scan, len(points), fields) if self.labelled else None
