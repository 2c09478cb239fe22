"""The GPU engine: spconv 2.3, or spconv-triton, which has the same interface."""

from copy import copy
from functools import cache
from importlib import import_module
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .norm import Recipe
from .tensor import MAX_LEVELS
from .transfer import upload

# The fields of spconv's two kinds of map that trade places when its direction is reversed.
_OPPOSITES = [
    ('indices', 'out_indices'),
    ('spatial_shape', 'out_spatial_shape'),
    ('pair_fwd', 'pair_bwd'),
    ('pair_mask_fwd_splits', 'pair_mask_bwd_splits'),
    ('mask_argsort_fwd_splits', 'mask_argsort_bwd_splits'),
]


@cache
def find_library() -> ModuleType | None:
    """The installed spconv that can train on a GPU, if there is one."""
    builds = set(packages_distributions().get('spconv', ()))
    if len(builds) > 1:
        names = ' '.join(sorted(builds))
        raise RuntimeError(
            f'{names} are all installed, and have overwritten each other. Run '
            f'`pip uninstall {names} cumm`, then install the one CUDA build that you want.'
        )
    is_spconv2 = find_spec('spconv') and find_spec('spconv.cppconstants')
    if is_spconv2 and not import_module('spconv.cppconstants').CPU_ONLY_BUILD:
        return import_module('spconv.pytorch')
    return import_module('spconv_triton.pytorch') if find_spec('spconv_triton') else None


class SpconvPyramid:
    """A :class:`~.tensor.Pyramid` over (N, 4) coordinates, whose maps spconv builds and keeps."""

    def __init__(
        self, coords: Tensor, library: ModuleType, device: torch.device | None = None
    ) -> None:
        # spconv's grid starts at 0 and loses the last plane of an odd extent. Moving and growing
        # it by whole top-level cells keeps every parent, whatever else is in the batch.
        cell = 2**MAX_LEVELS
        low, high = torch.stack(coords.aminmax(dim=0)).tolist()
        origin = [value // cell * cell for value in low[1:]]
        shape = [
            (end - start) // cell * cell + cell for start, end in zip(origin, high[1:], strict=True)
        ]
        indices = (coords - coords.new_tensor([0, *origin])).int().contiguous()
        self._library = library
        self._batch_size = high[0] + 1
        self._levels = {0: (upload(indices, device or coords.device), shape)}
        self._maps: dict[str, Any] = {}

    def batch_index(self, level: int) -> Tensor:
        return self._levels[level][0][:, 0]

    def convolve(
        self,
        features: Tensor,
        weight: Tensor,
        level: int,
        out_level: int,
        recipe: Recipe | None = None,
    ) -> Tensor:
        key, step = f'{max(level, out_level)}/{weight.shape[1]}', out_level - level
        if step > 0 and key in self._maps:
            key, step = self._reuse_strided(key, level)
        tensor = self._library.SparseConvTensor(features, *self._levels[level], self._batch_size)
        tensor.indice_dict = self._maps
        # Always as in training: otherwise spconv ignores autocast and builds no backward maps.
        layer = _layer(self._library, weight.shape, key, step)
        out = layer._conv_forward(True, tensor, weight, None)
        self._levels[out_level], self._maps = (out.indices, out.spatial_shape), out.indice_dict
        return out.features

    def _reuse_strided(self, key: str, level: int) -> tuple[str, int]:
        """The key and the direction of a layer that goes down a map which is already built."""
        if self._library.__name__ != 'spconv.pytorch':
            # Its maps are its own, so it builds this one again. The rows may then come in another
            # order, so the maps of the coarser levels go too.
            self._maps = {k: data for k, data in self._maps.items() if _coarsest_level(k) <= level}
            return key, 1
        # A strided layer refuses a map that exists, but an inverse layer takes it reversed.
        back = f'{key}/reversed'
        if back not in self._maps:
            self._maps[back] = _reversed(self._maps[key])
        return back, -1


def _reversed(data: Any) -> Any:
    fields = vars(data := copy(data))
    for one, other in _OPPOSITES:
        if one in fields:
            fields[one], fields[other] = fields[other], fields[one]
    if 'indice_pairs' in fields:
        data.indice_pairs = data.indice_pairs.flip(0)
    return data


def _coarsest_level(key: str) -> int:
    return int(key.partition('/')[0])


@cache
def _layer(library: ModuleType, shape: torch.Size, key: str, levels_down: int) -> Any:
    """A spconv layer that carries the geometry. Its own weight is never allocated."""
    out_channels, size, *_, in_channels = shape
    arguments = in_channels, out_channels, size
    options = dict(bias=False, indice_key=key)
    with torch.device('meta'):
        if levels_down == 0:
            return library.SubMConv3d(*arguments, large_kernel_fast_algo=True, **options)
        if levels_down > 0:
            return library.SparseConv3d(*arguments, stride=2, **options)
        return library.SparseInverseConv3d(*arguments, **options)
