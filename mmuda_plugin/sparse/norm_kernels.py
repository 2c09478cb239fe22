"""The CPU kernels of the fused BatchNorm: two passes over the (N, C) rows each way.

A loop over one narrow row would not be vectorised. So the kernels see a matrix as a flat run of
chunks, each of several whole rows, and per-channel values are repeated to a chunk's length.
Sums are in float64, and the threads' parts are added in a fixed order.
"""

from typing import Any

import numpy as np
from numba import njit, prange

_CHUNK = 256


@njit(cache=True)
def prepare(
    rows: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    running_mean: np.ndarray,
    running_var: np.ndarray,
    training: bool,
    momentum: float,
    eps: float,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The factors that ``combine`` normalises with, and the (2, C) mean and 1 / deviation.

    In training, it uses the rows' own statistics and updates the running ones.
    """
    count, channels = rows.shape
    factors, parts = _blank(channels, threads)
    statistics = np.empty((2, channels))
    if training:
        _add_moments(parts, rows)
    for channel in range(channels):
        mean, variance = np.float64(running_mean[channel]), np.float64(running_var[channel])
        if training:
            total, squares = _totals(parts, channel, channels)
            mean = np.float64(total / count)
            variance = np.maximum(squares / count - mean * mean, 0.0)
            unbiased = variance * count / (count - 1)
            running_mean[channel] += momentum * (mean - running_mean[channel])
            running_var[channel] += momentum * (unbiased - running_var[channel])
        precision = (variance + eps) ** -0.5
        scale = np.float32(weight[channel] * precision)
        _fill(factors, channel, channels, (np.float64(scale), 1.0, bias[channel] - mean * scale))
        statistics[0, channel], statistics[1, channel] = mean, precision
    return factors, statistics


@njit(cache=True)
def prepare_backward(
    passed: np.ndarray,
    grad: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray | None,
    factors: np.ndarray,
    statistics: np.ndarray,
    training: bool,
    floor: float,
    threads: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill ``passed`` with the gradient where the output, given or made again, is above ``floor``.

    Returns:
        The factors that ``combine`` the rows' gradient from ``passed`` and ``rows``, and the (C,)
        gradients of the weight and the bias.
    """
    count, channels = rows.shape
    back, parts = _blank(channels, threads)
    _add_passed(parts, passed, grad, rows, out, factors, np.float32(floor))
    grad_weight, grad_bias = np.empty(channels, np.float32), np.empty(channels, np.float32)
    for channel in range(channels):
        mean, precision = statistics[0, channel], statistics[1, channel]
        total, products = _totals(parts, channel, channels)
        along = (products - mean * total) * precision
        grad_weight[channel], grad_bias[channel] = along, total
        scale, slope, shift = np.float64(factors[0, channel]), 0.0, 0.0
        if training:
            slope = -scale * precision * along / count
            shift = -scale * total / count - slope * mean
        _fill(back, channel, channels, (scale, slope, shift))
    return back, grad_weight, grad_bias


# In place is a version of its own, as a loop is not vectorised when two of its arrays overlap.
@njit(cache=True, parallel=True)
def combine(
    out: np.ndarray | None,
    first: np.ndarray,
    second: np.ndarray | None,
    factors: np.ndarray,
    floor: float,
    threads: int,
) -> None:
    """``max(a * first + b * second + c, floor)`` for factors a, b, c; in place without ``out``."""
    chunk, least = factors.shape[1], np.float32(floor)
    for thread in prange(threads):
        a, b, c = factors[0], factors[1], factors[2]
        for start in _starts(first.size, chunk, np.int64(thread), threads):
            x = _chunk(first, start, chunk)
            y = x if second is None else _chunk(second, start, chunk)
            result = x if out is None else _chunk(out, start, chunk)
            for i in range(len(x)):
                value = a[i] * x[i] + c[i]
                if second is not None:
                    value += b[i] * y[i]
                # This way round, a NaN stays one.
                result[i] = least if value < least else value


@njit(cache=True, parallel=True)
def _add_moments(parts: np.ndarray, rows: np.ndarray) -> None:
    shares, _, chunk = parts.shape
    for share in prange(shares):
        total, squares = parts[share, 0], parts[share, 1]
        for start in _starts(rows.size, chunk, np.int64(share), shares):
            x = _chunk(rows, start, chunk)
            for i in range(len(x)):
                value = np.float64(x[i])
                total[i] += value
                squares[i] += value * value


@njit(cache=True, parallel=True)
def _add_passed(
    parts: np.ndarray,
    passed: np.ndarray,
    grad: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray | None,
    factors: np.ndarray,
    floor: np.float32,
) -> None:
    shares, _, chunk = parts.shape
    for share in prange(shares):
        total, products, a, c = parts[share, 0], parts[share, 1], factors[0], factors[2]
        for start in _starts(rows.size, chunk, np.int64(share), shares):
            x, g = _chunk(rows, start, chunk), _chunk(grad, start, chunk)
            y = x if out is None else _chunk(out, start, chunk)
            kept = _chunk(passed, start, chunk)
            for i in range(len(x)):
                value, output = g[i], a[i] * x[i] + c[i] if out is None else y[i]
                kept[i] = value = np.float32(0) if output <= floor else value
                total[i] += value
                products[i] += np.float64(value) * x[i]


@njit(cache=True)
def _blank(channels: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for three factors, and for two sums per thread."""
    chunk = channels
    while chunk < _CHUNK:
        chunk *= 2
    return np.empty((3, chunk), np.float32), np.zeros((threads, 2, chunk))


@njit(cache=True)
def _fill(factors: np.ndarray, channel: int, channels: int, values: tuple) -> None:
    for at in range(channel, factors.shape[1], channels):
        factors[0, at], factors[1, at], factors[2, at] = values


@njit(cache=True)
def _totals(parts: np.ndarray, channel: int, channels: int) -> tuple[float, float]:
    first = second = 0.0
    for share in range(len(parts)):
        for at in range(channel, parts.shape[2], channels):
            first, second = first + parts[share, 0, at], second + parts[share, 1, at]
    return first, second


@njit(cache=True)
def _starts(size: int, chunk: int, share: Any, shares: int) -> range:
    """Where the chunks of one thread's stretch start."""
    chunks = -(-size // chunk)
    return range(chunks * share // shares * chunk, chunks * (share + 1) // shares * chunk, chunk)


@njit(cache=True)
def _chunk(matrix: np.ndarray, start: int, length: int) -> np.ndarray:
    return matrix.ravel()[start : start + length]
