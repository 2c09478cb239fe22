"""Choose the engine for a device, and put features on it."""

import torch
from torch import Tensor

from .builtin import BuiltinPyramid
from .spconv_binding import SpconvPyramid, find_library
from .tensor import Pyramid, SparseTensor


def engine_name(device: torch.device) -> str:
    """Name the engine that runs on ``device``, for the log."""
    if device.type == 'cuda' and (library := find_library()):
        return library.__name__.partition('.')[0]
    return 'built-in (Numba)' if device.type == 'cpu' else 'built-in (plain torch)'


def keep_maps(coords: Tensor) -> Tensor:
    """Let all networks that are given this very tensor share its maps. Never change it after."""
    coords.pyramid = _pyramid(coords)  # type: ignore[attr-defined]
    return coords


def sparse_tensor(features: Tensor, coords: Tensor) -> SparseTensor:
    """Place (N, C) features at distinct (N, 4) integer coordinates: scan index, x, y, z."""
    return SparseTensor(features, getattr(coords, 'pyramid', None) or _pyramid(coords))


def _pyramid(coords: Tensor) -> Pyramid:
    if coords.ndim != 2 or coords.shape[1] != 4 or coords.is_floating_point():
        raise ValueError(
            f'Voxel coordinates must be (N, 4) integers, with the scan index first; got '
            f'{tuple(coords.shape)} of {coords.dtype}.'
        )
    if coords.is_cuda and len(coords) and (library := find_library()):
        return SpconvPyramid(coords, library)
    return BuiltinPyramid(coords)
