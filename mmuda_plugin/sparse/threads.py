"""Run Numba's parallel kernels on as many threads as torch is set to use."""

import threading

import numba
import torch

# Numba's setting is per thread, and takes longer to make than a small layer takes to run.
_last = threading.local()


def sync_threads() -> int:
    """Give Numba torch's thread count, and return it."""
    wanted = torch.get_num_threads()
    threads = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if getattr(_last, 'wanted', None) != wanted:
        numba.set_num_threads(threads)
        # The two can share one OpenMP runtime, whose thread count Numba resets as it starts.
        if torch.get_num_threads() != wanted:
            torch.set_num_threads(wanted)
        _last.wanted = wanted
    return threads
