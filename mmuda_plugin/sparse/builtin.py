"""The built-in engine with maps from the CPU: Numba kernels there, plain torch elsewhere."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from . import cpu, portable
from .cells import unique_cells
from .convolution import check_distinct, check_features, convolve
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
        check_distinct(len(rows), len(cells))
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
        check_features(features, weight, len(self._levels[level][0]))
        size = weight.shape[1]
        there, back = (
            self.kernel_map(level, out_level, size),
            self.kernel_map(out_level, level, size),
        )
        # A recipe no longer holds once its result has been changed in place.
        recipe = None if recipe is None or features._version or not cpu.suits(weight) else recipe
        kernels, features = cpu if cpu.suits(weight) else portable, features.to(weight.dtype)
        return convolve(kernels, features, weight.flatten(1, 3), there, back, recipe)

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
    return convolve(cpu, rows, weight[:, None], pairs, pairs)
