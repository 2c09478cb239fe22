"""The classes of a trained model, and the ids that its target data set writes them with."""

import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from mmengine.config import Config
from mmengine.registry import DATASETS

from ..engine.labels import IGNORE, default_colour
from ..errors import InputError

UNLABELLED = -1
"""The class number of a point that the network never saw."""
MAX_ID = 2**16 - 1
"""A PNG has 16 bits, and so has the class in a ``.label`` file."""


class Classes(NamedTuple):
    """Each class's name, RGB colour and id, and an id that stands for none of them."""

    names: list[str]
    palette: list[list[int]]
    ids: list[int]
    unlabelled_id: int

    def to_ids(self, numbers: np.ndarray) -> np.ndarray:
        """The ids of class numbers, as uint8 if all fit, and else as uint16."""
        table = [*self.ids, self.unlabelled_id]
        return np.array(table, np.min_scalar_type(max(table)))[numbers]

    def record(self) -> dict:
        return dict(zip(('classes', 'palette', 'label_ids', 'unlabelled_id'), self, strict=True))


def scored_dataset(cfg: Config, meta: dict, checkpoint: str) -> Any:
    """The config's test data set, with no data read. ``None`` if it names only a pipeline."""
    options: dict = dict(cfg.test_dataloader.dataset, pipeline=[], lazy_init=True)
    if 'type' not in options:
        return None
    maps = [str(options.get(key)) for key in ('classes', 'label_map')]
    maps = [os.path.expanduser(name) for name in maps if Path(name).suffix]
    if not (absent := [name for name in maps if not os.path.exists(name)]):
        return DATASETS.build(options)

    # A class map often lies with the training data. What a run saves of it is the source's.
    source = (cfg.get('train_dataloader') or {}).get('dataset', {}).get('source', {})
    is_shared = all(source.get(key) == options.get(key) for key in ('classes', 'label_map'))
    saved = meta.get('dataset_meta', {})
    if not ('label_ids' in saved and (is_shared or 'export_format' in meta)):
        raise InputError(
            f"The class map {absent[0]} is missing, and {checkpoint} does not have the target's "
            'ids. Copy the file here, or predict with the output of `mmuda export`.'
        )
    entries = zip(saved['classes'], saved['label_ids'], saved['palette'], strict=True)
    classes = [dict(name=name, id=id_, colour=list(colour)) for name, id_, colour in entries]
    with tempfile.TemporaryDirectory() as folder:
        (stand_in := Path(folder, 'classes.yaml')).write_text(yaml.safe_dump({'classes': classes}))
        return DATASETS.build(options | dict(classes=str(stand_in), label_map=None))


def read_classes(dataset: Any, meta: dict, checkpoint: str, outputs: int) -> Classes:
    """The classes of ``dataset`` or, without one, of the checkpoint, for a head of ``outputs``."""
    saved = meta.get('dataset_meta') or {}
    info = saved if dataset is None else dataset.metainfo
    names, trained_on = list(info.get('classes', [])), list(saved.get('classes', []))
    if len(names) != outputs or trained_on not in ([], names):
        raise InputError(
            f'test_dataloader.dataset has the classes {names}, but {checkpoint} predicts '
            f'{trained_on or outputs}. Use the config that it was trained or exported with.'
        )
    ids = [int(id_) for id_ in info.get('label_ids') or _host_ids(dataset, outputs)]
    if odd := [id_ for id_ in ids if not 0 <= id_ <= MAX_ID]:
        raise InputError(
            f'A label file takes ids from 0 to {MAX_ID:,}, but a class has {odd[0]}. Give '
            'test_dataloader.dataset a `label_map` with smaller ones.'
        )
    palette = info.get('palette')
    if palette is None:
        palette = [default_colour(number) for number in range(outputs)]
    known = getattr(getattr(dataset, 'class_map', None), 'ids', {})
    ignored = sorted(id_ for id_ in known if known[id_] == IGNORE and 0 <= id_ <= MAX_ID)
    spare = [id_ for id_ in (0, IGNORE, *range(MAX_ID - 255, MAX_ID + 1)[::-1]) if id_ not in known]
    unlabelled = next(id_ for id_ in (*ignored, *spare) if id_ not in ids)
    return Classes(names, np.asarray(palette).tolist(), ids, unlabelled)


def _host_ids(dataset: Any, count: int) -> list[int]:
    """The ids in the files of a data set of mmdet3d or mmseg. With none, the class numbers."""
    mapping = getattr(dataset, 'metainfo', {}).get('seg_label_mapping')
    if isinstance(mapping, dict):
        return [min(raw for raw in mapping if mapping[raw] == number) for number in range(count)]
    return [number + bool(getattr(dataset, 'reduce_zero_label', False)) for number in range(count)]
