"""Start each stage when its inputs exist, and no other command is at work on it."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from ..errors import InputError, check_number
from .checks import check_stages
from .job import Job
from .plan import Stage
from .processes import Attempt


class _Running(NamedTuple):
    job: Job
    attempt: Attempt
    lock: BaseFileLock
    since: float


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Scheduler:
    """Runs the stages of a plan. One that fails holds up only those that need it.

    Args:
        start: Starts a job in one of the ``jobs`` slots.
        say: Gets a line when a stage starts or ends.
        in_process: ``start`` does the work itself, so signals are left to it.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        work_dir: Path,
        start: Callable[[Job, int], Attempt],
        *,
        jobs: int = 1,
        say: Callable[[str], object] = _tell,
        in_process: bool = False,
    ) -> None:
        check_number('--jobs', jobs, 1, whole=True)
        self.stages, self.work_dir, self.start = stages, work_dir.absolute(), start
        self.jobs, self.say, self.in_process = jobs, say, in_process
        self.finished: dict[Stage, Job] = {}
        self.failures: list[str] = []
        self._waiting = list(stages)
        self._running: dict[int, _Running] = {}
        self._elsewhere: dict[Stage, Job] = {}
        self._signal = 0

    def run(self) -> None:
        """Fill ``finished`` and ``failures``. After a signal, exit when all stages have saved."""
        for stage in self._ready():
            if (job := Job(stage, self.finished, self.work_dir)).result:
                self._skip(job)
        check_stages(self._waiting)
        with nullcontext() if self.in_process else self._passing_on_signals():
            try:
                while not self._signal and (self._running or any(self._ready())):
                    for stage in self._ready():
                        if len(self._running) < self.jobs and not self._signal:
                            self._begin(stage)
                    self._collect()
            finally:
                if self._running:
                    self.say('Stopping, once each stage has saved. Ctrl-C now ends them unsaved.')
                self._send(signal.SIGTERM)
                while self._running:
                    self._collect()
        if self._signal:
            self.say('Stopped. The same command goes on from here.')
            sys.exit(128 + self._signal)

    def _ready(self) -> Iterator[Stage]:
        for stage in list(self._waiting):
            if all(earlier in self.finished for earlier in stage.needs.values()):
                yield stage

    def _skip(self, job: Job) -> None:
        self._waiting.remove(job.stage)
        self.finished[job.stage] = job
        self._report(job, 'already finished')

    def _begin(self, stage: Stage) -> None:
        job = self._elsewhere.get(stage) or Job(stage, self.finished, self.work_dir)
        try:
            job.folder.mkdir(parents=True, exist_ok=True)
        except (NotADirectoryError, PermissionError) as error:
            raise InputError(f'{error}. Choose another --work-dir.') from error
        lock = FileLock(job.folder / '.lock')
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if stage not in self._elsewhere:
                self._report(job, 'another command is at work on it')
            self._elsewhere[stage] = job
            return
        try:
            if job.result:
                lock.release()
                return self._skip(job)
            self._waiting.remove(stage)
            self._report(job, f'{"resumed" if job.log.exists() else "started"}; see {job.log}')
            slot, since = min(set(range(self.jobs)) - self._running.keys()), time.monotonic()
            self._running[slot] = _Running(job, self.start(job, slot), lock, since)
        except BaseException:
            lock.release()
            raise

    def _collect(self) -> None:
        for slot, (job, attempt, lock, since) in list(self._running.items()):
            if (status := attempt.poll()) is None:
                continue
            del self._running[slot]
            try:
                job.note(time.monotonic() - since, attempt.cpu_seconds, is_finished=not status)
            finally:
                lock.release()
            if not status:
                self.finished[job.stage] = job
                self._report(job, f'finished in {job.record["minutes"]:.1f} min')
            elif not self._signal:
                self.failures.append(f'{job.stage} failed: {_cause(job, status)} See {job.log}')
                self._report(job, 'failed')
        if self._running or self._elsewhere:
            time.sleep(0.1)

    def _report(self, job: Job, event: str) -> None:
        score = job.scores.get('mIoU') if job.stage in self.finished else None
        event += '' if score is None else f', {score:.1f} mIoU'
        self.say(f'[{self.stages.index(job.stage) + 1}/{len(self.stages)}] {job.stage}: {event}')

    def _send(self, number: int) -> None:
        for running in self._running.values():
            running.attempt.send(number)

    @contextmanager
    def _passing_on_signals(self) -> Iterator[None]:
        def on_signal(number: int, _: Any) -> None:
            # Job schedulers and `timeout` repeat SIGTERM, so only Ctrl-C can insist.
            if self._signal and number == signal.SIGINT:
                self._send(signal.SIGKILL)
            self._signal = number

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        previous = {number: signal.signal(number, on_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _cause(job: Job, status: int) -> str:
    if status < 0:
        return f'It was ended by signal {-status} ({signal.strsignal(-status)}).'
    lines = job.log.read_text(errors='replace').strip().splitlines() or [f'Status {status}.']
    stated = [line for line in lines[-20:] if line.startswith('error: ')]
    return (stated or lines)[-1].removeprefix('error: ')
