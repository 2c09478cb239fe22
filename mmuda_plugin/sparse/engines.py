"""Choose the engine for a device, and put features on it."""

import os
import shutil
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from .builtin import BuiltinPyramid
from .spconv_binding import SpconvPyramid, find_library
from .tensor import Pyramid, SparseTensor
from .transfer import upload

_NAMES = {'triton': 'built-in (Triton)', 'torch': 'built-in (plain torch)'}


def engine_name(device: torch.device) -> str:
    """Name the engine that runs on ``device``, for the log."""
    if device.type != 'cuda':
        return 'built-in (Numba)' if device.type == 'cpu' else _NAMES['torch']
    if wanted := os.environ.get('MMUDA_SPARSE_ENGINE'):
        if wanted.lower() not in _NAMES:
            raise ValueError(
                f'MMUDA_SPARSE_ENGINE is {wanted!r}. Set triton or torch, or unset it.'
            )
        return _NAMES[wanted.lower()]
    if library := find_library():
        return library.__name__.partition('.')[0]
    return _NAMES['triton' if _suits_triton(device) else 'torch']


@cache
def _suits_triton(device: torch.device) -> bool:
    """Our kernels need Triton 3 and an Ampere card or later. Triton builds its launchers in C."""
    return bool(
        torch.__version__ >= '2.4'
        and torch.version.cuda
        and find_spec('triton')
        and any(map(shutil.which, (os.environ.get('CC', 'gcc'), 'clang')))
        and torch.cuda.get_device_capability(device) >= (8, 0)
    )


def keep_maps(coords: Tensor, device: torch.device | str | None = None) -> Tensor:
    """Coordinates on ``device`` whose maps all networks share. Never change them after.

    Give them while they are still on the host, where some engines examine them.
    """
    uploaded = upload(coords, device or coords.device)
    uploaded.pyramid = _pyramid(coords, uploaded)  # type: ignore[attr-defined]
    return uploaded


def sparse_tensor(features: Tensor, coords: Tensor) -> SparseTensor:
    """Place (N, C) features at distinct (N, 4) integer coordinates: scan index, x, y, z."""
    return SparseTensor(features, getattr(coords, 'pyramid', None) or _pyramid(coords, coords))


def _pyramid(coords: Tensor, uploaded: Tensor) -> Pyramid:
    if coords.ndim != 2 or coords.shape[1] != 4 or coords.is_floating_point():
        raise ValueError(
            f'Voxel coordinates must be (N, 4) integers, with the scan index first; got '
            f'{tuple(coords.shape)} of {coords.dtype}.'
        )
    if uploaded.is_cuda and len(coords):
        if (name := engine_name(uploaded.device)) == _NAMES['triton']:
            from .gpu_pyramid import TritonPyramid

            return TritonPyramid(uploaded)
        if name != _NAMES['torch'] and (library := find_library()):
            return SpconvPyramid(coords, library, uploaded.device)
    return BuiltinPyramid(coords, uploaded.device)
