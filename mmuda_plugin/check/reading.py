"""Read every file of a config's data sets."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from mmengine.config import Config
from mmengine.registry import DATASETS

from ..engine.file_checks import map_in_threads, spread
from ..engine.spelling import constructor_arguments, naming_misspellings
from ..errors import InputError
from .building import build
from .findings import Findings


class Content(NamedTuple):
    """A decoded file: its points or pixels, its labels, and whether there is nothing to see."""

    array: np.ndarray
    labels: np.ndarray | None
    blank: bool


@dataclass
class Part:
    """One of the config's data sets, after reading.

    Attributes:
        sound: The positions of the samples that can be read.
        counts: (K + 1,) labels of each class, and last the ignored ones.
        marks: Each sample's path, under its real path and under a digest of its content.
        blank: The paths of the samples that show nothing.
    """

    name: str
    dataset: Any
    counts: np.ndarray
    sound: list[int] = field(default_factory=list)
    marks: dict[str | bytes, str] = field(default_factory=dict)
    blank: list[str] = field(default_factory=list)

    @property
    def classes(self) -> list[str]:
        return list(self.dataset.metainfo['classes'])

    def spread(self, count: int) -> list[int]:
        """Up to ``count`` evenly spaced sound samples."""
        return spread(self.sound, count)

    def sound_settings(self) -> dict:
        """A config that gives the data set as it is, without its faulty samples."""

        def sound_part(labelled: bool) -> Any:
            dataset = copy(self.dataset)
            dataset.get_subset_(self.sound)
            dataset.labelled = labelled
            return dataset

        return {'type': sound_part}


@contextmanager
def recording(findings: Findings, cfg: Config, where: str) -> Iterator[None]:
    """Record an error that the user can mend as a problem, and go on after the block."""
    try:
        with naming_misspellings(cfg):
            yield
    except InputError as error:
        findings.add_problem(where, error)


def data_sets(cfg: Config, target_labels: bool) -> dict[str, dict]:
    """The config of each data set by name, with labels on or off as training has them."""
    pair = cfg.train_dataloader.dataset
    found = {'source': {**pair.source, 'labelled': True}}
    if pair.get('target'):
        found['target'] = {**pair.target, 'labelled': target_labels}
    if cfg.get('val_dataloader'):
        found['validation'] = dict(cfg.val_dataloader.dataset)
    return found


def read_part(findings: Findings, name: str, settings: dict, side: Any) -> Part | None:
    """Decode each sample as training would. ``None`` for a data set that is not the plugin's."""
    kind = DATASETS.get(settings['type'])
    if kind is not None and 'check_files' not in constructor_arguments(kind):
        findings.warnings.append(
            f"The {name} set was not read: {kind.__name__} is not one of the plugin's data sets."
        )
        return None
    dataset = build(settings | {'check_files': False}, partial(findings.add_problem, name))
    classes = len(dataset.metainfo['classes'])
    part = Part(name, dataset, np.zeros(classes + 1, np.int64))

    def read(index: int) -> tuple | str:
        path = dataset.get_data_info(index)[side.PATH_KEY]
        try:
            array, labels, blank = side.content(dataset.load(index))
        except InputError as error:
            return str(error)
        # Whatever a decoder raises, one file must not hide the faults of the others.
        except Exception as error:
            return f'Cannot read {path}: {type(error).__name__}: {error}. Replace the file.'
        counts: Any = 0
        if labels is not None:
            counts = np.bincount(np.minimum(labels.ravel(), classes), minlength=classes + 1)
        return path, blank, counts, hashlib.sha256(np.ascontiguousarray(array).data).digest()

    for index, result in enumerate(
        map_in_threads(read, range(len(dataset)), f'Reading the {name}')
    ):
        if isinstance(result, str):
            findings.add_problem(name, result)
            continue
        path, blank, counts, digest = result
        part.sound.append(index)
        part.counts += counts
        if blank:
            part.blank.append(path)
        else:
            part.marks |= {os.path.realpath(path): path, digest: path}
    return part
