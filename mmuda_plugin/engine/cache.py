"""Statistics of a data set, kept in the user's cache folder."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from mmengine.logging import print_log
from platformdirs import user_cache_path

from ..files import write_atomically


def cached_array(
    name: str,
    measure: Callable[[], np.ndarray],
    *,
    version: int,
    settings: Sequence[object],
    files: Iterable[str | Path],
    shape: tuple[int, ...],
) -> np.ndarray:
    """The result of ``measure()``, cached under ``settings`` and the files' paths, sizes and dates.

    Raise ``version`` when the measurement changes. A damaged entry is measured again.
    """
    stats = [(str(path), path.stat()) for path in (Path(file).resolve() for file in files)]
    key = json.dumps([*settings, [(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats]])
    digest = hashlib.sha256(key.encode()).hexdigest()[:24]
    cache = user_cache_path('mmuda_plugin') / f'{name}-v{version}-{digest}.json'
    try:
        return np.array(json.loads(cache.read_text())).reshape(shape)
    except (OSError, ValueError):
        pass
    array = measure()
    try:
        write_atomically(cache, json.dumps(array.tolist()).encode())
    except OSError as error:
        print_log(f'Cannot cache the {name}: {error}', 'current')
    return array
