"""A folder's scans and their raw label ids, before any class map."""

import os
from collections.abc import Container
from pathlib import Path

import numpy as np

from ..engine.file_checks import map_in_threads, spread
from ..engine.split_list import pick_split
from ..errors import InputError
from .folder_layout import FolderLayout
from .label_files import label_field, read_label_file, whole_numbers
from .scan_files import read_fields
from .scan_format import Fields, ScanFormat

_PROBES = 16


class FolderFiles:
    """The arguments are those of ``ScanFolder``.

    Attributes:
        labels: After :meth:`find`, the label file of each scan that has one.
    """

    def __init__(
        self,
        root: str | Path,
        form: ScanFormat,
        split: str | None = None,
        pattern: str = '*',
        label_dir: str | None = None,
        label_field: str | None = None,
    ) -> None:
        texts = dict(data_root=root, split=split, label_dir=label_dir, label_field=label_field)
        for name, value in (texts | dict(pattern=pattern or '')).items():
            if not isinstance(value, str | os.PathLike | None):
                raise InputError(f'{name} must be text, not {value!r}. Put it in quotes.')
        if label_dir is not None and label_field is not None:
            raise InputError('Labels are in label_dir or in label_field. Set only one of them.')
        self.root, self.form, self.split = Path(root).expanduser(), form, split
        self.pattern, self.label_dir, self.label_field = pattern or '*', label_dir, label_field
        self.labels: dict[str, str] = {}

    def find(self, *, labels: bool) -> list[Path]:
        """The scans of the split, in order. With ``labels``, pair each with its label file."""
        layout = FolderLayout(self.root, self.pattern, self.label_dir)
        if labels and self.label_field is None:
            self.labels = layout.labels()
        if self.split is None:
            return layout.scans
        return pick_split(self.root / Path(self.split).expanduser(), layout.scans, self.root)

    def with_labels(self, scans: list[str]) -> list[str]:
        """Those that have labels. A field with one value throughout is taken for a blank."""
        if self.labels or self.label_dir is not None:
            return [scan for scan in scans if scan in self.labels]

        def has_labels(scan: str) -> bool:
            name = label_field(fields := read_fields(scan, self.form), scan, self.label_field)
            return name is not None and len(np.unique(fields[name])) > 1

        probed = list(map(has_labels, spread(scans, _PROBES)))
        if all(probed) or not any(probed):
            return scans if all(probed) else []
        found = map_in_threads(has_labels, scans, f'Looking for labels in {self.root}')
        return [scan for scan, labelled in zip(scans, found, strict=True) if labelled]

    def ids(
        self, scan: str, points: int, fields: Fields | None = None, listed: Container[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids of a scan's points, and the (P,) mask of those points: all but NaN labels.

        An id past 16 bits is refused, unless it is ``listed``.
        """
        if path := self.labels.get(scan):
            raw = read_label_file(path, scan, points)
        elif self.labels:
            raise InputError(
                f'{scan} has no label file, though other scans have, such as '
                f"{next(iter(self.labels.values()))}. Add it, or set the data set's "
                '`drop_unlabelled` to True.'
            )
        else:
            fields = read_fields(scan, self.form) if fields is None else fields
            if (name := label_field(fields, scan, self.label_field)) is None:
                raise InputError(
                    f'{scan} has no labels: no label file goes with it, and its fields are '
                    f'{list(fields)}. Add NAME.label beside it or in a labels folder, or set '
                    "`label_dir` or `label_field`, or name a column 'label' in `columns`."
                )
            raw = fields[name]
        # The holes of an organised cloud are NaN in every column.
        known = ~np.isnan(raw) if raw.dtype.kind == 'f' else np.ones(points, bool)
        ids = whole_numbers(raw[known], path or scan)
        if wide := [id_ for id_ in np.unique(ids[ids > 0xFFFF]).tolist() if id_ not in listed]:
            raise InputError(
                f'{path or scan} has label ids such as {wide[0]}, which may hold an instance in '
                'the high 16 bits. Save `labels & 0xFFFF`, or else list them in a class map.'
            )
        return ids, known
