"""Run Numba's parallel kernels on as many threads as torch is set to use."""

import numba
import torch


def sync_threads() -> int:
    """Give Numba torch's thread count, and return it."""
    wanted = torch.get_num_threads()
    threads = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    numba.set_num_threads(threads)
    # The two can share one OpenMP runtime, whose thread count Numba resets as it starts.
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)
    return threads
