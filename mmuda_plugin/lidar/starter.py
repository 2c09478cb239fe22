"""The config that ``mmuda init lidar`` writes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..engine.class_map import read_class_map
from ..engine.file_checks import map_in_threads
from ..engine.starters import Starter, Variable, draft_class_map, find_class_map
from ..errors import InputError
from .folder import ScanFolder
from .label_files import label_field
from .scan_files import count_points, read_fields
from .sensor import inclination_span
from .sensor_warnings import frame_fault, mounting_warnings
from .survey import Survey, survey

OPTIONS = (
    *('split', 'pattern', 'label_dir', 'label_field', 'label_map', 'beams'),
    *('columns', 'intensity_max', 'unit', 'origin'),
)
_SMALL = 'small/recommended_scan-folders.py'
_FULL = 'recommended/recommended_minkunet34_folders.py'
_CHECKED = 200
_DENSE = 60_000
"""Returns in a scan, past which the small recipe takes narrower wedges of the target."""


def starter(
    source: Path,
    target: Path,
    *,
    classes: Path | None,
    draft: Path,
    small: bool,
    source_options: dict[str, Any] | None = None,
    target_options: dict[str, Any] | None = None,
) -> Starter:
    """Settings that fit the two folders. The options are arguments of their ``ScanFolder``."""
    result = Starter(_SMALL if small else _FULL, {})
    notes = result.notes
    own, other = (
        survey(source, source_options or {}, notes),
        survey(target, target_options or {}, notes),
    )
    notes[:0] = [_summary('source', own), _summary('target', other)]
    for domain, side in ('source', own), ('target', other):
        fault = frame_fault(domain, side.sensor)
        notes += [fault] if fault else mounting_warnings(domain, side.sensor)
    if shared := len(set(own.scans) & set(other.scans)):
        notes.append(f'The two folders share {shared} scans. Part them with `pattern` or `split`.')
    _set_beams(own, other, notes)
    for side in own, other:
        if 'label_map' in side.options:
            side.options['label_map'] = Path(str(side.options['label_map'])).expanduser().resolve()

    labelled = _source_labels(own, notes)
    with TemporaryDirectory() as scratch:
        readable = classes or Path(scratch, draft.name)
        if classes is None:
            result.draft, _ = draft_class_map(_ids(own, labelled))
            readable.write_text(result.draft)
            if 'class_0:' in result.draft:
                notes.append('If the id 0 means no class, move it to `ignore` in the class map.')
        count = len(read_class_map(readable, colour_masks=False).classes)
        _checked(own, readable, labelled=True)
        _checked(other, readable, labelled=False)
        scored = _scoring(other, readable, notes)
    notes[:] = [note.replace(str(readable), str(classes or draft)) for note in notes]

    mixer = dict(inclination=inclination_span([own.sensor, other.sensor]))
    pair: dict[str, Any] = dict(source=Variable('source'), target=Variable('target'))
    if small:
        for domain, found in ('source', own), ('target', other):
            if pipeline := _cheap_pipeline(found, narrow=found is other):
                pair[domain] = Variable(f'dict({domain}, pipeline={pipeline})')
    validated = 'dict(target, labelled=False)' if scored is False else 'target'
    result.settings = {
        'classes': classes or draft,
        'source': dict(data_root=source, classes=Variable('classes'), **own.options),
        'target': dict(data_root=target, classes=Variable('classes'), **other.options),
        'train_dataloader': dict(dataset=pair),
        'val_dataloader = test_dataloader': dict(dataset=Variable(validated)),
        'model': dict(
            student=dict(decode_head=dict(num_classes=count)),
            objectives=dict(self_training=dict(mixer=mixer)),
        ),
    }
    result.comments = {'model': 'The inclination spans the returns of both sensors, in degrees.'}
    return result


def _summary(domain: str, found: Survey) -> str:
    beams = f'{found.sensor.beams} beams' if found.sensor.beams else 'no beams that can be told'
    low, high = found.sensor.inclination
    return (
        f'The {domain} has {len(found.scans)} scans of about {found.points:,} points, with '
        f'{beams}, from {low:.0f} to {high:.0f} degrees.'
    )


def _set_beams(source: Survey, target: Survey, notes: list[str]) -> None:
    """One count alone would have the translator drop beams to match a guess."""
    counts = [side.options.get('beams') or side.sensor.beams for side in (source, target)]
    if not all(counts):
        for side in source, target:
            side.options.pop('beams', None)
        notes.append(
            'Without both counts of `beams`, the translator matches density alone. If you know '
            'them, add `--source-options beams=N --target-options beams=N`.'
        )
        return
    for side, count in zip((source, target), counts, strict=True):
        side.options |= dict(beams=count) | (dict(beams_in_order=True) if side.in_order else {})


def _where_labels(found: Survey, scan: str) -> str:
    if path := found.files.labels.get(scan):
        return f'files such as {path}'
    name = label_field(read_fields(scan, found.files.form), scan, found.files.label_field)
    return f'the field {name!r}'


def _source_labels(source: Survey, notes: list[str]) -> list[str]:
    source.files.find(labels=True)
    if not (labelled := source.files.with_labels(source.scans)):
        names = list(read_fields(source.scans[0], source.files.form))
        raise InputError(
            f'The source needs labels, but {source.scans[0]} has no label file, and none in its '
            f'fields {names}. Put NAME.label or NAME.npy in a labels folder, or say where they '
            'are with --source-options and label_dir=DIR, label_field=NAME or columns=x,y,z,label. '
            'For a NAME.txt beside each scan, that is `label_dir=.`'
        )
    notes.append(f"The source's labels are in {_where_labels(source, labelled[0])}.")
    if missing := len(source.scans) - len(labelled):
        source.options['drop_unlabelled'] = True
        notes.append(f'{missing} source scans have no labels, and are left out.')
    return labelled


def _ids(source: Survey, scans: list[str]) -> set[int]:
    files = source.files

    def ids_of(scan: str) -> list[int]:
        fields = None if files.labels else read_fields(scan, files.form)
        points = count_points(scan, files.form) if fields is None else len(fields['x'])
        return np.unique(files.ids(scan, points, fields)[0])[:1000].tolist()

    return {value for ids in map_in_threads(ids_of, scans, 'Reading the labels') for value in ids}


def _checked(found: Survey, classes: Path, **more: Any) -> ScanFolder:
    """Some of the scans, read as training will. ``mmuda check`` reads them all."""
    root = str(found.files.root)
    return ScanFolder(
        data_root=root, classes=str(classes), max_scans=_CHECKED, **found.options | more
    )


def _scoring(target: Survey, classes: Path, notes: list[str]) -> bool | None:
    """Whether the target's labels can be used, or ``None`` if it has none."""
    try:
        own = target.options.get('label_map') or find_class_map(target.files.root)
        if own not in (None, classes):
            read_class_map(classes, own, colour_masks=False)
            target.options['label_map'] = own
        target.files.find(labels=True)
        if not (labelled := target.files.with_labels(target.scans)):
            notes.append('The target has no labels, so it is validated without them.')
            return None
        _checked(target, classes)
    except InputError as error:
        notes.append(f'No labels of the target are used, so there will be no mIoU. {error}')
        return False
    notes.append(
        f'{len(labelled)} target scans have labels, in {_where_labels(target, labelled[0])}. They '
        f'are read with {own or classes}, for the score alone.'
    )
    return True


def _cheap_pipeline(found: Survey, narrow: bool) -> str | None:
    """The small recipe trains on wedges. Most would miss a sensor that looks one way."""
    if found.view < 0.75:
        return "[dict(type='RandomYaw', prob=1.0)]"
    return '_base_.narrow_wedge' if narrow and found.points > _DENSE else None
