"""A digest of all that decides a stage's result, and of nothing else."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

from mmengine.config import Config

_IGNORED = {
    *('work_dir', 'experiment_name', 'resume', 'launcher', 'env_cfg.mp_cfg', 'env_cfg.dist_cfg'),
    *('log_level', 'log_processor', 'visualizer', 'default_hooks.logger'),
    *('default_hooks.checkpoint', 'default_hooks.pictures', 'test_cfg', 'test_evaluator'),
}
_IGNORED_IN_LOADERS = {
    *('num_workers', 'persistent_workers', 'pin_memory', 'prefetch_factor', 'check_files')
}
_FOR_LABELLING = 'test_dataloader', 'source_dataset', 'target_dataset'
_WEIGHTS = '.pth', '.pt', '.ckpt', '.safetensors'


def fingerprint(cfg: Config, ranks: int, labelling: dict | None) -> str:
    """Weights and pseudo-labels count by their content, wherever they lie."""
    settings = cfg.to_dict()
    if labelling:
        settings = {key: settings.get(key) for key in ('load_from', *_FOR_LABELLING)} | labelling
    else:
        settings = {key: settings[key] for key in settings if key not in _FOR_LABELLING}
        settings['ranks'] = ranks
        # Validation changes nothing, unless a hook or a schedule reads its scores.
        if not any(word in repr(settings) for word in ('EarlyStopping', 'Plateau')):
            (settings.get('train_cfg') or {}).pop('val_interval', None)
    stated = {key: value for key, value in settings.items() if value is not None}
    return hashlib.sha256(json.dumps(_plain(stated), default=repr).encode()).hexdigest()[:10]


def _plain(value: Any, path: str = '') -> Any:
    if isinstance(value, dict):
        is_loader = path.partition('.')[0].endswith(('_dataloader', '_dataset'))
        # Objectives draw their random numbers in turn, so their order counts.
        keys = list(value) if path == 'model.objectives' else sorted(value, key=str)
        paths = {key: f'{path}.{key}'.lstrip('.') for key in keys}
        return {
            str(key): _plain(value[key], paths[key])
            for key in keys
            if paths[key] not in _IGNORED and not (is_loader and key in _IGNORED_IN_LOADERS)
        }
    if isinstance(value, list | tuple):
        return [_plain(item, path) for item in value]
    if not isinstance(value, str):
        return value
    if path.endswith('data_root') or path == 'images':
        return os.path.realpath(value)
    file = os.path.expanduser(value if value.endswith(_WEIGHTS) else f'{value}/manifest.json')
    if value and os.path.isfile(file):
        stat = os.stat(file)
        return _content(os.path.realpath(file), stat.st_size, stat.st_mtime_ns)
    return value


@cache
def _content(file: str, *_stamp: int) -> str:
    digest = hashlib.sha256()
    with Path(file).open('rb') as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return digest.hexdigest()
