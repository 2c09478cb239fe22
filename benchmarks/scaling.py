"""Check that a run's cost grows with the work alone, and not with its length.

Run from the repository: python benchmarks/scaling.py [long] [validation] [points] [resume]
It trains CVKD-UDA's small config on simulated scans, on the CPU. Memory is the process's resident
set, as Linux reports it.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.logging import HistoryBuffer

from mmuda_plugin.compat.checkpoints import load_checkpoint
from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config
from mmuda_plugin.simulate import Lidar, write_scans


def resident_mb() -> float:
    return int(Path('/proc/self/statm').read_text().split()[1]) * resource.getpagesize() / 1e6


class Watch(Hook):
    """Notes the time before and after each iteration, and the memory after it."""

    def __init__(self) -> None:
        self.starts, self.ends, self.memory = [], [], []

    def _before_iter(self, *_, **__) -> None:
        self.starts.append(time.perf_counter())

    def _after_iter(self, *_, **__) -> None:
        self.ends.append(time.perf_counter())
        self.memory.append(resident_mb())


def config(folder: Path, columns: int, options: dict, *, validate: bool = False):
    data = folder / f'scans{columns}'
    if not data.exists():
        lidar = Lidar.uniform(64, columns=columns)
        write_scans(data, lidar, layout='semantickitti', sequences=['00'], frames=2, seed=0)
    scans = dict(data_root=str(data), sequences=[0], frames=None, beam_step=1)
    settings = {f'train_dataloader.dataset.{side}': scans for side in ('source', 'target')}
    settings |= {'val_dataloader.dataset': scans, 'log_level': 'ERROR'}
    cfg = load_config('mmuda_plugin::small/cvkd_kitti16to64.py', settings)
    cfg.merge_from_dict({'work_dir': str(folder / 'run'), **options})
    if not validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    return cfg


def print_memory(what: str, memory: list[float]) -> None:
    marks = [len(memory) * share // 100 for share in (10, 25, 50, 75, 100)]
    print(what, ', '.join(f'{mark:,}: {memory[mark - 1]:.0f} MB' for mark in marks))


def long(folder: Path) -> None:
    options = {'train_cfg.max_iters': 2000, 'default_hooks.checkpoint.interval': 100}
    runs.train(config(folder, 100, options | {'train_dataloader.batch_size': 1}), watch := Watch())
    print_memory('After iteration', watch.memory)


def validation(folder: Path) -> None:
    cfg = config(folder, 200, {'train_cfg.max_iters': 1}, validate=True)
    sequence = next(folder.glob('scans200/**/velodyne')).parent
    for frame in range(2, 4071):
        for name in 'velodyne/{:06d}.bin', 'labels/{:06d}.label':
            os.link(sequence / name.format(frame % 2), sequence / name.format(frame))
    runs.train(cfg, watch := Watch())
    print_memory('After validating scan', watch.memory[1:])


def _whole_scans(folder: Path, columns: int) -> None:
    whole = {f'train_dataloader.dataset.{side}.pipeline': [] for side in ('source', 'target')}
    cfg = config(folder, columns, whole | {'train_cfg.max_iters': 3})
    cfg.train_dataloader.batch_size = 1
    # As fine as the paper's, so that more points do mean more voxels.
    cfg.train_dataloader.dataset.voxelize.voxel_size = 0.05
    cfg.model.student.data_preprocessor.voxel_size = 0.05
    runner = runs.train(cfg, watch := Watch())
    scan = runner.train_dataloader.dataset[0]['source']['inputs']
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        f'{len(scan["points"]):,} points, {len(scan["voxels"].standard.cells):,} voxels: '
        f'{np.diff(watch.ends).min():.2f} s an iteration, {peak:.0f} MB at the peak'
    )


def points(folder: Path) -> None:
    for columns in 500, 2400, 4800, 9600, 20_000:
        alone(_whole_scans, folder, columns)


def resume(folder: Path) -> None:
    runs.train(config(folder, 100, {'train_cfg.max_iters': 50}))
    checkpoint = load_checkpoint(str(folder / 'run' / 'iter_50.pth'))
    for iteration in 50, 50_000, 50, 50_000:
        # A stand-in for a long run's checkpoint, with a log of that length.
        hub, ones = checkpoint['message_hub'], np.ones(iteration)
        hub['log_scalars'] = {key: HistoryBuffer(ones, ones) for key in hub['log_scalars']}
        hub['runtime_info']['data_position']['samples'] = 3 * iteration
        checkpoint['meta']['iter'] = iteration
        torch.save(checkpoint, folder / 'late.pth')
        cfg = config(folder, 100, {'train_cfg.max_iters': iteration + 1})
        runs.enable_resume(cfg, str(folder / 'late.pth'))
        start = time.perf_counter()
        runs.train(cfg, watch := Watch())
        print(f'Resuming at {iteration:,}: {watch.starts[0] - start:.2f} s to the first step')


def alone(job, *arguments) -> None:
    """Run in a new process, whose memory shows nothing of the jobs before."""
    child = multiprocessing.get_context('spawn').Process(target=job, args=arguments)
    child.start()
    child.join()
    if child.exitcode:
        raise SystemExit(child.exitcode)


def main() -> None:
    jobs = {job.__name__: job for job in (long, validation, points, resume)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('jobs', nargs='*', default=list(jobs), help=', '.join(jobs))
    for name in parser.parse_args().jobs:
        with tempfile.TemporaryDirectory() as folder:
            alone(jobs[name], Path(folder))


if __name__ == '__main__':
    main()
