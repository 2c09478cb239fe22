"""Sparse convolution on the CPU, in float32: threaded over tiles of output rows."""

import numpy as np
import torch
import torch.nn.functional as F
from numba import njit, prange
from torch import Tensor

from .maps import TILE_ROWS, KernelMap
from .memory import empty
from .simd import LANES, add_product, panel_width
from .threads import sync_threads

_IDENTITY = np.eye(LANES, dtype=np.float32)


def suits(*tensors: Tensor) -> bool:
    """Whether the Numba kernels can take these tensors."""
    return all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)


def array(tensor: Tensor) -> np.ndarray:
    """A tensor's values, copied only if they are not contiguous. Gradients must be switched off."""
    return tensor.contiguous().numpy()


def convolve(features: Tensor, weight: Tensor, pairs: KernelMap, mirrored: bool = False) -> Tensor:
    """Convolve (N, I) features with an (O, K, I) weight, giving (M, O).

    With ``mirrored``, the weight's offsets are taken in reverse.
    """
    channels, offsets, depth = weight.shape
    padded = channels + -channels % LANES
    width, threads = panel_width(padded), sync_threads()
    # Each panel of output channels is contiguous, so that it stays in the first-level cache.
    panels = empty(offsets, padded // width, depth, width)
    panels.fill(0)
    _pack(panels, weight.numpy()[:, :: -1 if mirrored else 1], _IDENTITY, threads)
    out = empty(len(pairs.rows), padded)
    arrays = pairs.inputs, pairs.outputs, pairs.bounds, pairs.rows
    _convolve(out, array(features), panels, *arrays, threads)
    return torch.from_numpy(out if padded == channels else out[:, :channels].copy())


def weight_gradient(features: Tensor, grad: Tensor, pairs: KernelMap) -> Tensor:
    """The (O, K, I) gradient of ``convolve``, from its (N, I) input and (M, O) output gradient."""
    depth = features.shape[1]
    padded = array(F.pad(features, (0, -depth % LANES)) if depth % LANES else features)
    offsets, tiles = pairs.bounds.shape[0], pairs.bounds.shape[1] - 1
    shares = max(1, min(sync_threads(), tiles))
    parts = empty(shares, offsets, grad.shape[1], padded.shape[1])
    parts.fill(0)
    arrays = pairs.inputs, pairs.outputs, pairs.bounds
    _weight_gradient(parts, padded, array(grad), *arrays, panel_width(padded.shape[1]))
    total = torch.from_numpy(parts).sum(0) if shares > 1 else torch.from_numpy(parts[0])
    return total[..., :depth].transpose(0, 1).contiguous()


@njit(cache=True, parallel=True)
def _pack(panels: np.ndarray, weight: np.ndarray, identity: np.ndarray, threads: int) -> None:
    """Multiply the weight's blocks by the identity, which transposes faster than a copy does."""
    offsets, _, depth, width = panels.shape
    across, along = weight.strides[0] // 4, weight.strides[2] // 4
    for thread in prange(threads):
        for k in range(thread, offsets, threads):
            for first in range(0, len(weight), LANES):
                c, a = panels[k, first // width, :, first % width :], weight[first:, k]
                size = min(LANES, len(a))
                rows, columns = (depth, along), (size, across)
                add_product(LANES, c, a, identity, (depth, width), rows, columns, (size, LANES))


@njit(cache=True)
def _clear(out: np.ndarray, rows: np.ndarray) -> None:
    """Zero the rows, a consecutive run at a time: most inputs are in spatial order already."""
    flat, width, first = out.ravel(), out.shape[1], 0
    for last in range(len(rows)):
        if last + 1 == len(rows) or rows[last + 1] != rows[last] + 1:
            run, first = flat[rows[first] * width : (rows[last] + 1) * width], last + 1
            for at in range(len(run)):
                run[at] = 0


# Each thread takes every n-th tile: neighbouring tiles cost about the same, distant ones do not.
@njit(cache=True, parallel=True)
def _convolve(
    out: np.ndarray,
    features: np.ndarray,
    panels: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    threads: int,
) -> None:
    offsets, count, depth, width = panels.shape
    for thread in prange(threads):
        for tile in range(thread, bounds.shape[1] - 1, threads):
            _clear(out, rows[tile * TILE_ROWS : (tile + 1) * TILE_ROWS])
            for k in range(offsets):
                start, stop = bounds[k, tile], bounds[k, tile + 1]
                sources, targets = (inputs[start:stop], depth), (outputs[start:stop], out.shape[1])
                for panel in range(count):
                    c, b = out[:, panel * width :], panels[k, panel]
                    add_product(width, c, features, b, targets, sources, (depth, 1), (depth, width))


@njit(cache=True, parallel=True)
def _weight_gradient(
    parts: np.ndarray,
    features: np.ndarray,
    grad: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    bounds: np.ndarray,
    width: int,
) -> None:
    shares, offsets, height, depth = parts.shape
    for share in prange(shares):
        for tile in range(share, bounds.shape[1] - 1, shares):
            for k in range(offsets):
                start, stop = bounds[k, tile], bounds[k, tile + 1]
                sources, targets = (inputs[start:stop], depth), (outputs[start:stop], height)
                for column in range(0, depth if start < stop else 0, width):
                    c, b = parts[share, k, :, column:], features[:, column:]
                    add_product(width, c, grad, b, (height, depth), (height, 1), targets, sources)
