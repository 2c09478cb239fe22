"""Training samples and their mixes, made by the config's own pipeline and mixers."""

from collections.abc import Mapping
from typing import Any

import torch
from mmengine.config import Config
from mmengine.registry import DATASETS, MODELS

from ..engine.labels import IGNORE
from ..engine.seeding import seeded
from ..pictures import UNLABELLED, class_keys, sheet
from ..uda import PseudoLabels
from .findings import Findings, printable
from .reading import Part

_PAIRS = 3


def mixer_configs(cfg: Config) -> dict[str, dict]:
    """Each objective's mixer, under the objective's name."""
    objectives = cfg.model.get('objectives', {})
    return {name: each['mixer'] for name, each in objectives.items() if each.get('mixer')}


def draw_samples(findings: Findings, cfg: Config, parts: Mapping[str, Part], side: Any) -> None:
    """No model runs, so the target's part of a mix has no labels."""
    sound = {name: parts[name] for name in ('source', 'target') if name in parts}
    sound = {name: part for name, part in sound.items() if part.sound}
    if 'source' not in sound or not sound['source'].dataset.labelled:
        return
    settings = {**cfg.train_dataloader.dataset, 'source': sound['source'].sound_settings()}
    if 'target' in sound and sound['target'].classes == sound['source'].classes:
        settings['target'] = sound['target'].sound_settings()
    elif settings.pop('target', None):
        # The target's problem is already listed. The source can be drawn without it.
        settings.pop('translator', None)
    if findings.problems:
        # It is not drawn, and would only complain again of depth that is known to be missing.
        settings.pop('cloud', None)
    pair = DATASETS.build(settings)
    mixers = [MODELS.build(mixer) for mixer in mixer_configs(cfg).values()]
    # A mixer that pastes the target's classes into the source has none to paste.
    mixers = [mixer for mixer in mixers if getattr(mixer, 'pass_name', 'mixed') == 'mixed']
    rows, drawn = [], []
    for number in range(_PAIRS):
        with seeded(number):
            batches = {
                name: side.batch(pair.sample(name, number * len(data) // _PAIRS))
                for name, data in pair.domains.items()
            }
            drawn.append(dict(batches))
            for mixer in mixers if 'target' in batches else ():
                shape = side.label_shape(batches['target'])
                unknown = PseudoLabels(torch.full(shape, IGNORE), torch.zeros(shape))
                batches[type(mixer).__name__] = mixer(batches['source'], batches['target'], unknown)
        rows.append(side.sample_panels(batches, pair.metainfo['palette']))
    keys = {printable(name): colour for name, colour in class_keys(pair.metainfo).items()}
    findings.add_picture('samples', sheet(rows, {'unlabelled': UNLABELLED} | keys))
    side.check_samples(findings, drawn)
