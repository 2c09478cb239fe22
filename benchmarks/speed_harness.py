"""What a row of the speed table is, and how it is measured.

Each side runs in a process of its own, so that neither inherits the other's allocator settings,
caches or peak memory. They take turns, so that a change in the machine's speed hits both.
"""

import multiprocessing
import os
import random
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

GPU_WARM_UP = 2


@dataclass(frozen=True)
class Case:
    """What a side is asked to build.

    Attributes:
        size: One of the row's sizes. Only the row knows what it means.
        amp: Whether mixed precision was asked for. The row decides which sides it applies to.
        checking: Whether the results will be compared, in float32 on one thread, and not timed.
    """

    size: str
    device: torch.device
    amp: bool = False
    checking: bool = False


@dataclass(frozen=True)
class Work:
    """One side of a row, ready to run again and again.

    Attributes:
        run: Does the work once. Returns the tensors or arrays that both sides must agree on.
        flops: Counts the floating-point operations that one run needs. Only ours is asked.
    """

    run: Callable[[], Sequence[Any]]
    flops: Callable[[], float] | None = None


@dataclass(frozen=True)
class Row:
    """A piece of work, done our way and the plain way. Both are built from the same seed.

    Attributes:
        name: Chooses the row on the command line.
        sizes: Those of the full table.
        small: The size at which results are compared, and the only one of ``--quick``.
        tolerance: The largest relative error of a result. ``None`` if the sides differ on purpose.
    """

    name: str
    title: str
    ours: Callable[[Case], Work]
    baseline: Callable[[Case], Work]
    sizes: Sequence[str]
    small: str
    tolerance: float | None = 1e-3


@dataclass(frozen=True)
class Timing:
    """Pairs are ours and then the baseline's: median seconds, and peak bytes if they are known."""

    seconds: tuple[float, ...]
    memory: tuple[int | None, ...]
    flops: float | None
    runs: int


def disagreement(module: str, row: Row, device: torch.device) -> float:
    """The largest relative error, in norm, between the sides' results of their first run."""
    # spconv's CPU build gives wrong rows on several threads.
    with _sides(module, row, Case(row.small, device, checking=True), threads=1) as sides:
        ours, plain = (side(_Side.results) for side in sides)
    if [a.shape for a in ours] != [b.shape for b in plain]:
        return float('inf')
    pairs = zip(ours, plain, strict=True)
    return float(np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) or 1) for a, b in pairs]))


def measure(module: str, row: Row, case: Case, repeats: int, budget: float) -> Timing:
    """Time a warm-up and then ``repeats`` turns, or as many as start within ``budget`` seconds.

    A warm-up that alone takes the whole budget is long enough to stand as the only turn.
    """
    with _sides(module, row, case, torch.get_num_threads()) as sides:
        # On a GPU, the first turns compile and tune kernels.
        for side in sides * (GPU_WARM_UP if case.device.type == 'cuda' else 0):
            side(_Side.seconds)
        turns: list[list[float]] = []
        while len(turns) <= repeats and (not turns or sum(map(sum, turns)) < budget):
            turns.append([side(_Side.seconds) for side in sides])
        turns = turns[1:] or turns
        seconds = tuple(statistics.median(times) for times in zip(*turns, strict=True))
        memory = tuple(side(_Side.peak_memory) for side in sides)
        return Timing(seconds, memory, sides[0](_Side.flops), len(turns))


def matrix_rate(device: torch.device, amp: bool) -> float:
    """The best FLOP/s of large matrix products, by torch's library or, on a CPU, by NumPy's."""
    size = 8192 if device.type == 'cuda' else 2048
    square = torch.rand(size, size, device=device, dtype=torch.half if amp else torch.float)
    squares = [square, square.numpy()] if square.is_cpu else [square]
    times = [_seconds(lambda a=a: a @ a, device) for a in squares for _ in range(4)]
    return 2 * size**3 / min(times)


def _seconds(run: Callable[[], Any], device: torch.device) -> float:
    wait = torch.cuda.synchronize if device.type == 'cuda' else lambda: None
    wait()
    start = time.perf_counter()
    run()
    wait()
    return time.perf_counter() - start


class _Side:
    """The one side that lives in a worker process."""

    def __init__(self, module: str, name: str, side: str, case: Case, threads: int) -> None:
        # The table is on standard output, where mmengine logs too.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        (row,) = (row for row in import_module(module).ROWS if row.name == name)
        torch.set_num_threads(threads)
        if case.checking:
            torch.backends.cudnn.allow_tf32 = False
        for seed in random.seed, np.random.seed, torch.manual_seed:
            seed(0)
        self.device, self.before = case.device, _status('RssAnon')
        self.work = getattr(row, side)(case)

    def results(self) -> list[np.ndarray]:
        return [torch.as_tensor(part).detach().cpu().double().numpy() for part in self.work.run()]

    def seconds(self) -> float:
        return _seconds(self.work.run, self.device)

    def flops(self) -> float | None:
        return self.work.flops and self.work.flops()

    def peak_memory(self) -> int | None:
        """With weights and inputs. On a CPU it is resident memory, less code and imports."""
        if self.device.type == 'cuda':
            return torch.cuda.max_memory_allocated()
        return _status('VmHWM') - _status('RssFile') - self.before or None


def _status(field: str) -> int:
    """One of the process's memory figures in bytes, or 0 off Linux."""
    path = Path('/proc/self/status')
    found = path.exists() and re.search(rf'{field}:\s*(\d+) kB', path.read_text())
    return 1024 * int(found[1]) if found else 0


_side: _Side


def _build(*arguments: Any) -> None:
    global _side
    _side = _Side(*arguments)


def _ask(method: Callable[[_Side], Any]) -> Any:
    return method(_side)


@contextmanager
def _sides(module: str, row: Row, case: Case, threads: int) -> Iterator[list[Callable]]:
    """Two functions that call a method of ``_Side``, in our process and in the baseline's."""
    # Workers fork from a server that has done the slow imports, and has started no threads.
    context = multiprocessing.get_context('forkserver')
    context.set_forkserver_preload(['mmuda_plugin.lidar', 'mmuda_plugin.image'])
    with ProcessPoolExecutor(1, context) as ours, ProcessPoolExecutor(1, context) as plain:
        for pool, side in (ours, 'ours'), (plain, 'baseline'):
            pool.submit(_build, module, row.name, side, case, threads).result()
        yield [lambda method, p=pool: p.submit(_ask, method).result() for pool in (ours, plain)]
