"""Read a config's ``earlier_stages``, and refuse what is wrong in it."""

import ast
import difflib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.config import Config

from ..compat.config_bases import CONFIGS, base_files
from ..engine.spelling import RUNNER_KEYS
from ..errors import InputError, as_list, check_choice, check_number

KEY = 'earlier_stages'
ABSENT = object()
_LABELLING = dict(images=None, domain='target', focal=None, flip=False)
# Any other key must be in the config already, which is how a misspelt one shows.
_PATH_KEYS = 'load_from', 'checkpoint', 'depth', 'pseudo_labels'


class Entry(NamedTuple):
    """An earlier stage, the keys that get its result, and ``mmuda pseudo-label``'s options."""

    config: Path
    into: list[str]
    labelling: dict | None


def lookup(tree: Any, key: str) -> Any:
    """The value under a dotted key, or ``ABSENT``."""
    for part in filter(None, key.split('.')):
        if isinstance(tree, list | tuple) and part.isdigit() and int(part) < len(tree):
            tree = tree[int(part)]
        elif isinstance(tree, Config | Mapping) and part in tree:
            tree = tree[part]
        else:
            return ABSENT
    return tree


def config_path(name: str | Path, folder: Path = Path()) -> Path:
    """The file behind a ``mmuda_plugin::`` name, or a path from ``folder``."""
    return (folder / str(name).replace('mmuda_plugin::', f'{CONFIGS}/', 1)).resolve()


def read_entries(cfg: Config, options: Mapping[str, Any]) -> dict[str, Entry]:
    """The entries that are on, after dotted ``options`` that start with ``earlier_stages``."""
    path = cfg.filename
    for name in difflib.get_close_matches(KEY, cfg.keys() - {KEY}, cutoff=0.85):
        if KEY not in cfg or cfg.text.count(name) == 1:
            raise InputError(f'{path} sets {name}, which nothing reads. Call it {KEY}.')
    stated = Config({KEY: cfg.to_dict().get(KEY) or {}})
    stated.merge_from_dict(dict(options))
    if not isinstance(entries := stated[KEY] or {}, dict):
        raise InputError(
            f'{path}: {KEY} is {entries!r}, not a dict of named entries. Write '
            f"{KEY} = dict(weights=dict(config='FILE.py', into='load_from'))."
        )
    for name in [name for name, entry in entries.items() if entry is None]:
        if name not in (known := _ever_on(path)):
            raise InputError(
                f'{path}: {KEY}.{name} is None, but there is no such entry to remove. '
                f'{_hint(name, known)}'
            )
    return {name: _entry(cfg, name, entry) for name, entry in entries.items() if entry is not None}


def check_earlier_results(cfg: Config) -> None:
    """For a stage that is trained on its own: refuse default paths that nothing has written."""
    for name, entry in (cfg.get(KEY) if isinstance(cfg.get(KEY), dict) else {}).items():
        for key in as_list(entry.get('into', [])) if isinstance(entry, dict) else ():
            path = lookup(cfg, str(key))
            # A resumed run has the checkpoints' weights in its own.
            is_read = not (cfg.get('resume') and str(key).endswith(('load_from', 'checkpoint')))
            if is_read and is_missing(path):
                raise InputError(
                    f'{key} is {path}, which does not exist. It comes from {entry.get("config")} '
                    f'({KEY}.{name}). Train the whole chain with `mmuda run {cfg.filename}`, or '
                    f'set {key} to a result that you have.'
                )


def is_missing(path: object) -> bool:
    """Whether this is a local path with nothing there."""
    return isinstance(path, str) and '://' not in path and not Path(path).expanduser().exists()


def _entry(cfg: Config, name: str, entry: Any) -> Entry:
    where = f'{cfg.filename}: {KEY}.{name}'
    _check_keys(where, entry, ['config', 'into', 'pseudo_label'])
    config, into = entry.get('config'), as_list(entry.get('into'))
    if not isinstance(config, str):
        raise InputError(f"{where}.config is {config!r}. Set it to the earlier stage's file.")
    if not into or not all(key and isinstance(key, str) for key in into):
        raise InputError(
            f'{where}.into is {entry.get("into")!r}. Set it to the dotted key that gets the '
            "result, such as 'load_from', or to a list of keys."
        )
    path = config_path(config, Path(_stating_file(cfg.filename, config)).parent)
    if not path.is_file():
        raise InputError(
            f'{where}.config names {path}, which does not exist. Give a mmuda_plugin:: name, or a '
            'path from the folder of the file that states it.'
        )
    if (labelling := entry.get('pseudo_label')) is not None:
        _check_keys(f'{where}.pseudo_label', labelling, _LABELLING)
        labelling = _LABELLING | dict(labelling)
        check_choice(f'{where}.pseudo_label.domain', labelling['domain'], ['source', 'target'])
        check_choice(f'{where}.pseudo_label.flip', labelling['flip'], [False, True])
        if labelling['focal'] is not None:
            check_number(f'{where}.pseudo_label.focal', labelling['focal'], 1)
    for key in into:
        if entry == lookup(cfg, f'{KEY}.{name}'):
            _check_inherited(cfg, name, key)
        _check_into(f'{where}.into', cfg, key, is_folder=labelling is not None)
    return Entry(path, into, labelling)


def _check_keys(where: str, value: Any, known: Collection[str]) -> None:
    if not isinstance(value, dict):
        raise InputError(f'{where} is {value!r}. Make it a dict of {", ".join(known)}.')
    for key in value:
        if key not in known:
            raise InputError(f'{where}.{key} is a key that nothing reads. {_hint(key, known)}')


def _check_into(where: str, cfg: Config, key: str, *, is_folder: bool) -> None:
    parts = key.split('.')
    for depth, part in enumerate(parts):
        parent = lookup(cfg, '.'.join(parts[:depth]))
        known = [*parent] if isinstance(parent, dict) else []
        known += _PATH_KEYS if isinstance(parent, dict) and depth == len(parts) - 1 else ()
        if depth == 0:
            is_known, known = part in RUNNER_KEYS, [*RUNNER_KEYS]
        else:
            is_known = part in known or lookup(parent, part) is not ABSENT
        if not is_known:
            raise InputError(
                f'{where} is {key}, but the config has no setting {".".join(parts[: depth + 1])}. '
                f'{_hint(part, known)}'
            )
    if parts[-1] in _PATH_KEYS and is_folder != (parts[-1] in ('depth', 'pseudo_labels')):
        needed, remedy = ('a checkpoint', 'Remove') if is_folder else ('a folder of maps', 'Add')
        raise InputError(f'{where} is {key}, which takes {needed}. {remedy} pseudo_label=dict().')


def _check_inherited(cfg: Config, name: str, key: str) -> None:
    """An inherited entry would silently replace a path that a later file chose."""
    for base in map(_read, base_files(cfg.filename)):
        if lookup(base, f'{KEY}.{name}') != cfg[KEY][name]:
            continue
        if lookup(base, key) != lookup(cfg, key):
            raise InputError(
                f'{cfg.filename} changes {key}, but inherits {KEY}.{name}, which would replace it. '
                f'Add {KEY} = dict({name}=None), or give that entry another config.'
            )
        _check_inherited(base, name, key)


def _hint(name: object, known: Iterable[str]) -> str:
    if near := difflib.get_close_matches(str(name), known := sorted(known), n=1):
        return f'Did you mean {near[0]}?'
    return f'Choose from {", ".join(known)}.' if known else 'Remove it.'


def _read(path: str) -> Config:
    return Config.fromfile(path, import_custom_modules=False)


def _ever_on(path: str) -> set[str]:
    names = {name for name, entry in (_read(path).get(KEY) or {}).items() if entry is not None}
    return names.union(*map(_ever_on, base_files(path)))


def _stating_file(path: str, value: str) -> str:
    """The file that wrote a string, which mmengine forgets as it merges the bases."""
    if value.startswith('mmuda_plugin::'):
        return path
    lines = ast.parse(Path(path).read_text('utf-8')).body if path.endswith('.py') else []
    own = [line for line in lines if not ast.unparse(line).startswith('_base_ =')]
    if not any(repr(value) in ast.unparse(line) for line in own):
        for base in base_files(path):
            if repr(value) in repr(_read(base).to_dict()):
                return _stating_file(base, value)
    return path
