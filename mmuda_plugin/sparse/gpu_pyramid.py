"""The built-in engine on a GPU. Importing it needs Triton."""

import torch
from torch import Tensor

from . import gpu
from .convolution import check_distinct, check_features, convolve
from .gpu_maps import TileMap, levels_of, tile_map
from .norm import Recipe


class TritonPyramid:
    """A :class:`~.tensor.Pyramid` over (N, 4) coordinates, whose maps are built on their device."""

    def __init__(self, coords: Tensor) -> None:
        self._levels = levels_of(coords)
        check_distinct(len(self._levels[0].keys), len(coords))
        self._maps: dict[tuple[int, ...], TileMap] = {}

    def batch_index(self, level: int) -> Tensor:
        return self._levels[level].batch_index()

    def convolve(
        self,
        features: Tensor,
        weight: Tensor,
        level: int,
        out_level: int,
        recipe: Recipe | None = None,
    ) -> Tensor:
        check_features(features, weight, len(self._levels[level].keys))
        size = weight.shape[1]
        there, back = self._map(level, out_level, size), self._map(out_level, level, size)
        dtype = torch.get_autocast_dtype('cuda') if torch.is_autocast_enabled() else weight.dtype
        if torch.float64 in (dtype, weight.dtype):
            raise ValueError('On a GPU, sparse convolutions have no float64. Use the CPU for it.')
        return convolve(gpu, features.to(dtype), weight.flatten(1, 3), there, back)

    def _map(self, *key: int) -> TileMap:
        if key not in self._maps:
            self._maps[key] = tile_map(self._levels, *key)
        return self._maps[key]
