"""The built-in engine: Numba kernels on the CPU, plain torch elsewhere."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import cpu, portable
from .cells import unique_cells
from .maps import KernelMap, identity_map, stride_maps, submanifold_map
from .memory import keep_freed_memory
from .norm import Recipe
from .transfer import upload


class BuiltinPyramid:
    """A :class:`~.tensor.Pyramid` over (N, 4) coordinates, whose maps are built on the CPU."""

    def __init__(self, coords: Tensor, device: torch.device | None = None) -> None:
        self._device = device or coords.device
        if self._device.type == 'cpu':
            keep_freed_memory()
        cells = coords.to('cpu', torch.int32, copy=True).contiguous().numpy()
        rows, _ = unique_cells(cells)
        if len(rows) < len(cells):
            raise ValueError(
                f'{len(cells) - len(rows)} of {len(cells)} voxel coordinates are repeats. '
                'Voxelise the points first, so that each voxel has one row.'
            )
        self._levels = [(cells, rows.astype(np.int32))]
        self._maps: dict[tuple[int, int, int], KernelMap] = {}

    def batch_index(self, level: int) -> Tensor:
        return upload(torch.from_numpy(self._levels[level][0][:, 0]), self._device)

    def convolve(
        self,
        features: Tensor,
        weight: Tensor,
        level: int,
        out_level: int,
        recipe: Recipe | None = None,
    ) -> Tensor:
        rows = len(self._levels[level][0])
        if features.shape != (rows, weight.shape[-1]):
            raise ValueError(
                f'A sparse convolution with in_channels={weight.shape[-1]} over {rows} voxels got '
                f'features of shape {tuple(features.shape)}. Give it one row per voxel, and set '
                'in_channels to the number of input features.'
            )
        size = weight.shape[1]
        there, back = (
            self.kernel_map(level, out_level, size),
            self.kernel_map(out_level, level, size),
        )
        # A recipe no longer holds once its result has been changed in place.
        recipe = None if recipe is None or features._version or not cpu.suits(weight) else recipe
        features = features.to(weight.dtype)
        return _convolve(features, weight.flatten(1, 3), there, back, recipe)

    def kernel_map(self, level: int, out_level: int, size: int) -> KernelMap:
        """The map of a kernel of ``size`` from ``level`` to ``out_level``."""
        key = level, out_level, size
        if key not in self._maps:
            if level == out_level:
                self._maps[key] = submanifold_map(*self._levels[level], size)
            else:
                parents, down, up = stride_maps(*self._levels[level])
                self._levels.append((parents, down.rows))
                self._maps[key], self._maps[out_level, level, size] = down, up
        return self._maps[key]


def multiply(rows: Tensor, weight: Tensor) -> Tensor:
    """(N, I) rows times the transpose of an (O, I) weight, on any device."""
    if not cpu.suits(rows, weight) or rows.shape[1:] != weight.shape[1:]:
        return F.linear(rows, weight)
    pairs = identity_map(len(rows))
    return _convolve(rows, weight[:, None], pairs, pairs, None)


def _convolve(
    features: Tensor, weight: Tensor, there: KernelMap, back: KernelMap, recipe: Recipe | None
) -> Tensor:
    if torch.is_grad_enabled():
        return _Convolution.apply(features, weight, there, back, recipe)
    return _kernels(features).convolve(features, weight, there)


def _kernels(features: Tensor) -> Any:
    return cpu if cpu.suits(features) else portable


class _Convolution(torch.autograd.Function):
    """Convolution with an (O, K, I) weight that saves no gathered rows for the backward pass."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        there: KernelMap,
        back: KernelMap,
        recipe: Recipe | None,
    ) -> Tensor:
        saved, ctx.factors = recipe or (features, None)
        ctx.save_for_backward(saved, weight)
        ctx.maps = there, back
        return _kernels(features).convolve(features, weight, there)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (saved, weight), (there, back) = ctx.saved_tensors, ctx.maps
        kernels, grad = _kernels(weight), grad.contiguous()
        grad_features = grad_weight = None
        if ctx.needs_input_grad[1]:
            features = saved if ctx.factors is None else Recipe(saved, ctx.factors).make()
            grad_weight = kernels.weight_gradient(features, grad, there)
            del features
        if ctx.needs_input_grad[0]:
            # Within a level, the way back along an offset is the way there along its opposite.
            grad_features = kernels.convolve(grad, weight.transpose(0, 2), back, back is there)
        return grad_features, grad_weight, None, None, None
