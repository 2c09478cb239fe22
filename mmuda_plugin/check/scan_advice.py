"""Rules of thumb for a LiDAR config. docs/check.md states each one."""

import inspect
from collections.abc import Mapping

import numpy as np
from mmengine.config import Config

from ..errors import as_list
from ..lidar.densities import PUBLISHED, PUBLISHED_VOXEL_SIZE
from ..lidar.mixers import LaserMix
from ..lidar.sensor import ANGLE_STEP, inclination_span
from ..recipes.entries import lookup
from .findings import Findings
from .samples import mixer_configs
from .scan_figures import Domain

VOXEL_SIZES, RATIOS = (0.025, 0.05, 0.1, 0.2, 0.4), (2, 3, 4)
_MAX_VOXELS_PER_POINT, _MAX_VOXELS = 0.85, 150_000
_COMPRESSED_SHARE = 0.5
_SIMILAR = 0.1
_PAIR = 'train_dataloader.dataset'

Domains = Mapping[str, Domain]


def voxel_size(domains: Domains) -> float:
    """The finest size that merges some points in each domain, and keeps a step affordable."""
    for size in VOXEL_SIZES:
        if all(
            each.voxels(size) <= min(_MAX_VOXELS_PER_POINT * each.points, _MAX_VOXELS)
            for each in domains.values()
        ):
            return size
    return VOXEL_SIZES[-1]


def ratio(domains: Domains, size: float) -> int:
    """The d that about halves the denser side's voxels, as the paper's does on SemanticKITTI."""
    denser = max(domains.values(), key=lambda each: each.voxels(size))
    wanted = _COMPRESSED_SHARE * denser.voxels(size)
    return min(RATIOS, key=lambda d: abs(denser.voxels(d * size) - wanted))


def suggest_voxels(findings: Findings, cfg: Config, size: float, d: int) -> None:
    findings.figures |= dict(voxel_size=size, ratio=d)
    own = cfg.train_dataloader.dataset.voxelize.get('voxel_size', size)
    cost = f" Steps will be slower than at the config's {own:g} m." if size < own else ''
    findings.notes.append(f'Suggested: {size:g} m voxels, and d = {d}.{cost}')
    findings.settings['model.student.data_preprocessor.voxel_size'] = size
    findings.settings[f'{_PAIR}.voxelize.voxel_size'] = size
    if cfg.train_dataloader.dataset.voxelize.get('type') == 'DualVoxelize':
        findings.settings[f'{_PAIR}.voxelize.ratio'] = d


def compare_density(findings: Findings, domains: Domains, size: float, d: int) -> None:
    source, target = domains['source'].voxels(size), domains['target'].voxels(size)
    coarse = [domains[name].voxels(d * size) for name in ('source', 'target')]
    factor = max(source, target) / max(min(source, target), 1)
    denser = None if factor <= 1 + _SIMILAR else 'source' if source > target else 'target'
    findings.figures |= dict(denser=denser, density_ratio=factor)
    verdict = f'The {denser} is {factor:.1f} times as dense' if denser else 'Neither side is denser'
    findings.notes.append(
        f'{verdict}: the source has {source:,.0f} voxels per scan and the target {target:,.0f} at '
        f'{size:g} m, and {coarse[0]:,.0f} and {coarse[1]:,.0f} at {d * size:g} m.'
    )


def suggest_translator(
    findings: Findings, cfg: Config, domains: Domains, size: float, names: Mapping[str, str | None]
) -> None:
    """``names`` are the data sets' own, under which their tables would be published."""
    pair, key = cfg.train_dataloader.dataset, f'{_PAIR}.translator'
    source, target = domains['source'], domains['target']
    excess = (source.rings[size] - target.rings[size]).clip(min=0).sum()
    surplus = float(excess / max(source.voxels(size), 1))
    translator, wanted = pair.get('translator'), surplus > _SIMILAR
    findings.figures |= dict(source_surplus=surplus, translator=wanted)
    findings.notes.append(
        f'Thinning by the translator is {"suggested" if wanted else "not needed"}: ring by ring, '
        f"{surplus:.0%} of the source's voxels are in excess of the target's."
    )
    own, other = source.sensor.beams, target.sensor.beams
    if fill := bool(own and other and other >= 1.5 * own):
        findings.notes.append(f'Filling is suggested: the target has {other} beams, not {own}.')
    if not (pair.get('target') and (wanted or fill or translator)):
        return
    if not translator:
        # mmengine merges a dict into an inherited None only if told to replace it.
        findings.settings |= {f'{key}._delete_': True} if 'translator' in pair else {}
        findings.settings[f'{key}.type'] = 'DensityTranslator'
        translator = {}
    findings.settings |= {f'{key}.fill': True} if fill else {}
    beams = translator.get('target_beams') or target.stated_beams
    # One count alone would have beams dropped or added to match a ScanFolder's default.
    are_known = (own or _states_beams(pair.source)) and (
        other or _states_beams(pair.target) or translator.get('target_beams')
    )
    if are_known and _differs(beams, other):
        beams = findings.settings[f'{key}.target_beams'] = target.sensor.beams
    kept = {'source': min(filter(None, (source.stated_beams, beams)), default=0), 'target': beams}
    for name in domains:
        table = translator.get(f'{name}_table')
        fits = table == names[name] and (table, kept[name]) in PUBLISHED
        if table and not (fits and size == PUBLISHED_VOXEL_SIZE):
            findings.settings[f'{key}.{name}_table'] = None
    if not (are_known and _differs(source.stated_beams, own)):
        return
    if pair.source.type == 'ScanFolder' and pair.source.get('beam_step', 1) == 1:
        findings.settings[f'{_PAIR}.source.beams'] = source.sensor.beams
    findings.warnings.append(
        f'The translator takes the source to have {source.stated_beams} beams, but its scans show '
        f"{source.sensor.beams}. Set a ScanFolder's `beams`."
    )


def _states_beams(dataset: Mapping) -> bool:
    return dataset['type'] != 'ScanFolder' or 'beams' in dataset


def _differs(stated: int | None, seen: int | None) -> bool:
    # Lasers that point at the sky have no returns, so a few fewer are seen than there are.
    return bool(stated and seen and not 0.8 * stated <= seen <= 1.1 * stated)


def suggest_inclination(findings: Findings, cfg: Config, domains: Domains) -> None:
    """LaserMix's bands should divide the span of both sensors."""
    low, high = inclination_span(each.sensor for each in domains.values())
    default = inspect.signature(LaserMix).parameters['inclination'].default
    for name, mixer in mixer_configs(cfg).items():
        if mixer.get('type') != 'LaserMix':
            continue
        start, end = LaserMix(inclination=mixer.get('inclination', default)).inclination
        findings.settings[f'model.objectives.{name}.mixer.inclination'] = low, high
        outside = max(_outside(each.sensor.elevations, start, end) for each in domains.values())
        if outside > _SIMILAR or end - start > 2 * (high - low):
            findings.warnings.append(
                f"LaserMix's inclination is {start:g} to {end:g} degrees, but the sensors span "
                f'{low} to {high}, so its bands are uneven or empty. Use the suggested inclination.'
            )


def _outside(elevations: np.ndarray, start: float, end: float) -> float:
    angles = np.arange(len(elevations)) * ANGLE_STEP - 90
    return elevations[(angles < start - 1) | (angles > end + 1)].sum() / elevations.sum()


def keep_changes(findings: Findings, cfg: Config) -> None:
    """Drop the suggestions that the config already follows."""
    findings.settings = {
        key: value
        for key, value in findings.settings.items()
        if as_list(lookup(cfg, key)) != as_list(value)
    }
    if not findings.settings:
        findings.notes.append('The config already has the suggested settings.')
