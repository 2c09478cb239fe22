"""Check every sample of a data set before the first step, and remember those that passed."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from mmengine.dist import get_dist_info, is_main_process
from mmengine.logging import print_log
from platformdirs import user_cache_path
from tqdm import tqdm

from ..errors import InputError

_MAX_THREADS = 16
_MAX_FAULTS = 10
_ROUNDS, _MIN_ROUND = 50, 64

Item = TypeVar('Item')
Result = TypeVar('Result')


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most ``count`` of them, evenly spaced."""
    places = np.linspace(0, len(items) - 1, min(len(items), count))
    return [items[place] for place in places.round().astype(int)]


def ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int = 2
) -> Iterator[Result]:
    """``map``, in threads. ``Executor.map`` would take all items at once, and hold all results.

    Few calls run ahead of the caller, so memory stays flat and an error ends the work at once.
    """
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) == 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], title: str | None = None
) -> Iterator[Result]:
    """:func:`ahead` on all cores, with a progress bar if it has a title."""
    results = ahead(function, items, min(os.cpu_count() or 1, _MAX_THREADS))
    shown = title is not None and is_main_process()
    yield from tqdm(results, desc=title, total=len(items), delay=2, disable=not shown)


def check_samples(
    root: str,
    samples: Sequence[Iterable[str]],
    check: Callable[[int], object],
    *,
    settings: Sequence[object],
) -> None:
    """Call ``check(index)`` in threads, and raise one ``InputError`` for the faults that it finds.

    A sample that passed is skipped until one of its files changes, so a start after a repair or
    an interruption goes on where the last one stopped.

    Args:
        samples: The paths of each sample's files.
        settings: All else that the verdict depends on, with a version to raise when it changes.
    """
    record = _Record(_digest([os.path.realpath(root), *settings]))
    stamps = [_digest([_stamp(path) for path in paths]) for paths in samples]
    passed = record.read()
    if not (left := [index for index, stamp in enumerate(stamps) if stamp not in passed]):
        return

    def fault_of(index: int) -> InputError | None:
        try:
            check(index)
        except InputError as error:
            return error
        return None

    # Ranks start at different places, and skip what the others have recorded by the time they get
    # there. None waits for another, so a slow disk cannot run into a collective's timeout.
    rank, ranks = get_dist_info()
    order = np.roll(left, -(rank * len(left) // ranks)).tolist()
    step = max(len(order) // _ROUNDS, _MIN_ROUND)
    faults: dict[int, InputError] = {}
    bar = tqdm(desc=f'Checking the files in {root}', total=len(order), delay=2, disable=rank > 0)
    with bar:
        for start in range(0, len(order), step):
            batch, passed = order[start : start + step], record.read()
            todo = [index for index in batch if stamps[index] not in passed]
            found = zip(todo, map_in_threads(fault_of, todo), strict=True)
            faults |= {index: fault for index, fault in found if fault is not None}
            record.add(stamps[index] for index in todo if index not in faults)
            bar.update(len(batch))
            if len(faults) > _MAX_FAULTS:
                break
    if faults:
        raise _summary([faults[index] for index in sorted(faults)])


def _summary(faults: list[InputError]) -> InputError:
    first, *others = faults
    if len(faults) > _MAX_FAULTS:
        return InputError(f'{first} At least {len(others)} more samples are faulty.')
    return InputError('\n'.join(map(str, faults))) if others else first


def _stamp(path: str) -> tuple:
    try:
        stat = os.stat(path)
    except OSError:
        return (path,)
    return path, stat.st_size, stat.st_mtime_ns


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=10).hexdigest()


class _Record:
    """The stamps of the samples that passed. It only grows, so processes can write it at once."""

    def __init__(self, key: str) -> None:
        self.path: Path = user_cache_path('mmuda_plugin') / f'checked-{key}.txt'
        self._writable = True

    def read(self) -> set[str]:
        with suppress(OSError):
            return set(self.path.read_text('latin-1').split())
        return set()

    def add(self, stamps: Iterable[str]) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open('a') as file:
                # The line break comes first, to end a line that a killed process left unfinished.
                file.write(''.join(f'\n{stamp}' for stamp in stamps))
        except OSError as error:
            if self._writable:
                print_log(f'Cannot record which files were checked: {error}', 'current')
            self._writable = False
