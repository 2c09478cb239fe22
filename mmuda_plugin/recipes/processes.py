"""A stage's processes, one for each rank."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import torch

from .job import Job


class Attempt(Protocol):
    """A job that has been started."""

    cpu_seconds: float

    def poll(self) -> int | None:
        """The exit status, once it has ended."""

    def send(self, number: int) -> None:
        """Pass on a signal."""


class InProcess:
    """An attempt that does all its ``work`` at once, in this process."""

    def __init__(self, work: Callable[[], object]) -> None:
        before = time.process_time()
        work()
        self.cpu_seconds = time.process_time() - before

    def poll(self) -> int:
        return 0

    def send(self, number: int) -> None:
        """It has ended already."""


class Processes:
    """Starts a job on ``threads`` threads in all. ``slot`` numbers the jobs that run at once."""

    def __init__(self, job: Job, slot: int, threads: int) -> None:
        ranks = job.stage.ranks
        count = str(max(threads // ranks, 1))
        shared = os.environ | dict.fromkeys(['OMP_NUM_THREADS', 'MKL_NUM_THREADS'], count)
        shared |= {'PYTHONUNBUFFERED': '1', **_gpus(slot * ranks)}
        if ranks > 1:
            port = str(free_port())
            shared |= dict(MASTER_ADDR='127.0.0.1', MASTER_PORT=port, WORLD_SIZE=str(ranks))
        # `python -m` would prefer a package in the current folder to the one that runs here.
        code = (
            f'import sys; sys.path[:] = {[*map(str, sys.path)]!r}; '
            'from mmuda_plugin.recipes.worker import work; work(*sys.argv[1:])'
        )
        arguments = job.command()
        with job.log.open('ab') as log:
            self.children = [
                subprocess.Popen(
                    [sys.executable, '-c', code, job.folder / f'.rank{rank}.lock', *arguments],
                    env=shared | dict.fromkeys(['RANK', 'LOCAL_RANK'] * (ranks > 1), str(rank)),
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    # Ctrl-C then reaches us alone, and we ask for a checkpoint.
                    start_new_session=True,
                )
                for rank in range(ranks)
            ]
        self.cpu_seconds, self._status = 0.0, 0

    def poll(self) -> int | None:
        for child in self._living():
            pid, status, usage = os.wait4(child.pid, os.WNOHANG)
            if not pid:
                continue
            child.returncode = os.waitstatus_to_exitcode(status)
            child.stdin.close()  # type: ignore[union-attr]
            self.cpu_seconds += usage.ru_utime + usage.ru_stime
            self._status = self._status or child.returncode
            # A loader's workers outlive a process that was killed.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)
            # The other ranks would wait for this one. After SIGTERM, one of them may be saving.
            if child.returncode not in (0, 128 + signal.SIGTERM):
                self.send(signal.SIGKILL)
        return None if self._living() else self._status

    def send(self, number: int) -> None:
        for child in self._living():
            os.kill(child.pid, number)

    def _living(self) -> list[subprocess.Popen]:
        return [child for child in self.children if child.returncode is None]


def _gpus(first: int) -> dict[str, str]:
    """Rotate the visible GPUs, so that jobs share one only when there are too few."""
    if (count := torch.cuda.device_count()) < 2:
        return {}
    names = os.environ.get('CUDA_VISIBLE_DEVICES', ','.join(map(str, range(count)))).split(',')
    return {'CUDA_VISIBLE_DEVICES': ','.join(names[(first + n) % count] for n in range(count))}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return probe.getsockname()[1]
