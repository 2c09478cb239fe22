"""Parameter groups in which a part's own rate does not bring back the decay of its norms."""

from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn
from torch.nn.modules.batchnorm import _NormBase


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class NormAwareConstructor(DefaultOptimWrapperConstructor):
    """mmengine's constructor, with ``norm_decay_mult`` holding under ``custom_keys`` too.

    A key's own ``decay_mult`` still wins, and so does the longest key that is part of a name.
    Parameters with the same settings share a group: MiT-B5 would otherwise make about a thousand,
    which the optimiser steps one at a time.
    """

    def __init__(self, optim_wrapper_cfg: dict, paramwise_cfg: dict | None = None) -> None:
        super().__init__(optim_wrapper_cfg, paramwise_cfg)
        rules = dict(self.paramwise_cfg)
        if 'norm_decay_mult' in rules:
            rules['custom_keys'] = {
                key: {'decay_mult': rules['norm_decay_mult'], **settings}
                for key, settings in rules.get('custom_keys', {}).items()
            }
        self._for_norms = DefaultOptimWrapperConstructor(optim_wrapper_cfg, rules)

    def add_params(
        self, params: list[dict], module: nn.Module, prefix: str = '', **options: Any
    ) -> None:
        # mmengine would warn about each parameter of a teacher.
        if not any(parameter.requires_grad for parameter in module.parameters()):
            return
        if isinstance(module, _NormBase | nn.GroupNorm | nn.LayerNorm):
            self._for_norms.add_params(params, module, prefix, **options)
        else:
            super().add_params(params, module, prefix, **options)
        if not prefix:
            params[:] = _merged(params)


def _merged(groups: list[dict]) -> list[dict]:
    merged: dict[str, dict] = {}
    for group in groups:
        settings = {key: group[key] for key in sorted(group) if key != 'params'}
        merged.setdefault(repr(settings), {'params': [], **settings})['params'] += group['params']
    return list(merged.values())
