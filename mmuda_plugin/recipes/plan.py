"""Turn recipes into a list of stages, each after those that it needs."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..engine.config import load_config
from ..engine.runs import enable_amp
from ..engine.spelling import RUNNER_KEYS
from ..errors import InputError, check_number
from .entries import ABSENT, KEY, Entry, config_path, lookup, read_entries

_DOMAINS = 'source', 'target'


@dataclass(eq=False)
class Stage:
    """One training with one seed or, with ``labelling``, one pseudo-labelling by its model.

    Attributes:
        needs: The stage whose result goes into each dotted key of ``cfg``.
    """

    path: Path
    cfg: Config
    ranks: int = 1
    needs: dict[str, 'Stage'] = field(default_factory=dict)
    labelling: dict | None = None

    @property
    def seed(self) -> int | None:
        return (self.cfg.get('randomness') or {}).get('seed')

    def __str__(self) -> str:
        seed = '' if self.seed is None else f', seed {self.seed}'
        return f'{self.path.stem}{seed}{", pseudo-labels" if self.labelling else ""}'


def plan(
    recipes: Iterable[str | Path],
    options: Mapping[str, Any] | None = None,
    *,
    source_root: str | Path | None = None,
    target_root: str | Path | None = None,
    seeds: Sequence[int] | None = None,
    ranks: int = 1,
    amp: bool = False,
) -> list[Stage]:
    """All stages of the recipes, once each. Without ``seeds``, each has its config's own."""
    check_number('--ranks', ranks, 1, whole=True)
    for seed in seeds or ():
        check_number('--seeds', seed, 0, 2**32 - 1, whole=True)
    paths = [config_path(recipe) for recipe in recipes]
    chain = _Chain(paths, options or {})
    stages: dict[tuple, Stage] = {}

    def add(path: Path, roots: tuple, seed: int | None) -> Stage:
        if (path, roots, seed) in stages:
            return stages[path, roots, seed]
        cfg = load_config(path, chain.options_of(path), source_root=roots[0], target_root=roots[1])
        # Pseudo-labelling reads the data set variables.
        kept = [
            key for key in cfg if key in RUNNER_KEYS or key.removesuffix('_dataset') in _DOMAINS
        ]
        stage = Stage(path, Config({key: copy.deepcopy(cfg[key]) for key in kept}), ranks)
        if seed is not None:
            stage.cfg.merge_from_dict({'randomness.seed': seed})
        if amp:
            enable_amp(stage.cfg)
        for entry in chain.entries[path].values():
            earlier = add(entry.config, _follow(roots, cfg, chain.configs[entry.config]), seed)
            if entry.labelling:
                labels = Stage(
                    entry.config, earlier.cfg, 1, {'load_from': earlier}, entry.labelling
                )
                earlier = stages.setdefault((earlier, *entry.labelling.values()), labels)
            stage.needs |= dict.fromkeys(entry.into, earlier)
        return stages.setdefault((path, roots, seed), stage)

    repeats: Sequence[int | None] = seeds or (None,)
    for path in paths:
        for each in repeats:
            add(path, (source_root, target_root), each)
    return list(stages.values())


class _Chain:
    """The configs that the recipes lead to, as they are written."""

    def __init__(self, recipes: list[Path], options: Mapping[str, Any]) -> None:
        self.configs: dict[Path, Config] = {}
        self.entries: dict[Path, dict[str, Entry]] = {}
        self._recipes = recipes
        self._of_entries = {key: options[key] for key in options if key.split('.')[0] == KEY}
        self._options = {key: options[key] for key in options if key not in self._of_entries}
        for path in recipes:
            self._read(path, [])

    def _read(self, path: Path, later: list[Path]) -> None:
        if path in self.configs:
            return
        self.configs[path] = cfg = load_config(path)
        self.entries[path] = read_entries(cfg, self._of_entries if path in self._recipes else {})
        taken = dict.fromkeys(self._options, '--cfg-options')
        for name, entry in self.entries[path].items():
            if entry.config in (trail := [*later, path]):
                cycle = [*trail[trail.index(entry.config) :], entry.config]
                raise InputError(
                    f'{path}: {KEY}.{name} makes a cycle: '
                    f'{" needs ".join(step.name for step in cycle)}. Name another config, or '
                    f'remove an inherited entry with {KEY} = dict({name}=None).'
                )
            for key in entry.into:
                if taken.setdefault(key, f'{KEY}.{name}') != f'{KEY}.{name}':
                    raise InputError(
                        f'{path}: {key} is set by both {taken[key]} and {KEY}.{name}. Keep one: '
                        f'{KEY}.{name}=None removes that entry.'
                    )
            self._read(entry.config, trail)

    def options_of(self, path: Path) -> dict[str, Any]:
        """All options, except those for a part, such as an objective, that only others have."""

        def fits(cfg: Config, key: str) -> bool:
            if self._options[key] is None:
                return lookup(cfg, key) is not ABSENT
            return lookup(cfg, key.rpartition('.')[0]) not in (ABSENT, None)

        return {
            key: copy.deepcopy(value)
            for key, value in self._options.items()
            if fits(self.configs[path], key)
            or not any(fits(cfg, key) for cfg in self.configs.values())
        }


def _follow(roots: tuple, later: Config, earlier: Config) -> tuple:
    """A root stays with its data set: GTA5 is the target of the stage that gives it depth."""

    def kinds(cfg: Config) -> list:
        pair = (cfg.get('train_dataloader') or {}).get('dataset', {})
        sets = [pair.get(domain) or cfg.get(f'{domain}_dataset') or {} for domain in _DOMAINS]
        return [dataset.get('type') for dataset in sets]

    known = kinds(later)
    by_kind = dict(zip(known, roots, strict=True))
    return tuple(
        root if own == kind or None in (own, kind) else by_kind.get(own)
        for own, kind, root in zip(kinds(earlier), known, roots, strict=True)
    )
