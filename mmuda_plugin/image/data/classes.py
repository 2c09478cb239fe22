"""The class sets that two data sets can share, and the raw ids that each class takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...engine.class_map import read_class_map
from ...engine.labels import IGNORE, ClassMap
from ...errors import InputError
from . import colour_lists

UNKNOWN = 254
"""Marks, in a lookup table, an id that the data set does not define."""

# GTA5 has the ids of Cityscapes, and 34 for what Cityscapes calls -1. 'train' is its train ids.
ID_COUNTS = {'cityscapes': 34, 'gta5': 35, 'synthia': 23, 'camvid': 12, 'train': 19}


class Kind(NamedTuple):
    """A kind of surface: its RGB colour, and its raw id in each data set that has it."""

    colour: tuple[int, int, int]
    cityscapes: int | None
    synthia: int
    camvid: int | None = None


_CITYSCAPES = {
    'road': Kind((128, 64, 128), 7, 3, 3),
    'sidewalk': Kind((244, 35, 232), 8, 4, 4),
    'building': Kind((70, 70, 70), 11, 2, 1),
    'wall': Kind((102, 102, 156), 12, 21),
    'fence': Kind((190, 153, 153), 13, 5, 7),
    'pole': Kind((153, 153, 153), 17, 7, 2),
    'traffic light': Kind((250, 170, 30), 19, 15),
    'traffic sign': Kind((220, 220, 0), 20, 9, 6),
    'vegetation': Kind((107, 142, 35), 21, 6, 5),
    'terrain': Kind((152, 251, 152), 22, 16),
    'sky': Kind((70, 130, 180), 23, 1, 0),
    'person': Kind((220, 20, 60), 24, 10, 9),
    'rider': Kind((255, 0, 0), 25, 17, 10),
    'car': Kind((0, 0, 142), 26, 8, 8),
    'truck': Kind((0, 0, 70), 27, 18),
    'bus': Kind((0, 60, 100), 28, 19),
    'train': Kind((0, 80, 100), 31, 20),
    'motorcycle': Kind((0, 0, 230), 32, 12),
    'bicycle': Kind((119, 11, 32), 33, 11),
}
_KINDS = {**_CITYSCAPES, 'lane marking': Kind((128, 64, 128), None, 22)}

# CamVid's 11 classes are coarse: each takes in several kinds.
_CAMVID = {
    'sky': ['sky'],
    'building': ['building', 'wall'],
    'pole': ['pole'],
    'road': ['road', 'lane marking'],
    'pavement': ['sidewalk'],
    'tree': ['vegetation', 'terrain'],
    'sign': ['traffic sign', 'traffic light'],
    'fence': ['fence'],
    'car': ['car', 'truck', 'bus'],
    'pedestrian': ['person'],
    'bicyclist': ['rider', 'bicycle'],
}
_STREET = (
    *('road', 'sidewalk', 'building', 'fence', 'pole', 'traffic sign'),
    *('vegetation', 'terrain', 'sky', 'person', 'car'),
)

CLASS_SETS = {
    'cityscapes': {name: [name] for name in _CITYSCAPES},
    'synthia16': {
        name: [name] for name in _CITYSCAPES if name not in ('terrain', 'truck', 'train')
    },
    'camvid': _CAMVID,
    'camvid10': {name: kinds for name, kinds in _CAMVID.items() if name != 'bicyclist'},
    'street': {name: [name] for name in _STREET},
}

SYNTHIA_13 = frozenset(CLASS_SETS['synthia16']) - {'wall', 'fence', 'pole'}
"""The classes of mIoU*."""

SMALL = frozenset(_CITYSCAPES) - {'road', 'sidewalk', 'building', 'vegetation', 'sky'}
SMALL |= {'sign', 'pedestrian', 'bicyclist'}
"""The classes of GANDA's s-mIoU, and CamVid's names for them."""


def palette(classes: str) -> list[tuple[int, int, int]]:
    """The RGB colour of each class of a set."""
    return [_KINDS[kinds[0]].colour for kinds in CLASS_SETS[classes].values()]


def sky_class(names: Sequence[str]) -> int:
    """The number of the class that has no depth, or one that no pixel has."""
    return next((number for number, name in enumerate(names) if name.lower() == 'sky'), UNKNOWN)


def _raw_ids(ids: str, kinds: list[str]) -> list[int]:
    if ids == 'train':
        return [list(_CITYSCAPES).index(kind) for kind in kinds if kind in _CITYSCAPES]
    raw = [getattr(_KINDS[kind], 'cityscapes' if ids == 'gta5' else ids) for kind in kinds]
    return [id_ for id_ in raw if id_ is not None]


def lookup_table(ids: str, classes: str) -> np.ndarray:
    """(256,) class number of each raw id of the data set ``ids``."""
    table = np.full(256, UNKNOWN, np.uint8)
    table[: ID_COUNTS[ids]] = IGNORE
    if ids == 'train':
        table[IGNORE] = IGNORE
    for number, kinds in enumerate(CLASS_SETS[classes].values()):
        table[_raw_ids(ids, kinds)] = number
    return table


def label_ids(ids: str | None, classes: str) -> list[int]:
    """Each class's id in the label files of ``ids``. A class that they lack takes their void."""
    if ids not in ID_COUNTS:
        return list(range(len(CLASS_SETS[classes])))
    void = {'camvid': 11, 'train': IGNORE}.get(ids, 0)
    return [next(iter(_raw_ids(ids, kinds)), void) for kinds in CLASS_SETS[classes].values()]


def class_map(classes: object, label_map: str | None, ids: str | None) -> ClassMap:
    """What a data set's ``classes`` and ``label_map`` say. Its own ``ids`` stand in for the latter.

    With a class set and no known ``ids``, files hold class numbers or the set's colours.
    """
    if Path(str(classes)).suffix.lower() in ('.yaml', '.yml', *colour_lists.SUFFIXES):
        found = _read(str(classes))
    elif isinstance(classes, str) and classes in CLASS_SETS:
        found = _class_set(classes, ids)
    else:
        raise InputError(
            'classes must be a .yaml class map, a .txt or .csv list of colours, or one of '
            f'{", ".join(CLASS_SETS)}, not {classes!r}.'
        )
    return found if label_map is None else _read(label_map).onto(found)


def _read(path: str) -> ClassMap:
    if Path(str(path)).suffix.lower() in colour_lists.SUFFIXES:
        return colour_lists.read_colour_list(Path(path).expanduser())
    return read_class_map(path)


def _class_set(classes: str, ids: str | None) -> ClassMap:
    colours, written = palette(classes), label_ids(ids, classes)
    void = [IGNORE, 11] if classes == 'camvid' else [IGNORE]
    return ClassMap(
        f'the class set {classes!r}',
        tuple(CLASS_SETS[classes]),
        tuple(colours),
        tuple(written),
        {number: number for number in range(len(colours))} | dict.fromkeys(void, IGNORE),
        {(0, 0, 0): IGNORE} | {colour: number for number, colour in enumerate(colours)},
    )
