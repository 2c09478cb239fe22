"""Dilated depthwise 3x3 convolution on a CPU, where torch has only slow, general kernels for it.

The kernels take (B, H, W, C) maps. No sum is shared by threads, so their number changes nothing.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...sparse.threads import sync_threads


@njit(inline='always')
def _add_products(total: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for channel in range(len(total)):
        total[channel] += first[channel] * second[channel]


@njit(cache=True, parallel=True, fastmath={'contract'})
def _apply(maps: np.ndarray, taps: np.ndarray, dilation: int, out: np.ndarray) -> None:
    """Write the convolution by (9, C) taps."""
    count, height, width, _ = maps.shape
    for row in prange(count * height):
        image, y = row // height, row % height
        for x in range(width):
            total = out[image, y, x]
            total[:] = 0
            for tap in range(9):
                v, u = y + (tap // 3 - 1) * dilation, x + (tap % 3 - 1) * dilation
                if 0 <= v < height and 0 <= u < width:
                    _add_products(total, taps[tap], maps[image, v, u])


@njit(cache=True, parallel=True, fastmath={'contract'})
def _correlate(maps: np.ndarray, gradient: np.ndarray, dilation: int, sums: np.ndarray) -> None:
    """Add each row's share of the taps' gradient to (B H, 9, C) ``sums``."""
    count, height, width, _ = maps.shape
    for row in prange(count * height):
        image, y = row // height, row % height
        for x in range(width):
            for tap in range(9):
                v, u = y + (tap // 3 - 1) * dilation, x + (tap % 3 - 1) * dilation
                if 0 <= v < height and 0 <= u < width:
                    _add_products(sums[row, tap], gradient[image, y, x], maps[image, v, u])


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().movedim(1, -1).contiguous().numpy()


def _convolve(maps: Tensor, weight: Tensor, dilation: int) -> Tensor:
    out = torch.empty_like(maps, memory_format=torch.channels_last)
    sync_threads()
    _apply(_array(maps), _array(weight.flatten(1).T), dilation, _array(out))
    return out


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, dilation: int) -> Tensor:
        ctx.save_for_backward(maps, weight)
        ctx.dilation = dilation
        return _convolve(maps, weight, dilation)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        maps, weight = ctx.saved_tensors
        back = _convolve(gradient, weight.flip(2, 3), ctx.dilation)
        sums = maps.new_zeros(len(maps) * maps.shape[2], 9, len(weight))
        _correlate(_array(maps), _array(gradient), ctx.dilation, sums.numpy())
        return back, sums.sum(0).T.contiguous().view(weight.shape), None


def depthwise_conv(maps: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """Convolve float32 (B, C, H, W) maps by (C, 1, 3, 3) weights, keeping their size."""
    return _Depthwise.apply(maps, weight, dilation)
