"""Turn files, folders and arrays into a list of inputs, each with a name of its own."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..errors import InputError

"""The file that marks a folder of predictions."""


class Input(NamedTuple):
    """A file or an array. Its results are called ``name``, which may have folders in it."""

    name: str
    source: Path | np.ndarray

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else f'The array {self.name}'

    def stamp(self) -> dict[str, Any]:
        """What tells it from another input of the same name."""
        if isinstance(self.source, np.ndarray):
            digest = hashlib.sha256(self.source.tobytes()).hexdigest()
            return {'shape': list(self.source.shape), 'sha256': digest}
        stamp: dict[str, Any] = {'path': os.path.realpath(self.source)}
        # A broken link is reported when it is read, with the other damaged files.
        if os.path.exists(self.source):
            status = self.source.stat()
            stamp |= {'bytes': status.st_size, 'modified_ns': status.st_mtime_ns}
        return stamp


def gather(inputs: Any, find: Callable[[Path], list[Path]], numbers: Iterator[int]) -> list[Input]:
    """Name each file by its path from the folder that holds all inputs, and arrays by ``numbers``.

    ``find`` lists a folder, and raises an error if it has nothing to list.
    """
    sources: list[Path | np.ndarray] = []
    folders = []
    for given in inputs if isinstance(inputs, list | tuple) else [inputs]:
        if isinstance(given, torch.Tensor | np.ndarray):
            sources.append(given.numpy(force=True) if isinstance(given, torch.Tensor) else given)
            continue
        if not isinstance(given, str | os.PathLike):
            raise InputError(
                f'An input is of the type {type(given).__name__}. Give a file, a folder, an array, '
                'or a list of these.'
            )
        # Not resolved, so that results are named after a link and not after its target.
        path = Path(os.path.abspath(os.path.expanduser(given)))
        if not (given and os.path.exists(path)):
            raise InputError(f'There is no file or folder {os.fspath(given)!r}. Check the path.')
        sources += find(path) if path.is_dir() else [path]
        folders.append(path if path.is_dir() else path.parent)
    files = {source for source in sources if isinstance(source, Path)}
    names = _names(files, os.path.commonpath(folders)) if files else {}
    named = [Input(names[s] if isinstance(s, Path) else f'{next(numbers):08d}', s) for s in sources]
    first: dict[str, Input] = {}
    for item in named:
        other = first.setdefault(item.name, item)
        if other is not item and str(other) != str(item):
            raise InputError(f'{other} and {item} would give results of one name. Rename one.')
    return named


def _names(files: set[Path], root: str) -> dict[Path, str]:
    """Files that differ only in their suffix keep it."""
    whole = {file: file.relative_to(root).as_posix() for file in files}
    stems = {file: os.path.splitext(name)[0] for file, name in whole.items()}
    counts = Counter(stems.values())
    return {file: stem if counts[stem] == 1 else whole[file] for file, stem in stems.items()}
