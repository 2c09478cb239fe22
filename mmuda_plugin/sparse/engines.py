"""Choose the engine for a device, and put features on it."""

import torch
from torch import Tensor

from .builtin import BuiltinPyramid
from .spconv_binding import SpconvPyramid, find_library
from .tensor import Pyramid, SparseTensor
from .transfer import upload


def engine_name(device: torch.device) -> str:
    """Name the engine that runs on ``device``, for the log."""
    if device.type == 'cuda' and (library := find_library()):
        return library.__name__.partition('.')[0]
    return 'built-in (Numba)' if device.type == 'cpu' else 'built-in (plain torch)'


def keep_maps(coords: Tensor, device: torch.device | str | None = None) -> Tensor:
    """Coordinates on ``device`` whose maps all networks share. Never change them after.

    Give them while they are still on the host: an engine that has to read them back stalls a GPU.
    """
    device = torch.device(device or coords.device)
    pyramid, coords = _pyramid(coords, device), upload(coords, device)
    coords.pyramid = pyramid  # type: ignore[attr-defined]
    return coords


def sparse_tensor(features: Tensor, coords: Tensor) -> SparseTensor:
    """Place (N, C) features at distinct (N, 4) integer coordinates: scan index, x, y, z."""
    return SparseTensor(
        features, getattr(coords, 'pyramid', None) or _pyramid(coords, coords.device)
    )


def _pyramid(coords: Tensor, device: torch.device) -> Pyramid:
    if coords.ndim != 2 or coords.shape[1] != 4 or coords.is_floating_point():
        raise ValueError(
            f'Voxel coordinates must be (N, 4) integers, with the scan index first; got '
            f'{tuple(coords.shape)} of {coords.dtype}.'
        )
    if device.type == 'cuda' and len(coords) and (library := find_library()):
        return SpconvPyramid(coords, library, device)
    return BuiltinPyramid(coords, device)
