"""Work out from a folder's files the arguments that a ``ScanFolder`` needs to read them."""

import math
import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.file_checks import spread
from ..errors import InputError
from .beams import beams_by_order
from .folder_files import FolderFiles
from .scan_files import read_fields, read_points, reading
from .scan_format import SENSOR_HEIGHT, ScanFormat, full_scale, intensity_of, suffix_of
from .scan_layout import likeliest_width
from .sensor import Sensor, measure_sensor, returns_of

_SAMPLED = 8
_SAMPLED_VALUES = 2**20
_MAX_WIDTH = 16
_MAX_SPREAD = 300
"""Metres. No sensor has half of its returns further away than this."""


@dataclass
class Survey:
    """What a few of a folder's scans show.

    Attributes:
        options: The arguments given, and those found.
        points: The median count of returns in a scan.
        view: The median share of all directions that a scan covers.
    """

    options: dict[str, Any]
    files: FolderFiles
    scans: list[str]
    sensor: Sensor
    in_order: bool
    points: int
    view: float


def survey(root: Path, given: dict[str, Any], notes: list[str]) -> Survey:
    """Look at a few scans. What is in ``given`` stands, and each assumption goes into ``notes``."""
    form = ScanFormat(**{f.name: given[f.name] for f in fields(ScanFormat) if f.name in given})
    places = {k: given[k] for k in ('split', 'pattern', 'label_dir', 'label_field') if k in given}
    files = FolderFiles(root, form, **places)
    scans = list(map(str, files.find(labels=False)))
    kinds = {suffix_of(scan): scan for scan in scans}
    sample = sorted({*spread(scans, _SAMPLED), *kinds.values()})

    found: dict[str, Any] = {}
    if form.columns is None and '.bin' in kinds:
        bins = [scan for scan in scans if suffix_of(scan) == '.bin']
        if (width := _width(bins)) != form.width(bins[0]):
            found['columns'] = width
            notes.append(f'The .bin files in {root} have {width} columns, going by their numbers.')
    # With an origin, far coordinates are no fault, so they can be looked at.
    lenient = replace(form, origin='estimate', **found)
    stored = {scan: read_fields(scan, lenient) for scan in sample}
    if form.origin is None and _is_off_centre(stored, form.unit):
        found['origin'] = 'estimate'
        notes.append(
            f'The scans in {root} are not centred on the sensor, so each is moved to put it amid '
            f'the points, {SENSOR_HEIGHT} m over the ground. Scans in its own frame are better.'
        )
    if form.intensity_max is None and (scales := _intensity_scales(stored)):
        found['intensity_max'] = scales
    files.form = replace(form, **found)

    clouds = [returns_of(read_points(scan, files.form)) for scan in sample]
    if (sensor := measure_sensor(clouds)) is None:
        raise InputError(f'The scans in {root} are nearly empty, as {sample[0]} is. Check them.')
    sensor = sensor._replace(beams=sensor.beams or _rings(stored))
    if files.form.origin == 'estimate':
        # Beams are told by their angles, which a guessed origin blurs.
        sensor = sensor._replace(beams=None)
    # A frame that the sensor dropped or cut short says nothing of the others.
    fullest = max(map(len, clouds))
    clouds = [cloud for cloud in clouds if 10 * len(cloud) >= fullest]
    turns = np.array([beams_by_order(cloud).max() + 1 for cloud in clouds])
    beams = given.get('beams') or sensor.beams
    in_order = (
        isinstance(beams, int) and 0.9 * beams <= np.median(turns) <= turns.max() <= 1.1 * beams
    )
    points = int(np.median([len(cloud) for cloud in clouds]))
    view = float(np.median([_view(cloud) for cloud in clouds]))
    return Survey(given | found, files, scans, sensor, bool(in_order), points, view)


def _width(bins: list[str]) -> int:
    """The count of columns that divides every file, and that the numbers of several agree on."""
    with reading(os.path.commonpath(bins)):
        sizes = [os.path.getsize(path) // 4 for path in bins]
        # A few files that are cut short must not rule out the true width.
        widths = [w for w in range(3, _MAX_WIDTH + 1) if np.mean(np.mod(sizes, w) == 0) > 0.9]
        votes = {
            likeliest_width(np.fromfile(path, '<f4', _SAMPLED_VALUES), range(3, _MAX_WIDTH + 1))
            for path in spread(bins, _SAMPLED)
        }
    if len(votes := votes - {None}) == 1:
        return votes.pop() or 0
    if len(widths) == 1 and not votes:
        return widths[0]
    raise InputError(
        f'Cannot tell how many float32 columns files such as {bins[0]} have: their sizes allow '
        f'{widths}, and their numbers suggest {list(votes)}. Say, as in `--source-options '
        'columns=4` or `--target-options columns=5`.'
    )


def _is_off_centre(stored: dict[str, dict[str, np.ndarray]], unit: float) -> bool:
    verdicts = []
    for scan, values in stored.items():
        if not values.keys() >= {'x', 'y', 'z'}:
            continue
        xyz = returns_of(np.stack([values[axis] for axis in 'xyz'], 1).astype(float)) * unit
        if len(xyz):
            centre = np.median(xyz, axis=0)
            if (extent := np.median(np.linalg.norm(xyz - centre, axis=1))) > _MAX_SPREAD:
                raise InputError(
                    f'Half of the points of {scan} are over {extent:,.0f} from its middle, so it '
                    'is not one scan in metres. For millimetres, add `--source-options '
                    'unit=0.001` or `--target-options unit=0.001`.'
                )
            verdicts.append(np.linalg.norm(centre) > max(50, 2 * extent))
    return any(verdicts)


def _intensity_scales(stored: dict[str, dict[str, np.ndarray]]) -> float | dict | None:
    """The full scale of each format, where it is not what the field's type implies."""
    tops: dict[str, float] = {}
    implied = {}
    for scan, values in stored.items():
        intensity = intensity_of(values)
        if intensity is not None and len(finite := intensity[np.isfinite(intensity)]):
            kind = suffix_of(scan)[1:]
            tops[kind] = max(tops.get(kind, 0), np.quantile(finite, 0.999))
            implied[kind] = full_scale(intensity)
    scales = {
        k: 1 if top <= 1.5 else 255 if top <= 256 else 65_535 for k, top in tops.items() if top
    }
    if all(scale == implied[kind] for kind, scale in scales.items()):
        return None
    return scales if len(set(scales.values())) > 1 else next(iter(scales.values()))


def _rings(stored: dict[str, dict[str, np.ndarray]]) -> int | None:
    """The count of beams in the field that ROS drivers write."""
    counts = [len(np.unique(values['ring'])) for values in stored.values() if 'ring' in values]
    return max(counts) if counts and 4 <= max(counts) <= 512 else None


def _view(points: np.ndarray) -> float:
    sectors = np.arctan2(points[:, 1], points[:, 0]) // (math.pi / 18) % 36
    return len(np.unique(sectors)) / 36
