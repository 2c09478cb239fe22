"""The LiDAR side of a check."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import MODELS, TRANSFORMS

from ..lidar.batch import VoxelBatch
from ..lidar.pictures import Window, top_view
from ..lidar.scans import points_of
from ..lidar.sensor import returns_of
from ..lidar.sensor_warnings import frame_fault, mounting_warnings
from ..lidar.voxelize import usable_rows
from ..pictures import Colour, Panels, label_colours
from . import scan_advice as advice
from . import scan_figures as figures
from .findings import Findings
from .reading import Content, Part
from .scan_warnings import gap_warnings

NOUN, PATH_KEY = 'scan', 'lidar_path'


def content(scan: dict) -> Content:
    points = points_of(scan)
    blank = not len(usable_rows(points)) and not len(returns_of(points))
    # Without intensity, which a copy in another format may scale or lack.
    return Content(points[:, :3], scan.get('pts_semantic_mask'), blank)


def compare(findings: Findings, cfg: Config, parts: Mapping[str, Part], samples: int) -> None:
    own_size = TRANSFORMS.build(cfg.train_dataloader.dataset.voxelize).voxel_size
    uses_intensity = _check_inputs(findings, cfg, own_size)
    sizes = [size * d for size in advice.VOXEL_SIZES for d in (1, *advice.RATIOS)]
    domains, faults = {}, []
    for name, part in parts.items():
        if (domain := figures.measure(part, samples, [*sizes, own_size])) is None:
            findings.warnings.append(f"The {name}'s scans have too few points to be measured.")
            continue
        domains[name] = domain
        _describe(findings, name, domain)
        if fault := frame_fault(name, domain.sensor):
            faults.append(fault)
        findings.warnings += [fault] if fault else mounting_warnings(name, domain.sensor)
    if not domains:
        return
    size, marks = round(own_size, 6), {}
    if faults:
        findings.notes.append('Nothing is suggested until the unit and the axes are right.')
    else:
        size = advice.voxel_size(domains)
        d = advice.ratio(domains, size)
        marks = {'standard view': size, 'compressed view': d * size}
        if len(domains) == 2:
            findings.warnings += gap_warnings(domains, uses_intensity)
            advice.compare_density(findings, domains, size, d)
        advice.suggest_voxels(findings, cfg, size, d)
        if len(domains) == 2:
            names = {name: getattr(part.dataset, 'name', None) for name, part in parts.items()}
            advice.suggest_translator(findings, cfg, domains, size, names)
            advice.suggest_inclination(findings, cfg, domains)
        advice.keep_changes(findings, cfg)
    findings.add_picture('voxels', figures.voxel_chart(domains, marks))
    findings.add_picture('range', figures.range_chart(domains, size))
    findings.add_picture('sensor', figures.sensor_chart(domains))


def _check_inputs(findings: Findings, cfg: Config, size: float) -> bool:
    """Require the model's voxel size to be the loader's, and say whether it takes intensity."""
    settings = cfg.model.get('student', {}).get('data_preprocessor', {})
    if settings.get('type') != 'VoxelPreprocessor':
        return True
    preprocessor = MODELS.build(settings)
    if preprocessor.voxel_size != size:
        findings.add_problem(
            'config',
            f"train_dataloader.dataset.voxelize.voxel_size is {size}, but the student's "
            f'data_preprocessor.voxel_size is {preprocessor.voxel_size}. Make them equal.',
        )
    return 'intensity' in preprocessor.features


def _describe(findings: Findings, name: str, domain: figures.Domain) -> None:
    sensor = domain.sensor
    findings.figures.setdefault('domains', {})[name] = dict(
        sampled=domain.scans,
        points=domain.points,
        voxels={f'{size:g}': domain.voxels(size) for size in domain.rings},
        beams=sensor.beams,
        inclination=sensor.inclination,
        height=sensor.height,
        tilt=sensor.tilt,
        median_range=sensor.reach,
        intensity=domain.intensity_span,
    )
    height = 'no ground found' if sensor.height is None else f'{sensor.height:.2f} m high'
    findings.notes.append(
        f'{name}: {domain.points:,.0f} points per scan, {sensor.beams or "no distinct"} beams, '
        '{:.1f} to {:.1f} degrees, {}, intensity {:.3g} to {:.3g}'.format(
            *sensor.inclination, height, *domain.intensity_span
        )
    )


def batch(sample: dict) -> VoxelBatch:
    """One packed sample as a batch."""
    return VoxelBatch([sample['inputs']['voxels']], (), torch.device('cpu'))


def label_shape(target: VoxelBatch) -> tuple[int]:
    return (len(target.scans[0].standard.cells),)


def sample_panels(batches: Mapping[str, VoxelBatch], palette: Sequence[Colour]) -> Panels:
    panels = {}
    for name, each in batches.items():
        points = each.scans[0].standard.points
        labels = np.full(len(points), -1) if each.labels is None else each.labels.numpy()
        window = Window.around(points)
        title = f'{name}: {len(points):,} voxels, {window.width:,.0f} m across'
        panels[title] = top_view(points, label_colours(labels[: len(points)], palette), window)
    return panels


def check_samples(findings: Findings, drawn: Sequence[Mapping[str, VoxelBatch]]) -> None:
    for name in drawn[0]:
        if all(len(batches[name].scans[0].standard.cells) <= 1 for batches in drawn):
            findings.warnings.append(
                f"The {name}'s training samples are empty. Check its unit and its pipeline, and "
                'the translator if there is one.'
            )
