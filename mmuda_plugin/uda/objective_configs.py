"""Read ``model.objectives``: what is on, and in which part of the run."""

from collections.abc import Mapping

from mmengine.registry import MODELS

from ..errors import InputError, as_list, check_number
from .objectives import Objective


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
    """Each objective's ``during``. Together they must cover the run."""
    spans = {name: _span(name, config) for name, config in configs.items() if config is not None}
    edges = {0, *(end for _, end in spans.values() if end < 1)}
    if gaps := [at for at in edges if not any(a <= at < b for a, b in spans.values())]:
        raise InputError(f'No objective is on at {min(gaps):.0%} of the run. Widen a `during`.')
    return spans


def _span(name: str, config: Mapping) -> tuple[float, float]:
    key, span = f'model.objectives.{name}.during', as_list(config.get('during', (0, 1)))
    for share in span:
        check_number(f'Each of {key}', share, 0, 1)
    if len(span) != 2 or span[0] >= span[1]:
        raise InputError(f'{key} must be a start and a later end, such as (0.5, 1), not {span}.')
    return span[0], span[1]
