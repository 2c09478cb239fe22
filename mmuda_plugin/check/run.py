"""The steps of a check, for either modality."""

from importlib import import_module

from mmengine.config import Config
from mmengine.registry import DefaultScope

from ..errors import InputError, check_number
from .findings import Findings, counted
from .labels import check_classes, check_repeats
from .reading import Part, data_sets, read_part, recording
from .samples import draw_samples

MAX_SAMPLES = 1000


def check(cfg: Config, *, samples: int = 50, target_labels: bool = False) -> Findings:
    """Read all of a config's files, and compare the domains on ``samples`` files of each."""
    check_number('--samples', samples, 1, MAX_SAMPLES, whole=True)
    pair = (cfg.get('train_dataloader') or {}).get('dataset', {})
    if not pair.get('source'):
        raise InputError(
            f'{cfg.filename} has no train_dataloader.dataset.source. Give a config that trains on '
            'a ScanPair or an ImagePair, such as one from `mmuda init`.'
        )
    side = import_module('.scans' if 'voxelize' in pair else '.images', __package__)
    findings = Findings()
    parts: dict[str, Part] = {}
    with DefaultScope.overwrite_default_scope(cfg.get('default_scope')):
        for name, settings in data_sets(cfg, target_labels).items():
            with recording(findings, cfg, name):
                if part := read_part(findings, name, settings, side):
                    parts[name] = part
                    _describe(findings, part, side.NOUN)
        check_classes(findings, cfg, parts)
        check_repeats(findings, parts, side.NOUN)
        domains = {name: parts.get(name) for name in ('source', 'target')}
        if not pair.get('target') and 'validation' in parts:
            findings.notes.append('The config trains on no target: the validation set stands in.')
            domains['target'] = parts['validation']
        with recording(findings, cfg, 'config'):
            readable = {name: part for name, part in domains.items() if part and part.sound}
            side.compare(findings, cfg, readable, samples)
        with recording(findings, cfg, 'config'):
            draw_samples(findings, cfg, parts, side)
    return findings


def _describe(findings: Findings, part: Part, noun: str) -> None:
    files, labelled = len(part.dataset), bool(part.dataset.labelled)
    faulty = files - len(part.sound)
    findings.figures.setdefault('data_sets', {})[part.name] = dict(
        root=part.dataset.data_root, files=files, faulty=faulty, labels_read=labelled
    )
    findings.notes.append(
        f'{part.name}: read {counted(files, noun)}{" with labels" if labelled else ""} in '
        f'{part.dataset.data_root}{f"; {faulty:,} faulty" if faulty else ""}'
    )
