"""3x3 convolution by Winograd's F(4x4, 3x3), with a quarter of the products (Lavin and Gray, 2016).

cuDNN has it, but torch's CPU library does not. Maps are cut into tiles of 4x4 pixels. In a basis of
36 values per tile, the convolution is one matrix product for each value.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

# Larger batches go in parts of this many tiles, to bound the memory of their transforms.
_TILES = 1024


def _transforms() -> list[Tensor]:
    """The (36, 36), (36, 9) and (36, 16) matrices for an input patch, a kernel and a tile."""

    def evaluation(terms: int) -> np.ndarray:
        # A polynomial's values at five points and at infinity. These points round off little.
        finite = np.vander([0, 1, -1, 0.5, -2], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    lines = np.linalg.inv(evaluation(6)).T.round(12), evaluation(3), evaluation(4)
    return [torch.from_numpy(np.kron(line, line)).float() for line in lines]


_PATCH, _KERNEL, _TILE = _transforms()


def _tiles(maps: Tensor, margin: int) -> Tensor:
    """(B, C, H, W) maps as (36, tiles, C): input patches with a margin of 1, or outputs with 0."""
    height, width = maps.shape[2:]
    side, pixels = 4 + 2 * margin, maps.permute(0, 2, 3, 1)
    padding = 0, 0, margin, margin + -width % 4, margin, margin + -height % 4
    pixels = F.pad(pixels, padding) if any(padding) else pixels
    tiles = pixels.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3)
    values = (_PATCH if margin else _TILE) @ tiles.reshape(side * side, -1)
    return values.view(36, -1, maps.shape[1])


def _put(values: Tensor, maps: Tensor) -> None:
    """Write (36, tiles, C) products to (B, C, H, W) maps."""
    count, channels, height, width = maps.shape
    tiles = (_TILE.T @ values.flatten(1)).view(4, 4, count, -(-height // 4), -1, channels)
    pixels = tiles.permute(2, 3, 0, 4, 1, 5).flatten(3, 4).flatten(1, 2)
    maps.copy_(pixels[:, :height, :width].permute(0, 3, 1, 2))


def _kernels(basis: Tensor, weight: Tensor) -> Tensor:
    """(O, C, 3, 3) weights as (36, O, C)."""
    return (basis @ weight.reshape(-1, 9).T).view(36, *weight.shape[:2])


def _parts(*maps: Tensor) -> zip:
    count = max(1, 16 * _TILES // maps[0][0, 0].numel())
    return zip(*(batch.split(count) for batch in maps), strict=True)


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(maps, weight)
        shape = len(maps), len(weight), *maps.shape[2:]
        result = torch.empty(shape, dtype=maps.dtype, memory_format=torch.channels_last)
        kernels = _kernels(_KERNEL, weight)
        for part, out in _parts(maps, result):
            _put(_tiles(part, 1) @ kernels.mT, out)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        # The input's gradient is a convolution by the mirrored kernel. Its inner product with the
        # input is linear in that kernel, so the same patches give the kernel's gradient too.
        maps, weight = ctx.saved_tensors
        result = torch.empty_like(maps, memory_format=torch.channels_last)
        mirrored = _KERNEL.flip(1)
        kernels, total = _kernels(mirrored, weight), None
        for part, own, out in _parts(maps, gradient, result):
            patches = _tiles(own, 1)
            _put(patches @ kernels, out)
            products = patches.mT @ _tiles(part, 0)
            total = products if total is None else total.add_(products)
        assert total is not None
        return result, (total.flatten(1).T @ mirrored).view(weight.shape)


def winograd_conv(maps: Tensor, weight: Tensor) -> Tensor:
    """``conv2d(maps, weight, padding=1)`` of float32 (B, C, H, W) and (O, C, 3, 3), on a CPU."""
    return _Winograd.apply(maps, weight)
