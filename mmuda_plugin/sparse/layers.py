"""Sparse convolution layers. Their weights have one layout, spconv's, on every engine."""

import math

import torch
from torch import Tensor, nn

from .builtin import multiply
from .tensor import MAX_LEVELS, SparseTensor


class SparseConv(nn.Module):
    """A convolution without bias, with an (out_channels, k, k, k, in_channels) weight."""

    levels_down = 0

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = kernel_size
        self.weight = nn.Parameter(torch.empty(out_channels, *[kernel_size] * 3, in_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Kaiming normal, by fan-out."""
        nn.init.normal_(self.weight, std=math.sqrt(2 / self.weight[..., 0].numel()))

    def forward(self, x: SparseTensor) -> SparseTensor:
        level = x.level + self.levels_down
        if not 0 <= level <= MAX_LEVELS:
            raise ValueError(
                f'{type(self).__name__} would give stride {2.0**level:g}. A network must stay '
                f'between strides 1 and {2**MAX_LEVELS}.'
            )
        features = x.pyramid.convolve(x.features, self.weight, x.level, level, x.recipe)
        return SparseTensor(features, x.pyramid, level)

    def extra_repr(self) -> str:
        return f'{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}'


class SubmanifoldConv(SparseConv):
    """A centred convolution whose outputs are on its input's voxels."""

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 3) -> None:
        if kernel_size not in (3, 5):
            raise ValueError(f'kernel_size must be 3 or 5, not {kernel_size!r}.')
        super().__init__(in_channels, out_channels, kernel_size)


class StridedConv(SparseConv):
    """Kernel 2, stride 2: from voxels to their parents ``floor(c / 2)``."""

    levels_down = 1

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 2)


class TransposedConv(SparseConv):
    """Kernel 2, stride 2: from parents back to the voxels that a ``StridedConv`` started from."""

    levels_down = -1

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 2)

    def reset_parameters(self) -> None:
        """Uniform by fan-out, as MinkowskiEngine leaves it."""
        bound = self.weight[..., 0].numel() ** -0.5
        nn.init.uniform_(self.weight, -bound, bound)


class RowLinear(nn.Linear):
    """``nn.Linear`` on (N, C) rows. On a CPU it uses our kernel, which suits narrow rows better."""

    def forward(self, rows: Tensor) -> Tensor:
        out = multiply(rows, self.weight)
        return out if self.bias is None else out + self.bias
