"""Randomness as a function of the seed and the position, so that there is no state to save."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def _seed_host(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, which the hosts' transforms draw from, and restore them after."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        _seed_host(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def seed_step(seed: int, position: int) -> None:
    """Seed dropout, mixing and whatever else a model draws for the batch at ``position``."""
    drawn = int(np.random.SeedSequence(seed, spawn_key=[position]).generate_state(1)[0])
    _seed_host(drawn)
    if torch.cuda.is_available():
        torch.cuda.manual_seed(drawn)
