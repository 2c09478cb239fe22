"""The class sets that two data sets can share, and the raw ids that each class takes."""

from typing import NamedTuple

import numpy as np

from ..errors import InputError, check_choice

IGNORE = 255
"""The label of a point that belongs to no class."""

UNKNOWN = 254
"""Marks, in a lookup table, an id that the data set does not define."""

RAW_IDS = {
    'synlidar': range(33),
    'semanticposs': range(23),
    'semantickitti': (
        *(0, 1, 10, 11, 13, 15, 16, 18, 20, 30, 31, 32, 40, 44, 48, 49, 50, 51, 52, 60),
        *(70, 71, 72, 80, 81, 99, *range(252, 260)),
    ),
}


class Class(NamedTuple):
    """A class's colour, and its raw ids in each data set that has it."""

    colour: tuple[int, int, int]
    synlidar: list[int] | None = None
    semantickitti: list[int] | None = None
    semanticposs: list[int] | None = None


_COMMON = {
    'car': Class((100, 150, 245), [1, 2], [10, 252]),
    'person': Class((255, 30, 30), [12, 13, 14, 15], [30, 254]),
    'road': Class((255, 0, 255), [8, 10], [40, 44, 60]),
    'sidewalk': Class((75, 0, 75), [9], [48]),
    'terrain': Class((150, 240, 80), [22], [72]),
    'manmade': Class((255, 200, 0), [18, 23, 24, 26], [50, 51, 80, 81]),
    'vegetation': Class((0, 175, 0), [20, 21], [70, 71]),
}

# The SynLiDAR ids of the two benchmarks are DGT-ST's. CoSMix's differ, and so do its scores.
CLASS_SETS = {
    'semantickitti': {
        'car': Class((100, 150, 245), [1], [10, 252]),
        'bicycle': Class((100, 230, 245), [5], [11]),
        'motorcycle': Class((30, 60, 150), [6], [15]),
        'truck': Class((80, 30, 180), [2, 3], [18, 258]),
        'other-vehicle': Class((0, 0, 255), [4, 7], [13, 16, 20, 256, 257, 259]),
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
