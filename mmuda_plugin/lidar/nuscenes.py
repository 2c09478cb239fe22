"""nuScenes-lidarseg, read from its tables as downloaded."""

import json
import mmap
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.registry import DATASETS

from ..errors import InputError, as_list, check_choice
from .classes import class_info, lookup_table
from .datasets import ScanDataset
from .label_files import read_label_file
from .scan_files import class_numbers, reading
from .scan_format import ScanFormat

_SPLITS = {
    'v1.0-trainval': {'train': 'train', 'val': 'val'},
    'v1.0-mini': {'train': 'mini_train', 'val': 'mini_val'},
    'v1.0-test': {'test': 'test'},
}


def _key_frames(table: Path) -> Iterator[dict]:
    """The LiDAR key frames of ``sample_data.json``.

    It has millions of flat records in over a gigabyte, and about one in 80 is wanted. Parsing
    only those keeps the start quick and the memory small.
    """
    with table.open('rb') as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        if not text[-64:].rstrip().endswith(b']'):
            raise ValueError(f'{table.name} is cut short')
        for match in re.finditer(rb'samples\\?/LIDAR_TOP', text):
            start, end = text.rfind(b'{', 0, match.start()), text.find(b'}', match.end())
            yield json.loads(text[start : end + 1])


@DATASETS.register_module()
class NuScenesLidarseg(ScanDataset):
    """The key frames, which are the scans that have labels.

    Args:
        classes: The name of a class set, such as ``'nuscenes-kitti10'``.
        version: The folder of tables: ``'v1.0-trainval'``, ``'v1.0-mini'`` or ``'v1.0-test'``.
        split: The official ``'train'``, ``'val'`` or ``'test'`` scenes of that version.
        scenes: Names such as ``'scene-0061'``, in place of a split.
    """

    name, sensor_beams = 'nuscenes', 32
    form = ScanFormat(intensity_max=dict(bin=255))

    def __init__(
        self,
        *,
        data_root: str,
        classes: str,
        version: str = 'v1.0-trainval',
        split: str = 'train',
        scenes: Sequence[str] | None = None,
        **common: Any,
    ) -> None:
        check_choice('version', version, _SPLITS)
        check_choice(f'split, for {version},', split, _SPLITS[version])
        self.version, self.split, self.scenes = version, split, scenes
        self._table = lookup_table(self.name, classes)
        self._label_files: dict[str, str] = {}
        super().__init__(data_root=data_root, metainfo=class_info(self.name, classes), **common)

    def _scans(self) -> list[Path]:
        if not (tables := Path(self.data_root, self.version)).is_dir():
            raise InputError(
                f"{tables} is not a folder. Unpack nuScenes' metadata there, or set `version`, "
                'or say where the data set is with --source-root or --target-root.'
            )
        try:
            return self._index(tables)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f'The tables in {tables} are damaged: {error!r}. Unpack them again.'
            ) from error

    def _index(self, tables: Path) -> list[Path]:
        from nuscenes.utils.splits import create_splits_scenes

        def table(name: str) -> list[dict]:
            with reading(path := tables / f'{name}.json'):
                return json.loads(path.read_bytes())

        official = create_splits_scenes()[_SPLITS[self.version][self.split]]
        wanted = set(official if self.scenes is None else as_list(self.scenes))
        scenes = {row['token']: row['name'] for row in table('scene') if row['name'] in wanted}
        if missing := sorted(wanted - set(scenes.values())):
            raise InputError(
                f'{tables} lacks {len(missing)} scenes, such as {missing[:3]}. Check `version`, '
                'or set `scenes`.'
            )
        samples = {row['token']: scenes.get(row['scene_token']) for row in table('sample')}
        with reading(path := tables / 'sample_data.json'):
            frames = [row for row in _key_frames(path) if samples[row['sample_token']]]
        if not frames:
            raise ValueError('they have no LIDAR_TOP key frame in these scenes')
        frames.sort(key=lambda row: (samples[row['sample_token']], row['timestamp']))
        scans = {row['token']: Path(self.data_root, row['filename']) for row in frames}
        if self.labelled or (self.labelled is None and (tables / 'lidarseg.json').exists()):
            self._label_files = {
                str(scans[row['sample_data_token']]): str(Path(self.data_root, row['filename']))
                for row in table('lidarseg')
                if row['sample_data_token'] in scans
            }
        return list(scans.values())

    def label_path(self, scan: str) -> str | None:
        return self._label_files.get(scan)

    def _labels(self, scan: str, points: int) -> np.ndarray:
        if (path := self.label_path(scan)) is None:
            raise InputError(f'lidarseg.json has no labels for {scan}. Unpack lidarseg again.')
        return class_numbers(read_label_file(path, scan, points), self._table, path)
