"""The built-in engine: Numba kernels on the CPU, plain torch elsewhere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import cpu, portable
from .cells import unique_cells
from .maps import KernelMap, stride_maps, submanifold_map
from .memory import keep_freed_memory


class BuiltinPyramid:
    """A :class:`~.tensor.Pyramid` over (N, 4) coordinates, whose maps are built on the CPU."""

    def __init__(self, coords: Tensor) -> None:
        if coords.is_cpu:
            keep_freed_memory()
        cells = coords.to('cpu', torch.int32, copy=True).contiguous().numpy()
        rows, _ = unique_cells(cells)
        if len(rows) < len(cells):
            raise ValueError(
                f'{len(cells) - len(rows)} of {len(cells)} voxel coordinates are repeats. '
                'Voxelise the points first, so that each voxel has one row.'
            )
        self._device = coords.device
        self._levels = [(cells, rows.astype(np.int32))]
        self._maps: dict[tuple[int, int, int], KernelMap] = {}

    def batch_index(self, level: int) -> Tensor:
        return torch.from_numpy(self._levels[level][0][:, 0]).to(self._device)

    def convolve(self, features: Tensor, weight: Tensor, level: int, out_level: int) -> Tensor:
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
        return _Convolution.apply(features.to(weight.dtype), weight.flatten(1, 3), there, back)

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


def _kernels(features: Tensor) -> Any:
    return cpu if features.device.type == 'cpu' and features.dtype == torch.float32 else portable


class _Convolution(torch.autograd.Function):
    """Convolution with an (O, K, I) weight that saves no gathered rows for the backward pass."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, there: KernelMap, back: KernelMap
    ) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.maps = there, back
        matrices = weight.detach().permute(1, 2, 0)
        return _kernels(features).convolve(features.detach(), matrices, there)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        features, weight = (tensor.detach() for tensor in ctx.saved_tensors)
        there, back = ctx.maps
        kernels, grad = _kernels(features), grad.detach().contiguous()
        grad_features = grad_weight = None
        if ctx.needs_input_grad[0]:
            matrices = weight.transpose(0, 1)
            # Within a level, the way back along an offset is the way there along its opposite.
            matrices = matrices.flip(0) if back is there else matrices
            grad_features = kernels.convolve(grad, matrices, back)
        if ctx.needs_input_grad[1]:
            grad_weight = kernels.weight_gradient(features, grad, there).permute(2, 0, 1)
        return grad_features, grad_weight, None, None
