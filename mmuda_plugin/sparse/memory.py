"""Keep freed memory in the process, for the next layer to use."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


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
