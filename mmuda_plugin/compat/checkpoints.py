"""mmengine cannot open its own checkpoints on torch 2.6+, and runs a file's code on resume."""

import os
import pickle
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner.checkpoint import CheckpointLoader

from ..errors import InputError


def _statistic(owner: object, name: str) -> Any:
    """Stands in for ``getattr``, which checkpoints use for four methods and could use for any."""
    if owner is not HistoryBuffer or name not in ('min', 'max', 'mean', 'current'):
        raise pickle.UnpicklingError(f'getattr({owner!r}, {name!r}) is not plain data')
    return getattr(HistoryBuffer, name)


def _plain_data() -> list[Any]:
    """What mmengine's checkpoints hold beside tensors, by the names of NumPy 1 and NumPy 2."""
    builders = np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]
    return [
        HistoryBuffer,
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in '?bBhHiIlLqQefdU'},
        *[(_statistic, f'{module}.getattr') for module in ('builtins', '__builtin__')],
        *[
            (builder, f'numpy.{core}.multiarray.{builder.__name__}')  # type: ignore[union-attr]
            for builder in builders
            for core in ('core', '_core')
        ],
    ]


def load_checkpoint(filename: str, map_location: Any = None) -> dict:
    """Read a local checkpoint as data alone."""
    filename = os.path.expanduser(filename)
    if not os.path.isfile(filename):
        raise InputError(f'There is no checkpoint at {filename}. Check the path.')
    try:
        with torch.serialization.safe_globals(_plain_data()):
            checkpoint = torch.load(filename, map_location, weights_only=True)
    except Exception as error:  # A file that is no pickle can raise nearly anything.
        raise InputError(
            f'{filename} is cut short, is not a checkpoint, or holds objects that could run code. '
            'Copy it again, or have its author save the state_dict alone.'
        ) from error
    # Runner.resume would execute this text as Python.
    checkpoint.get('meta', {}).pop('config', None)
    return checkpoint


def patch() -> None:
    """Replace mmengine's reader of local files, on the torch releases that refuse its files."""
    if torch.__version__ >= '2.6':
        CheckpointLoader.register_scheme('', load_checkpoint, force=True)
