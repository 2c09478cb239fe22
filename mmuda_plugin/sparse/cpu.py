"""Sparse convolution on the CPU, in float32: threaded over tiles of output rows."""

import numpy as np
import torch.nn.functional as F
from numba import njit, prange
from torch import Tensor

from .maps import TILE_ROWS, KernelMap
from .simd import LANES, add_product
from .threads import sync_threads


def convolve(features: Tensor, weight: Tensor, pairs: KernelMap) -> Tensor:
    """Convolve (N, I) features with a (K, I, O) weight, giving (M, O)."""
    padded = _padded(weight)
    out = features.new_empty(len(pairs.rows), padded.shape[2])
    arrays = pairs.inputs, pairs.outputs, pairs.bounds, pairs.rows
    _convolve(out.numpy(), features.contiguous().numpy(), padded, *arrays, sync_threads())
    return out if out.shape[1] == weight.shape[2] else out[:, : weight.shape[2]].contiguous()


def weight_gradient(features: Tensor, grad: Tensor, pairs: KernelMap) -> Tensor:
    """The (K, I, O) gradient of ``convolve``, from its (N, I) input and (M, O) output gradient."""
    padded = _padded(grad)
    offsets, tiles = pairs.bounds.shape[0], pairs.bounds.shape[1] - 1
    shares = max(1, min(sync_threads(), tiles))
    parts = features.new_zeros(shares, offsets, features.shape[1], padded.shape[1])
    arrays = pairs.inputs, pairs.outputs, pairs.bounds
    _weight_gradient(parts.numpy(), features.contiguous().numpy(), padded, *arrays)
    return (parts.sum(0) if shares > 1 else parts[0])[..., : grad.shape[1]]


def _padded(tensor: Tensor) -> np.ndarray:
    spare = -tensor.shape[-1] % LANES
    return (F.pad(tensor, (0, spare)) if spare else tensor).contiguous().numpy()


# Each thread takes every n-th tile: neighbouring tiles cost about the same, distant ones do not.
@njit(cache=True, parallel=True)
def _convolve(
    out: np.ndarray,
    features: np.ndarray,
    weight: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    threads: int,
) -> None:
    channels = _count_to(features.shape[1])
    for thread in prange(threads):
        for tile in range(thread, bounds.shape[1] - 1, threads):
            for row in rows[tile * TILE_ROWS : (tile + 1) * TILE_ROWS]:
                for channel in range(out.shape[1]):
                    out[row, channel] = 0
            for k in range(len(weight)):
                start, stop = bounds[k, tile], bounds[k, tile + 1]
                sources, targets = inputs[start:stop], outputs[start:stop]
                add_product(out, targets, features, sources, channels, False, weight[k], channels)


@njit(cache=True, parallel=True)
def _weight_gradient(
    parts: np.ndarray,
    features: np.ndarray,
    grad: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    bounds: np.ndarray,
) -> None:
    channels = _count_to(features.shape[1])
    for share in prange(len(parts)):
        for tile in range(share, bounds.shape[1] - 1, len(parts)):
            for k in range(len(bounds)):
                start, stop = bounds[k, tile], bounds[k, tile + 1]
                if start < stop:
                    sources, targets = inputs[start:stop], outputs[start:stop]
                    part = parts[share, k]
                    add_product(part, channels, features, channels, sources, True, grad, targets)


# Kept out of the parallel kernels, where Numba would start the threads once more for it.
@njit(cache=True)
def _count_to(stop: int) -> np.ndarray:
    numbers = np.empty(stop, np.int32)
    for number in range(stop):
        numbers[number] = number
    return numbers
