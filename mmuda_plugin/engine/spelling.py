"""Find the misspelt key or type behind an error, or behind a setting that does nothing."""

import difflib
import inspect
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner

from ..errors import InputError

RUNNER_KEYS = {
    *inspect.signature(Runner).parameters,
    *('model_wrapper_cfg', 'find_unused_parameters', 'sync_bn', 'compile', 'custom_imports'),
    *('activation_checkpointing', 'efficient_conv_bn_eval'),
}


def check_option(cfg: Config, key: str) -> None:
    """Refuse an override that mmengine would accept and ignore."""
    if (top := key.partition('.')[0]) in RUNNER_KEYS:
        return
    if top in cfg:
        raise InputError(
            f'{top} is a variable that the config has already used, so {key} would change nothing. '
            'Give the whole path, from model.objectives. or train_dataloader.dataset. on.'
        )
    nearest = difflib.get_close_matches(top, RUNNER_KEYS, n=1, cutoff=0)[0]
    raise InputError(f'Nothing reads the option {key}. Did you mean {nearest} for {top}?')


def check_variables(cfg: Config) -> None:
    """Refuse a variable that is nearly a setting's name, and that no line of the config uses."""
    for name in cfg.keys() - RUNNER_KEYS:
        near = difflib.get_close_matches(name, RUNNER_KEYS, n=1, cutoff=0.85)
        if near and len(re.findall(rf'\b{re.escape(name)}\b', cfg.text)) == 1:
            raise InputError(
                f'{cfg.filename} sets {name}, which nothing reads. Call it {near[0]}, or remove it.'
            )


@contextmanager
def naming_misspellings(cfg: Config) -> Iterator[None]:
    """Turn a constructor's or a registry's complaint into an error that names the config's key."""
    try:
        yield
    except (TypeError, KeyError) as error:
        if message := _explain(error, cfg):
            raise InputError(message) from error
        raise


def _explain(error: Exception, cfg: Config) -> str | None:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    builds = [frame.f_locals for frame in frames if frame.f_code.co_name == 'build_from_cfg']
    build = builds[-1] if builds else {}
    kind = build.get('obj_type')
    typed = [(path, node) for path, node in _nodes(cfg) if kind and node.get('type') == kind]
    if typed and 'is not in the' in str(error) and build.get('obj_cls') is None:
        registry = build['registry']
        hint = _hint(kind, {*registry.module_dict, *registry.root.module_dict})
        return f'{typed[0][0]}.type is {kind!r}, which is not registered. {hint}'
    if found := re.search(r"(\w+)\.__init__\(\) got an unexpected .*? '(\w+)'", str(error)):
        owner, key = found.groups()
        for path in [path for path, node in (*typed, *_nodes(cfg)) if key in node]:
            # The teacher and the loaders are built by name, not from a registry.
            known = constructor_arguments(frames[-1].f_globals.get(owner))
            known |= constructor_arguments(build.get('obj_cls')) if path in dict(typed) else set()
            return f'{path}.{key} is no argument of {owner}. {_hint(key, known)}'
    if typed and (found := re.search(r'__init__\(\) missing \d+ required .*?: (.*)', str(error))):
        return f'{typed[0][0]} lacks {found[1]}, which {kind} needs. Add it, or mend its spelling.'
    return None


def _hint(name: Any, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(str(name), known, n=1)
    return f'Did you mean {near[0]}?' if near else 'Check the spelling, and custom_imports.'


def constructor_arguments(kind: Any) -> set[str]:
    """The names that a class or its bases take."""
    constructors = [vars(base).get('__init__') for base in getattr(kind, '__mro__', ())]
    functions = filter(inspect.isfunction, constructors)
    return {name for function in functions for name in inspect.signature(function).parameters}


def _nodes(tree: Any, path: str = '') -> Iterator[tuple[str, dict]]:
    """Each dict that the Runner reads, under its dotted path."""
    children: Iterable = ()
    if isinstance(tree, Config):
        children = [(key, tree[key]) for key in tree if key in RUNNER_KEYS]
    elif isinstance(tree, dict):
        yield path, tree
        children = tree.items()
    elif isinstance(tree, list | tuple):
        children = enumerate(tree)
    for key, child in children:
        yield from _nodes(child, f'{path}.{key}'.lstrip('.'))
