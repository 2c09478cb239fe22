"""mmengine runs the code in a checkpoint, or on torch 2.6+ cannot open its own checkpoints.

``weights_only`` is no way out: before torch 2.6 it is unsafe, and takes no list of further types.
"""

import io
import os
import pickle
import zipfile
from collections import Counter, OrderedDict, defaultdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO
from urllib.parse import urlparse

import numpy as np
import torch
from mmengine import fileio
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer
from mmengine.optim.scheduler import OneCycleParamScheduler
from mmengine.runner import checkpoint as stock

from ..errors import InputError

_METHODS = {
    HistoryBuffer: ('min', 'max', 'mean', 'current'),
    OneCycleParamScheduler: ('_annealing_cos', '_annealing_linear'),
}


def _method(owner: Any, name: str) -> Any:
    """Stands in for ``getattr``, which checkpoints use for a few methods and could use for any."""
    if name not in _METHODS.get(owner, ()):
        raise pickle.UnpicklingError(f'getattr({owner!r}, {name!r}) is not plain data')
    return getattr(owner, name)


def _dtype(*arguments: Any) -> np.dtype:
    """Stands in for ``np.dtype``. An array of objects could be given any address to follow."""
    if (dtype := np.dtype(*arguments)).kind not in 'biufcSU':
        raise pickle.UnpicklingError(f'an array of {dtype} is not plain data')
    return dtype


_BUILTINS = {kind.__name__: kind for kind in (set, frozenset, range, slice, complex, dict, list)}
_ARRAYS = {'_reconstruct': lambda *_: np.empty(0), 'scalar': np.float64(0).__reduce__()[0]}
_PLAIN_DATA: dict[str, dict[str, Any]] = {
    **dict.fromkeys(['builtins', '__builtin__'], _BUILTINS | {'getattr': _method}),
    '_codecs': {'encode': lambda text, _: text.encode('latin1')},
    'collections': {'OrderedDict': OrderedDict, 'Counter': Counter, 'defaultdict': defaultdict},
    'numpy': {'ndarray': None, 'dtype': _dtype},
    **dict.fromkeys(['numpy.core.multiarray', 'numpy._core.multiarray'], _ARRAYS),
    'torch': {
        'Size': torch.Size,
        'device': torch.device,
        **{name: kind for name, kind in vars(torch).items() if isinstance(kind, torch.dtype)},
    },
    'torch._utils': {
        name: getattr(torch._utils, name)
        for name in ('_rebuild_tensor', '_rebuild_tensor_v2', '_rebuild_parameter')
    },
    'mmengine.config.config': {'ConfigDict': ConfigDict},
    **{owner.__module__: {owner.__name__: owner} for owner in _METHODS},
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _PLAIN_DATA.get(module, ()):
            raise pickle.UnpicklingError(f'{module}.{name} is not plain data')
        return _PLAIN_DATA[module][name]


_DATA_PICKLE = SimpleNamespace(
    __name__=__name__,
    Unpickler=_DataUnpickler,
    load=lambda file, **options: _DataUnpickler(file, **options).load(),
)


def _check_container(file: BinaryIO) -> None:
    """torch hands TorchScript archives to its compiler, and unpacks tar files onto the disk."""
    start = file.read(512)
    if start.startswith(b'PK'):
        if any(name.lower().endswith('constants.pkl') for name in zipfile.ZipFile(file).namelist()):
            raise pickle.UnpicklingError('a TorchScript program is not plain data')
    elif _DATA_PICKLE.load(io.BytesIO(start)) != torch.serialization.MAGIC_NUMBER:
        raise pickle.UnpicklingError('it does not start as a checkpoint does')
    file.seek(0)


def _read(file: BinaryIO, name: str, map_location: Any) -> dict:
    try:
        _check_container(file)
        checkpoint = torch.load(file, map_location or 'cpu', _DATA_PICKLE, weights_only=False)
        # Runner.resume would execute this text as Python.
        checkpoint.get('meta', {}).pop('config', None)
    except (MemoryError, torch.cuda.OutOfMemoryError):
        raise
    except Exception as error:  # A file that is no pickle can raise nearly anything.
        raise InputError(
            f'{name} is cut short, is not a checkpoint, or holds objects that could run code '
            f'({str(error).partition(". ")[0]!r:.100}). Copy it again, or have its author save the '
            'state_dict alone.'
        ) from error
    return checkpoint


def load_checkpoint(filename: str, map_location: Any = None) -> dict:
    """Read a local checkpoint as data alone."""
    filename = os.path.expanduser(filename)
    if not os.path.isfile(filename):
        raise InputError(f'There is no checkpoint at {filename}. Check the path.')
    with open(filename, 'rb') as file:
        return _read(file, filename, map_location)


def _load_url(
    url: str, model_dir: str | None = None, map_location: Any = None, progress: bool = True
) -> dict:
    folder = Path(model_dir or Path(torch.hub.get_dir(), 'checkpoints'))
    path = folder / Path(urlparse(url).path).name
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path), progress=progress)
    return load_checkpoint(str(path), map_location)


def _load_object(filename: str, map_location: Any = None) -> dict:
    return _read(io.BytesIO(fileio.get(filename)), filename, map_location)


def patch() -> None:
    """Replace mmengine's readers. Its model zoos, such as ``open-mmlab://``, go through these."""
    stock.load_url = _load_url
    register = stock.CheckpointLoader.register_scheme
    # pavi is a private service, whose reader cannot be made safe from here.
    register(['', 'pavi://'], load_checkpoint, force=True)
    register([r'(\S+\:)?s3://', r'(\S+\:)?petrel://'], _load_object, force=True)
