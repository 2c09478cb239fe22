"""Arrange the runs that are scored on one data set as the tables and figures of a section."""

import os
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import pictures
from . import figures
from .probe import Findings, Scene, datasets, identity
from .runs import Run

_MAIN_CURVES = {'mIoU': 'mIoU', 'label_free': 'Label-free score', 'loss': 'Total loss'}
_MOST_TERMS = 24


class Panel(NamedTuple):
    address: str
    title: str
    alt: str
    detail: str = ''


def grouped(runs: Sequence[Run]) -> list[tuple[dict, list[Run]]]:
    """Each scored data set's settings, with its runs. Scores on other data do not compare."""
    groups: dict[str, tuple[dict, list[Run]]] = {}
    for run in runs:
        scored = datasets(run.cfg).get('scored') if run.cfg else None
        settings = identity(scored) if scored else {}
        groups.setdefault(repr(settings), (settings, []))[1].append(run)
    return list(groups.values())


def in_detail(runs: Sequence[Run], count: int) -> list[Run]:
    """``count`` runs, taken from each folder in turn, so that all methods come before all seeds."""
    by_parent: dict[Path, list[Run]] = {}
    for run in runs:
        by_parent.setdefault(run.folder.parent, []).append(run)
    chosen = [run for turn in zip_longest(*by_parent.values()) for run in turn if run][:count]
    return [run for run in runs if run in chosen]


class Section:
    """What the page's template reads. ``found`` has the runs that are shown in detail."""

    def __init__(self, settings: dict, runs: Sequence[Run], found: Mapping[Run, Findings]) -> None:
        self.settings, self.runs, self.found = dict(settings), runs, found
        kind, root = self.settings.pop('type', None), self.settings.pop('data_root', '')
        self.title = f'{kind} in {Path(root).name}' if kind else 'Runs on unknown data'
        if isinstance(split := self.settings.get('split'), str):
            self.title += f', {Path(split).stem}'
        self.root = root
        self.pens = {run: figures.Pen.numbered(number) for number, run in enumerate(found)}
        self.scores = {run: run.scores(found.get(run, Findings()).scores) for run in runs}
        self.metainfo = next((part.metainfo for part in found.values() if part.metainfo), None)
        self.keys = pictures.class_keys(self.metainfo) if self.metainfo else {}
        self.curves = self._curves(_MAIN_CURVES)
        logged = dict.fromkeys(key for run in found for key in run.curves)
        terms = [key for key in logged if '.' in key and not key.startswith(('IoU.', 'share.'))]
        self.terms = self._curves({key: key for key in terms[:_MOST_TERMS]})
        self.maps = self._maps()

    def iou(self) -> dict[str, dict[Run, float]]:
        """The runs' values by column: the means, and then each class's, under ``IoU.<name>``."""
        keys = dict.fromkeys(key for scores in self.scores.values() for key in scores.values)
        classes = dict.fromkeys(
            [f'IoU.{name}' for name in self.keys] + [key for key in keys if key.startswith('IoU.')]
        )
        means = [key for key in keys if 'mIoU' in key and '.' not in key]
        return {
            key: {run: part.values[key] for run, part in self.scores.items() if key in part.values}
            for key in ([*means, *classes] if means else [])
        }

    def confusions(self) -> dict[Run, dict[str, Any]]:
        """For each true class, the percentages that were predicted as each class, if it occurs."""
        return {
            run: {
                name: 100 * row / row.sum() if row.any() else None
                for name, row in zip(part.metainfo['classes'], part.confusion, strict=True)
            }
            for run, part in self.found.items()
            if part.confusion is not None
        }

    def _curves(self, titles: Mapping[str, str]) -> list[Panel]:
        panels = []
        for key, title in titles.items():
            if not (curves := {run: run.curves[key] for run in self.found if key in run.curves}):
                continue
            is_score = key in ('mIoU', 'label_free')
            lines = [
                figures.Line(self.pens[run], curve, run.checkpoint_iteration if is_score else None)
                for run, curve in curves.items()
            ]
            ends = [f'{run.name} ends at {curve[max(curve)]:.3g}' for run, curve in curves.items()]
            alt = f'{title} by iteration: {", ".join(ends)}.'
            panels.append(Panel(figures.chart(lines), title, alt))
        return panels

    def _maps(self) -> dict[str, list[list[Panel]]]:
        """For each file, pairs of panels: the file itself, and then one pair for each run."""
        maps: dict[str, list[list[Panel]]] = {}
        for run, part in self.found.items():
            for scene in part.scenes:
                # Not resolved: a file may be a link to a store elsewhere.
                name = os.path.relpath(scene.path, part.root)
                if name not in maps:
                    maps[name] = [_given(scene, name, part.metainfo['palette'])]
                maps[name].append(_predicted(scene, name, part.metainfo['palette'], run))
        return maps


def _drawn(scene: Scene, colours: np.ndarray) -> str:
    return figures.picture(scene.canvas.draw(colours))


def _given(scene: Scene, name: str, palette: list) -> list[Panel]:
    window = getattr(scene.canvas, 'window', None)
    detail = f'from above, {window.width:.0f} m across, by height' if window else ''
    address = figures.picture(scene.canvas.input(), is_photo=not window)
    panels = [Panel(address, 'Input', f'The input {name}', detail)]
    if scene.truth is not None:
        address = _drawn(scene, pictures.label_colours(scene.truth, palette))
        panels.append(Panel(address, 'Ground truth', f'The true classes of {name}'))
    return panels


def _predicted(scene: Scene, name: str, palette: list, run: Run) -> list[Panel]:
    address = _drawn(scene, pictures.label_colours(scene.predicted, palette))
    alt = f'The classes that {run.name} predicts for {name}'
    panels = [Panel(address, run.name, alt, Path(run.checkpoint or '').name)]
    if scene.truth is not None and (scored := scene.truth < len(palette)).any():
        wrong = f'{(scene.predicted != scene.truth)[scored].mean():.1%} wrong'
        address = _drawn(scene, pictures.error_colours(scene.predicted, scene.truth, len(palette)))
        alt = f'The errors of {run.name} on {name}: {wrong}'
        panels.append(Panel(address, 'Errors', alt, wrong))
    return panels
