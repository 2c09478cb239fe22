"""Label LiDAR scans."""

import io
import logging
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.config import Config
from mmengine.logging import print_log
from plyfile import PlyData, PlyElement

from ..errors import InputError
from ..lidar.beams import beams_by_order
from ..lidar.classes import IGNORE, class_info
from ..lidar.cloud_formats import check_count
from ..lidar.datasets import ScanPipeline
from ..lidar.folder_layout import FolderLayout, is_label, walk
from ..lidar.scan_files import count_points, read_points
from ..lidar.scan_format import MAX_COLUMNS, SUFFIXES, ScanFormat, suffix_of
from ..lidar.scans import pack, points_of, select, with_points
from ..lidar.voxelize import SingleVoxelize, usable_rows
from .base import Inferencer, kind_of
from .classes import UNLABELLED
from .inputs import Input
from .results import Segmented
from .submission import Benchmark

_ROWS = 'pts_semantic_mask'
"""Row numbers go where labels would, so that every transform keeps them with their points."""
_HOST_STEPS = ('Load', 'Pack', 'PointSegClassMapping')

_TEST_COUNTS = 921, 1061, 3281, 631, 1901, 1731, 491, 1801, 4981, 831, 2721
_SEQUENCES = {str(number): count for number, count in enumerate(_TEST_COUNTS, 11)}
_KITTI = class_info('semantickitti', 'semantickitti')


def _place(path: Path) -> tuple[str, str] | None:
    found = re.search(r'/(\d\d)/velodyne/(\d{6})\.bin$', path.as_posix(), re.ASCII)
    if found and int(found[2]) < _SEQUENCES.get(found[1], 0):
        return f'sequence {found[1]}', f'sequences/{found[1]}/predictions/{found[2]}.label'
    return None


class ScanInferencer(Inferencer):
    """Gives each point a label, in the input's order. Arrays are (P, 3 or more), as in a ``.npy``.

    A point that is NaN, at the origin or a stray gets ``classes.unlabelled_id``.
    """

    host, unit = 'mmdet3d', 'scan'
    suffixes: ClassVar = {'labels': '.label', 'confidence': '.npy', 'colour': '.ply'}
    benchmark = Benchmark(
        'SemanticKITTI',
        'sequences/11 to 21, as NN/velodyne/NNNNNN.bin',
        dict(zip(_KITTI['classes'], _KITTI['label_ids'], strict=True)),
        {f'sequence {name}': count for name, count in _SEQUENCES.items()},
        _place,
    )

    def _init_pipeline(self, cfg: Config) -> Callable[[Input], tuple[np.ndarray, Any]]:
        steps = cfg.test_dataloader.dataset.get('pipeline', [])
        # A data set of mmdet3d's has the steps that load and pack in its pipeline.
        columns = next((step['load_dim'] for step in steps if 'load_dim' in step), None)
        self._form = getattr(self.dataset, 'form', ScanFormat(columns=columns))
        self._beam_step, self._warned = getattr(self.dataset, 'beam_step', 1), False
        transform = ScanPipeline([s for s in steps if not kind_of(s).startswith(_HOST_STEPS)])
        voxelize = SingleVoxelize(voxel_size=self.model.data_preprocessor.voxel_size)

        def read(item: Input) -> tuple[np.ndarray, Any]:
            points = self._points(item)
            info = dict(lidar_path=str(item), num_classes=len(self.classes.names))
            whole = with_points(info | {_ROWS: np.arange(len(points))}, points)
            passes = []
            for part in self._thinned(whole):
                scan = transform(part)
                rows, seen = scan.pop(_ROWS), usable_rows(points_of(scan))
                if len(seen):
                    passes.append((pack(scan if 'voxels' in scan else voxelize(scan)), seen, rows))
            return points, (len(points), passes)

        return read

    def _points(self, item: Input) -> np.ndarray:
        if isinstance(item.source, Path):
            return read_points(item.source, self._form)
        array, name = item.source, f'{item}, read as .npy'
        if (
            array.ndim != 2
            or not 3 <= array.shape[1] <= MAX_COLUMNS
            or array.dtype.kind not in 'fiu'
        ):
            raise InputError(
                f'{item} holds {array.dtype} of shape {array.shape}. Give (points, 3 or more) '
                'numbers that start with x, y and z, and several scans as a list.'
            )
        check_count(name, len(array))
        return self._form.points(self._form.named(array, name), name)

    def _thinned(self, scan: dict) -> list[dict]:
        """Copies with every n-th beam, which together have all. The first is the one scored."""
        dataset, step, points = self.dataset, self._beam_step, points_of(scan)
        if step > 1 and len(rows := usable_rows(points)):
            turns = beams_by_order(points[rows]).max() + 1
            if not dataset.beams_in_order or dataset.beams < turns / 1.25 <= dataset.sensor_beams:
                phases = np.arange(dataset.sensor_beams)[::-1] % step
                return [dataset.keep_beams(scan, phases == phase) for phase in range(step)]
            if not self._warned:
                self._warned = True
                message = (
                    f'{scan["lidar_path"]} does not have {dataset.sensor_beams} beams in order. '
                    'Such scans are labelled whole, and not thinned by beam_step.'
                )
                print_log(message, 'current', logging.WARNING)
        # Transforms may work in place.
        return [select(scan, scan[_ROWS])]

    def _settings(self) -> dict:
        return super()._settings() | {'reading': asdict(self._form), 'beam_step': self._beam_step}

    def _find(self, folder: Path) -> list[Path]:
        if rules := self._own_rules(folder, pattern='pattern', label_dir='label_dir'):
            return FolderLayout(folder, **rules).scans
        # Unlike a data set's, these may be one scan in several formats.
        found = [p for p in walk(folder) if suffix_of(p[-1]) in SUFFIXES and not is_label(p)]
        if not found:
            raise InputError(
                f'{folder} has no scan that ends in {", ".join(SUFFIXES)}. Check the folder, or '
                'for images give an image config.'
            )
        return [folder.joinpath(*parts) for parts in found]

    def _segment(self, data: Any, confidence: bool) -> tuple[np.ndarray, np.ndarray | None]:
        count, passes = data
        numbers, shares = np.full(count, UNLABELLED, np.int16), np.zeros(count, np.float32)
        for packed, seen, rows in passes:
            (sample,) = self.forward(self.collate_fn([packed]))
            numbers[rows[seen]] = sample.pred_pts_seg.pts_semantic_mask.short().cpu().numpy()[seen]
            if confidence:
                best = sample.pts_seg_logits.pts_seg_logits.softmax(0).amax(0)
                shares[rows[seen]] = best.cpu().numpy()[seen]
        return numbers, shares if confidence else None

    def _encode(self, part: str, values: np.ndarray, result: Segmented) -> bytes | memoryview:
        if part == 'labels':
            return values.astype('<u4').tobytes()
        content = io.BytesIO()
        if part == 'confidence':
            np.save(content, values)
        else:
            columns = [*result.raw.T[:3], *values.T, self.classes.to_ids(result.numbers)]
            vertices = np.rec.fromarrays(columns, formats=None, names='x,y,z,red,green,blue,label')
            PlyData([PlyElement.describe(np.asarray(vertices), 'vertex')]).write(content)
        return content.getbuffer()

    def _data_sample(self, result: Segmented) -> Det3DDataSample:
        numbers = np.where(result.numbers == UNLABELLED, IGNORE, result.numbers)
        sample = Det3DDataSample(metainfo={'name': result.item.name})
        sample.pred_pts_seg = PointData(pts_semantic_mask=torch.from_numpy(numbers).long())
        if result.confidence is not None:
            sample.pred_pts_seg.confidence = torch.from_numpy(result.confidence)
        return sample

    def _check_test_file(self, path: Path) -> None:
        if count_points(path, self._form) * 16 != path.stat().st_size:
            raise InputError(
                f'The config reads {path} with other `columns` than the four of SemanticKITTI. '
                'Use a config whose test data set is SemanticKITTI.'
            )
