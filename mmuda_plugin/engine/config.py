"""Read a config as the command line does."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction

from ..compat.config_bases import CONFIGS, base_files
from ..errors import InputError
from .spelling import check_option, check_variables


def parse_options(texts: Sequence[str]) -> dict[str, Any]:
    """Read ``KEY=VALUE`` texts as OpenMMLab's ``--cfg-options`` does."""
    if faulty := [text for text in texts if '=' not in text]:
        raise InputError(f'--cfg-options takes KEY=VALUE with no spaces, not {faulty[0]!r}.')
    parsed = Namespace()
    DictAction([], 'options')(ArgumentParser(), parsed, texts)
    return getattr(parsed, 'options', {})


def load_config(
    path: str | Path,
    options: Mapping[str, Any] | None = None,
    *,
    source_root: str | Path | None = None,
    target_root: str | Path | None = None,
) -> Config:
    """Read a config, and apply dotted ``options`` and new data folders to it.

    ``path`` may also name a shipped config, as ``mmuda_plugin::small/cvkd_kitti16to64.py``.
    """
    path = str(path).replace('mmuda_plugin::', f'{CONFIGS}/', 1)
    if not Path(path).is_file():
        raise InputError(f'There is no config at {path}. The shipped ones are in {CONFIGS}.')
    try:
        cfg = Config.fromfile(path)
    except (FileNotFoundError, SyntaxError, NameError) as error:
        raise InputError(f'{path} or one of its bases cannot be read: {error}. Mend it.') from error
    check_variables(cfg)
    for key in options or {}:
        check_option(cfg, key)
    cfg.merge_from_dict(dict(options or {}))
    _remove_switched_off(cfg, path)
    _move_data(cfg, {'source': source_root, 'target': target_root})
    cfg.setdefault('work_dir', str(Path('work_dirs', Path(path).stem)))
    return cfg


def _objectives(cfg: Config) -> dict:
    return cfg.get('model', {}).get('objectives', {})


def _objectives_ever_on(path: str) -> set[str]:
    objectives = _objectives(Config.fromfile(path, import_custom_modules=False))
    names = {name for name, objective in objectives.items() if objective is not None}
    return names.union(*map(_objectives_ever_on, base_files(path)))


def _remove_switched_off(cfg: Config, path: str) -> None:
    """A ``None`` must switch something off. Under a misspelt name, an ablation would do nothing."""
    objectives = _objectives(cfg)
    for name in [name for name, objective in objectives.items() if objective is None]:
        if name not in (known := _objectives_ever_on(path)):
            raise InputError(
                f'model.objectives.{name} is None, but {path} has no such objective to switch '
                f'off. Check the spelling: it has {", ".join(sorted(known))}.'
            )
        del objectives[name]


def _move_data(cfg: Config, roots: Mapping[str, str | Path | None]) -> None:
    pair = (cfg.get('train_dataloader') or {}).get('dataset', {})
    datasets = [(domain, pair[domain]) for domain in roots if pair.get(domain)]
    for key in 'val_dataloader', 'test_dataloader':
        if cfg.get(key):
            scored = cfg[key]['dataset']
            is_source = {**scored, 'pipeline': None} == {**pair.get('source', {}), 'pipeline': None}
            datasets.append(('source' if is_source else 'target', scored))
    datasets += [
        (domain, cfg[f'{domain}_dataset']) for domain in roots if f'{domain}_dataset' in cfg
    ]
    for domain, dataset in datasets:
        if roots[domain] is not None:
            dataset['data_root'] = str(roots[domain])
