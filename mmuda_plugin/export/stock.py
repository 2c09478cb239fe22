"""What plain mmseg needs in place of our parts."""

from collections.abc import Sequence
from typing import Any

from mmengine.registry import MODELS, TRANSFORMS
from torch import nn

from ..engine.spelling import constructor_arguments
from .configs import PLUGIN, providers

TWINS = {'MiT': 'MixVisionTransformer'}
"""Our backbones that have the keys of a stock one."""


def stock_mit(config: dict, ours: Any) -> tuple[dict, dict[str, float]]:
    """The config of mmseg's MiT, and the factors on weights with which it computes as ``ours``.

    The two differ in the epsilon of the norms that follow a convolution. A norm with the epsilon
    ``s * s * e`` gives on ``s * x`` what one with ``e`` gives on ``x``.
    """
    known = constructor_arguments(type(ours).__base__)
    twin = {key: value for key, value in config.items() if key in known}
    twin = {'type': TWINS['MiT'], **twin, 'num_heads': list(ours.num_heads)}
    twin.setdefault('drop_path_rate', 0.1)
    factors = {}
    for name, norm in MODELS.build(twin).named_modules():
        if isinstance(norm, nn.LayerNorm) and norm.eps != (eps := ours.get_submodule(name).eps):
            owner = name.removesuffix('.norm')
            conv = f'{owner}.sr' if owner.endswith('attn') else f'{owner}.projection'
            for key, _ in ours.get_submodule(conv).named_parameters(f'backbone.{conv}'):
                factors[key] = (norm.eps / eps) ** 0.5
    return twin, factors


def stock_pipeline(pipeline: Sequence[dict]) -> list[dict] | None:
    """A data set's pipeline for ``mmseg.apis.inference_model``, if stock transforms can do it."""
    steps = [_stock_resize(step) if step['type'] == 'ResizeView' else step for step in pipeline]
    if any(module.startswith(PLUGIN) for module in providers(steps, TRANSFORMS)):
        return None
    # mmseg's own data sets have these in their pipelines.
    around = 'LoadImageFromFile', 'LoadAnnotations', 'PackSegInputs'
    given = {step['type']: step for step in steps}
    first, _, last = (given.get(name, dict(type=name)) for name in around)
    return [first, *(step for step in steps if step['type'] not in around), last]


def turns_its_box(pipeline: Sequence[dict]) -> bool:
    """Whether mmcv's ``Resize`` can differ from ours: it turns the size with the image."""
    resizes = [step for step in pipeline if step['type'] == 'ResizeView']
    return any(step.get('keep_ratio', True) and len({*step['size']}) > 1 for step in resizes)


def _stock_resize(step: dict) -> dict:
    if step.get('ratio_range') is not None:
        return step
    return dict(type='Resize', scale=tuple(step['size']), keep_ratio=step.get('keep_ratio', True))
