"""Run a plan in processes, and report on it."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch

from ..errors import InputError
from ..files import write_atomically
from .plan import Stage
from .processes import Processes
from .scheduler import Scheduler
from .table import markdown, summarise


def run(
    stages: Sequence[Stage],
    work_dir: Path,
    *,
    jobs: int = 1,
    threads: int | None = None,
    minutes: str = 'minutes',
) -> list[dict]:
    """Finish the stages, print their table, and save it as ``results.md`` and ``results.json``.

    Args:
        threads: Of each job. By default, an equal share of this process's.
        minutes: The table's last column: ``'minutes'`` on the clock, or ``'cpu_minutes'``.
    """
    scheduler = Scheduler(
        stages,
        work_dir,
        lambda job, slot: Processes(job, slot, threads or torch.get_num_threads() // jobs),
        jobs=jobs,
    )
    scheduler.run()
    if rows := summarise(stages, scheduler.finished):
        table = markdown(rows, minutes)
        print(table, end='', flush=True)
        write_atomically(work_dir / 'results.md', table.encode())
        write_atomically(work_dir / 'results.json', json.dumps(rows, indent=2).encode())
        scheduler.say(f'Saved as {work_dir / "results.md"} and results.json.')
    if scheduler.failures:
        raise InputError('\n'.join([*scheduler.failures, 'The same command goes on from there.']))
    return rows
