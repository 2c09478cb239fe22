"""What the built-in engine's kernels share: the checks, and the backward pass."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .norm import Recipe


def check_distinct(voxels: int, rows: int) -> None:
    if voxels < rows:
        raise ValueError(
            f'{rows - voxels} of {rows} voxel coordinates are repeats. '
            'Voxelise the points first, so that each voxel has one row.'
        )


def check_features(features: Tensor, weight: Tensor, rows: int) -> None:
    if features.shape != (rows, weight.shape[-1]):
        raise ValueError(
            f'A sparse convolution with in_channels={weight.shape[-1]} over {rows} voxels got '
            f'features of shape {tuple(features.shape)}. Give it one row per voxel, and set '
            'in_channels to the number of input features.'
        )


def convolve(
    kernels: ModuleType,
    features: Tensor,
    weight: Tensor,
    there: Any,
    back: Any,
    recipe: Recipe | None = None,
) -> Tensor:
    """Convolve (N, I) features with an (O, K, I) weight, saving no gathered rows for backward.

    Args:
        kernels: The module whose ``convolve`` and ``weight_gradient`` do the work.
        there: Its kind of map, from the input to the output.
        back: The map the other way.
    """
    if torch.is_grad_enabled():
        return _Convolution.apply(features, weight, kernels, there, back, recipe)
    return kernels.convolve(features, weight, there)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        kernels: ModuleType,
        there: Any,
        back: Any,
        recipe: Recipe | None,
    ) -> Tensor:
        saved, ctx.factors = recipe or (features, None)
        ctx.save_for_backward(saved, weight)
        ctx.kernels, ctx.maps = kernels, (there, back)
        return kernels.convolve(features, weight, there)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (saved, weight), (there, back) = ctx.saved_tensors, ctx.maps
        kernels, grad = ctx.kernels, grad.contiguous()
        grad_features = grad_weight = None
        if ctx.needs_input_grad[1]:
            features = saved if ctx.factors is None else Recipe(saved, ctx.factors).make()
            grad_weight = kernels.weight_gradient(features, grad, there)
            del features
        if ctx.needs_input_grad[0]:
            # Within a level, the way back along an offset is the way there along its opposite.
            grad_features = kernels.convolve(grad, weight.transpose(0, 2), back, back is there)
        return grad_features, grad_weight, None, None, None, None
