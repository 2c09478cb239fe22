"""Keep freed memory in the process, for the next layer to use."""

import ctypes
import math
import platform
from functools import cache

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_CACHE_LINE = 64


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the system.

    Torch has no caching allocator on the CPU, and no two scans have the same number of voxels.
    Each feature matrix would get fresh pages, and faulting them in can cost more than the layer.
    """
    if platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)


def empty(*shape: int) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line.

    Torch asks glibc for aligned blocks, and those never fit the hole that a freed block of the same
    size has left. This one does, so a layer reuses memory that is still in the cache.
    """
    size = math.prod(shape)
    block = np.empty(size + _CACHE_LINE // 4, np.float32)
    start = -block.ctypes.data % _CACHE_LINE // 4
    return block[start : start + size].reshape(shape)
