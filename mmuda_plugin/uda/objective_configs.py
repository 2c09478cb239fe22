"""Read ``model.objectives``: what is on, and in which part of the run."""

import itertools
from collections.abc import Mapping
from typing import Any

from mmengine.registry import MODELS

from ..errors import InputError, as_list, check_number
from .objectives import Objective

_LABEL_SETTINGS = {'labels', 'threshold', 'weighting', 'balance'}


def build_objectives(configs: Mapping[str, dict | None]) -> dict[str, Objective]:
    """The objectives that are not switched off."""
    usual = {getattr(kind, 'usual_name', None) for kind in MODELS.module_dict.values()}
    active = [name for name, config in configs.items() if config is not None]
    objectives = {}
    for name, config in configs.items():
        key = f'model.objectives.{name}'
        if config is None and name in usual:
            continue
        if config is None or 'type' not in config:
            raise InputError(
                f'{key} names no objective. Check its spelling against '
                f'{[other for other in active if other != name]}, or give it a type.'
            )
        if 'loss' in name:
            raise InputError(f'Rename {key}: mmengine optimises all it logs under "loss".')
        objectives[name] = MODELS.build({k: v for k, v in config.items() if k != 'during'})
        if not isinstance(objectives[name], Objective):
            raise InputError(f'{key} has type {config["type"]}, which is not an Objective.')
    if not objectives:
        raise InputError('model.objectives is empty or all off. Leave at least one objective on.')
    return objectives


def read_spans(configs: Mapping[str, dict | None]) -> dict[str, tuple[float, float]]:
    """Each objective's ``during``."""
    return {name: _span(name, config) for name, config in configs.items() if config is not None}


def check_together(
    objectives: Mapping[str, Objective],
    spans: Mapping[str, tuple[float, float]],
    configs: Mapping[str, Any],
) -> None:
    """Some loss must be on throughout, and objectives that are on together must not collide."""
    training = [spans[name] for name in objectives if not objectives[name].owns_statistics]
    edges = {0, *(end for _, end in training if end < 1)}
    if gaps := [at for at in edges if not any(a <= at < b for a, b in training)]:
        raise InputError(f'No loss is on at {min(gaps):.0%} of the run. Widen a `during`.')
    for a, b in itertools.combinations(objectives, 2):
        if max(spans[a][0], spans[b][0]) >= min(spans[a][1], spans[b][1]):
            continue
        first, second = objectives[a], objectives[b]
        if shared := {*first.own_passes} & {*second.own_passes}:
            raise InputError(
                f'model.objectives.{a} and {b} both make the batch of the pass {min(shared)!r}. '
                'Switch one off, or let them take turns with `during`.'
            )
        if first.makes_pseudo_labels and second.makes_pseudo_labels:
            for key in _LABEL_SETTINGS & configs[b].keys():
                if configs[b][key] != configs[a].get(key):
                    raise InputError(
                        f'model.objectives.{b}.{key} would do nothing, as {a} makes the pseudo '
                        f'labels for both. Set model.objectives.{a}.{key} in its place.'
                    )


def _span(name: str, config: Mapping) -> tuple[float, float]:
    key, span = f'model.objectives.{name}.during', as_list(config.get('during', (0, 1)))
    for share in span:
        check_number(f'Each of {key}', share, 0, 1)
    if len(span) != 2 or span[0] >= span[1]:
        raise InputError(f'{key} must be a start and a later end, such as (0.5, 1), not {span}.')
    return span[0], span[1]
