"""Cut a training config down to what inference reads, and write it as text."""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from pprint import pformat
from typing import Any

from mmengine.config import Config
from mmengine.registry import Registry

from .. import __version__
from ..errors import InputError

PLUGIN = 'mmuda_plugin'
CLASS_MAPS = {'classes': 'class_map.yaml', 'label_map': 'label_map.yaml'}
"""The data sets' options that may name a class map, and the name of its copy in an export."""
_COLOUR_LISTS = '.txt', '.csv'

_HOSTS = {'torch', 'mmengine', 'mmcv', 'mmseg', 'mmdet3d'}
_TRAINING_PARTS = {'auxiliary_head', 'loss_decode', 'sampler', 'train_cfg'}
_TRAINING_DATA = {'depth', 'depth_maps', 'depth_unit', 'camera', 'pseudo_labels', 'mask_borders'}
_HERE = '{{ fileDirname }}'
_SIDES = {'mmseg': f'{PLUGIN}.image', 'mmdet3d': f'{PLUGIN}.lidar'}


def plain(tree: Any) -> Any:
    """A copy of part of a config, in Python's own types."""
    if isinstance(tree, Mapping):
        return {key: plain(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple | range):
        return (tuple if isinstance(tree, tuple) else list)(map(plain, tree))
    return os.fspath(tree) if isinstance(tree, os.PathLike) else tree


def _nodes(tree: Any) -> Iterator[dict]:
    """Each dict in ``tree``. The caller may change one before its children are visited."""
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list | tuple):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)


def student_config(cfg: Config) -> dict:
    """The segmentor, without its training-only parts and the weights that it started from."""
    model = plain(cfg.model.student if cfg.model.type == 'DomainAdaptor' else cfg.model)
    if cfg.get('data_preprocessor'):
        model.setdefault('data_preprocessor', plain(cfg.data_preprocessor))
    for node in _nodes(model):
        for key in _TRAINING_PARTS:
            node.pop(key, None)
        if any(init.get('type') == 'Pretrained' for init in _nodes(node.get('init_cfg'))):
            del node['init_cfg']
        node.pop('pretrained', None)
        if node.get('type') == 'TIMMBackbone':  # It downloads unless told not to.
            node['pretrained'] = False
    return model


def scored_dataset(cfg: Config) -> dict:
    """The data set that says how inputs are read, and what the classes are."""
    if not (loader := cfg.get('test_dataloader') or cfg.get('val_dataloader')):
        raise InputError(
            f'{cfg.filename} has no test_dataloader, so it does not say how inputs are read for '
            'inference. Give it one, as the shipped configs have.'
        )
    return plain(loader['dataset'])


def remove_paths(dataset: dict) -> tuple[dict[str, bytes], list[str]]:
    """Take its user's paths out of a data set. Give its class maps, and the options that had to go.

    Paths that start from ``data_root`` stay, as they follow ``--target-root``.
    """
    class_maps, lost = {}, []
    for node in _nodes(dataset):
        for key, value in list(node.items()):
            path = os.path.expanduser(value) if isinstance(value, str) else ''
            if key in _TRAINING_DATA:
                del node[key]
            elif key == 'data_root':
                node[key] = 'data/target'
            # A bare word is the name of a class set.
            elif key in CLASS_MAPS and os.path.isfile(path) and not path.isidentifier():
                is_list = path.lower().endswith(_COLOUR_LISTS)
                node[key] = CLASS_MAPS[key].replace('.yaml', '.txt' if is_list else '.yaml')
                class_maps[node[key]] = Path(path).read_bytes()
            elif os.path.isabs(path):
                del node[key]
                lost.append(key)
    return class_maps, lost


def providers(tree: Any, registry: Registry) -> list[str]:
    """The modules, other than the hosts', that define the types which ``tree`` names."""
    names = {node['type'] for node in _nodes(tree) if isinstance(node.get('type'), str)}
    with registry.switch_scope_and_registry(None) as current:
        modules = {kind.__module__ for name in names if (kind := current.get(name))}
    return sorted(module for module in modules if module.partition('.')[0] not in _HOSTS)


def config_text(settings: dict, imports: list[str], *, is_stock: bool) -> str:
    """``settings`` as a config file. A stock model's imports are only for the plugin's commands."""
    side = _SIDES[settings['default_scope']]
    imports = [side, *(module for module in imports if module.partition('.')[0] != PLUGIN)]
    lines = [f'# Written by {PLUGIN} {__version__}, for model.pth.']
    if is_stock:
        lines += [
            'import sys',
            '',
            "# The model is stock mmseg. Only test_dataloader, in the plugin's commands, is not.",
            f'custom_imports = dict(imports={imports} if {PLUGIN!r} in sys.modules else [])',
        ]
    else:
        lines.append(f'custom_imports = dict(imports={imports})')
    lines += [f'\n{name} = {_literal(name, value)}' for name, value in settings.items()]
    text = '\n'.join(lines) + '\n'
    # mmengine pastes the folder into the source, and its name may have a quote in it.
    return re.sub(r"'((?:class|label)_map\.(?:yaml|txt))'", rf'"""{_HERE}/\1"""', text)


def _literal(name: str, value: Any) -> str:
    # Not mmengine's writer, which leaves quotes in a dict's keys unescaped.
    indent = ' ' * len(f'{name} = ')
    text = pformat(value, width=100 - len(indent), sort_dicts=False, compact=True)
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError) as error:
        raise InputError(
            f'{name} holds an object that cannot be written into a config. Name classes by their '
            'registered strings, and use finite numbers.'
        ) from error
    # Two braces can only be in a user's string, and mmengine would take them for a template.
    return text.replace('{{', r'{\x7b').replace('\n', f'\n{indent}')
