"""The class sets that two data sets can share, and the raw ids that each class takes."""

from typing import NamedTuple

import numpy as np

from ..engine.labels import IGNORE
from ..errors import InputError, check_choice

UNKNOWN = 254
"""Marks, in a lookup table, an id that the data set does not define."""

RAW_IDS = {
    'synlidar': range(33),
    'semanticposs': range(23),
    'nuscenes': range(32),
    'semantickitti': (
        *(0, 1, 10, 11, 13, 15, 16, 18, 20, 30, 31, 32, 40, 44, 48, 49, 50, 51, 52, 60),
        *(70, 71, 72, 80, 81, 99, *range(252, 260)),
    ),
}


class Class(NamedTuple):
    """A class's colour, and its raw ids in each data set that has it, the one to write first."""

    colour: tuple[int, int, int]
    synlidar: list[int] | None = None
    semantickitti: list[int] | None = None
    semanticposs: list[int] | None = None
    nuscenes: list[int] | None = None


_COMMON = {
    'car': Class((100, 150, 245), [1, 2], [10, 252], nuscenes=[17, 20]),
    'person': Class((255, 30, 30), [12, 13, 14, 15], [30, 254], nuscenes=[2, 3, 4, 5, 6, 7, 8]),
    'road': Class((255, 0, 255), [8, 10], [40, 44, 60], nuscenes=[24]),
    'sidewalk': Class((75, 0, 75), [9], [48], nuscenes=[26]),
    'terrain': Class((150, 240, 80), [22], [72], nuscenes=[27]),
    'manmade': Class((255, 200, 0), [18, 23, 24, 26], [50, 51, 80, 81], nuscenes=[28]),
    'vegetation': Class((0, 175, 0), [20, 21], [70, 71], nuscenes=[30]),
}

# The SynLiDAR ids of the two benchmarks are DGT-ST's. CoSMix's differ, and so do its scores.
CLASS_SETS = {
    'semantickitti': {
        'car': Class((100, 150, 245), [1], [10, 252]),
        'bicycle': Class((100, 230, 245), [5], [11]),
        'motorcycle': Class((30, 60, 150), [6], [15]),
        'truck': Class((80, 30, 180), [3, 2], [18, 258]),
        'other-vehicle': Class((0, 0, 255), [7, 4], [20, 13, 16, 256, 257, 259]),
        'person': Class((255, 30, 30), [12, 13, 14, 15], [30, 254]),
        'bicyclist': Class((255, 40, 200), [16], [31, 253]),
        'motorcyclist': Class((150, 30, 90), [17], [32, 255]),
        'road': Class((255, 0, 255), [8], [40, 60]),
        'parking': Class((255, 150, 255), [10], [44]),
        'sidewalk': Class((75, 0, 75), [9], [48]),
        'other-ground': Class((175, 0, 75), [11], [49]),
        'building': Class((255, 200, 0), [18], [50]),
        'fence': Class((255, 120, 50), [26], [51]),
        'vegetation': Class((0, 175, 0), [20], [70]),
        'trunk': Class((135, 60, 0), [21], [71]),
        'terrain': Class((150, 240, 80), [22], [72]),
        'pole': Class((255, 240, 150), [24], [80]),
        'traffic-sign': Class((255, 0, 0), [23], [81]),
    },
    'semanticposs': {
        'rider': Class((255, 40, 200), [16, 17], semanticposs=[6]),
        'car': Class((100, 150, 245), [1, 2, 3, 4], semanticposs=[7]),
        'trunk': Class((135, 60, 0), [21], semanticposs=[8]),
        'plant': Class((0, 175, 0), [20, 22], semanticposs=[9]),
        'traffic-sign': Class((255, 0, 0), [23], semanticposs=[10, 11, 12]),
        'pole': Class((255, 240, 150), [24], semanticposs=[13]),
        'trashcan': Class((125, 255, 0), [27], semanticposs=[14]),
        'building': Class((255, 200, 0), [18], semanticposs=[15]),
        'cone-stone': Class((50, 255, 255), [25], semanticposs=[16]),
        'fence': Class((255, 120, 50), [26], semanticposs=[17]),
        'bike': Class((100, 230, 245), [5, 6], semanticposs=[21]),
        'ground': Class((128, 128, 128), [8, 9, 10, 11], semanticposs=[22]),
        'person': Class((255, 30, 30), [12, 13, 14, 15], semanticposs=[4, 5]),
    },
    'common7': _COMMON,
    'common6': {name: entry for name, entry in _COMMON.items() if name != 'person'},
    'nuscenes': {
        'barrier': Class((255, 120, 50), nuscenes=[9]),
        'bicycle': Class((100, 230, 245), nuscenes=[14]),
        'bus': Class((100, 80, 250), nuscenes=[16, 15]),
        'car': Class((100, 150, 245), nuscenes=[17]),
        'construction-vehicle': Class((0, 0, 255), nuscenes=[18]),
        'motorcycle': Class((30, 60, 150), nuscenes=[21]),
        'pedestrian': Class((255, 30, 30), nuscenes=[2, 3, 4, 6]),
        'traffic-cone': Class((50, 255, 255), nuscenes=[12]),
        'trailer': Class((135, 60, 0), nuscenes=[22]),
        'truck': Class((80, 30, 180), nuscenes=[23]),
        'driveable-surface': Class((255, 0, 255), nuscenes=[24]),
        'other-flat': Class((175, 0, 75), nuscenes=[25]),
        'sidewalk': Class((75, 0, 75), nuscenes=[26]),
        'terrain': Class((150, 240, 80), nuscenes=[27]),
        'manmade': Class((255, 200, 0), nuscenes=[28]),
        'vegetation': Class((0, 175, 0), nuscenes=[30]),
    },
    # These two are SALUDA's.
    'nuscenes-kitti10': {
        'car': Class((100, 150, 245), None, [10, 252], nuscenes=[17]),
        'bicycle': Class((100, 230, 245), None, [11], nuscenes=[14]),
        'motorcycle': Class((30, 60, 150), None, [15], nuscenes=[21]),
        'truck': Class((80, 30, 180), None, [18, 258], nuscenes=[23]),
        'other-vehicle': Class(
            (0, 0, 255), None, [20, 13, 257, 259], nuscenes=[16, 15, 18, 19, 20, 22]
        ),
        'pedestrian': Class((255, 30, 30), None, [30, 254], nuscenes=[2, 3, 4, 5, 6]),
        'driveable-surface': Class((255, 0, 255), None, [40, 44, 60], nuscenes=[24]),
        'sidewalk': Class((75, 0, 75), None, [48], nuscenes=[26]),
        'terrain': Class((150, 240, 80), None, [72], nuscenes=[27]),
        'vegetation': Class((0, 175, 0), None, [70, 71], nuscenes=[30]),
    },
    'nuscenes-poss6': {
        'person': Class((255, 30, 30), semanticposs=[4, 5], nuscenes=[2, 3, 4, 6]),
        'bike': Class((100, 230, 245), semanticposs=[21, 6], nuscenes=[14, 21]),
        'car': Class((100, 150, 245), semanticposs=[7], nuscenes=[17, 15, 16, 18, 22, 23]),
        'ground': Class((128, 128, 128), semanticposs=[22], nuscenes=[24, 25, 26, 27]),
        'vegetation': Class((0, 175, 0), semanticposs=[9], nuscenes=[30]),
        'manmade': Class(
            (255, 200, 0), semanticposs=[15, 10, 11, 12, 13, 14, 16, 17], nuscenes=[28, 9, 12]
        ),
    },
}


def lookup_table(dataset: str, classes: str) -> np.ndarray:
    """The (65536,) table from a data set's raw ids to class numbers, IGNORE or UNKNOWN."""
    check_choice('classes', classes, CLASS_SETS)
    table = np.full(2**16, UNKNOWN, np.uint8)
    table[list(RAW_IDS[dataset])] = IGNORE
    for number, entry in enumerate(CLASS_SETS[classes].values()):
        if (ids := getattr(entry, dataset)) is None:
            usable = [name for name, kind in CLASS_SETS.items() if getattr(kind['car'], dataset)]
            raise InputError(f'{dataset} has no map to classes={classes!r}. Use one of {usable}.')
        table[ids] = number
    return table


def class_info(dataset: str, classes: str) -> dict:
    """The ``metainfo`` of a data set that has a :func:`lookup_table` to ``classes``."""
    entries = CLASS_SETS[classes]
    return dict(
        classes=list(entries),
        palette=[entry.colour for entry in entries.values()],
        label_ids=[getattr(entry, dataset)[0] for entry in entries.values()],
    )
