"""Train small configs, one core each, and print a table of their last checkpoints' scores.

Run from the repository: python benchmarks/accuracy.py cvkd_kitti16to64 --seeds 0 1 2
Finished runs in the work directory are reused. Delete it after changing the code or a config.
"""

import argparse
import hashlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

AFTER_STAGE_1 = 'ganda', 'self-training'


def mmuda(*arguments: object) -> float:
    """Run a command on one thread, and return its minutes of CPU time."""
    command = [sys.executable, '-m', 'mmuda_plugin', *map(str, arguments)]
    with tempfile.TemporaryFile('w+') as errors:
        environment = os.environ | {'OMP_NUM_THREADS': '1'}
        child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            errors.seek(0)
            sys.exit(f'{" ".join(command)} failed:\n{errors.read()}')
    return (usage.ru_utime + usage.ru_stime) / 60


class Runs:
    def __init__(self, work_dir: Path, options: list[str]) -> None:
        self.work_dir, self.options = work_dir, options
        self.locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    def folder(self, name: str, seed: int) -> Path:
        suffix = hashlib.sha256(repr(self.options).encode()).hexdigest()[:6] if self.options else ''
        return self.work_dir / name / f'seed{seed}{suffix and "-"}{suffix}'

    def result(self, name: str, seed: int) -> dict:
        saved = self.folder(name, seed) / 'result.json'
        with self.locks[saved]:
            if not saved.exists():
                saved.write_text(json.dumps(self._train(name, seed)))
        return json.loads(saved.read_text())

    def _train(self, name: str, seed: int) -> dict:
        method, _, task = name.partition('_')
        folder, config = self.folder(name, seed), f'mmuda_plugin::small/{name}.py'
        options = [f'randomness.seed={seed}', *self.options]
        if method in AFTER_STAGE_1:
            self.result(f'ganda-stage1_{task}', seed)
            first = self.folder(f'ganda-stage1_{task}', seed)
            options.append(f'load_from={next(first.glob("iter_*.pth"))}')
            if method == 'ganda':
                options.append(f'train_dataloader.dataset.target.depth={first / "pseudo"}')
        minutes = mmuda('train', config, '--work-dir', folder, '--cfg-options', *options)
        if method == 'ganda-stage1':
            checkpoint = next(folder.glob('iter_*.pth'))
            labelling = config, checkpoint, '--out', folder / 'pseudo', '--cfg-options', *options
            minutes += mmuda('pseudo-label', *labelling)
        result = json.loads((folder / 'metrics.json').read_text())
        print(f'{name}, seed {seed}: {result["mIoU"]:.1f}', file=sys.stderr)
        return result | {'minutes': minutes}


def row(name: str, results: list[dict]) -> dict[str, str]:
    cells = {'Config': f'`{name}`'}
    for key in [key for key in ('mIoU', 's-mIoU') if key in results[0]]:
        scores = [result[key] for result in results]
        spread = f' ({min(scores):.1f} to {max(scores):.1f})' if len(scores) > 1 else ''
        cells[key] = f'**{statistics.mean(scores):.1f}**{spread}'
    for label in results[0]['IoU']:
        scores = [result['IoU'][label] for result in results]
        cells[label] = '-' if None in scores else f'{statistics.mean(scores):.0f}'
    return cells | {'Minutes': f'{max(result["minutes"] for result in results):.1f}'}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('names', nargs='+', help='files of one task in configs/small, without .py')
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--jobs', type=int, default=2, help='runs at a time')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/accuracy'))
    parser.add_argument('--cfg-options', nargs='+', default=[], metavar='KEY=VALUE')
    args = parser.parse_args()

    runs = Runs(args.work_dir, args.cfg_options)
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(lambda run: runs.result(*run), itertools.product(args.names, args.seeds)))
    rows = [row(name, [runs.result(name, seed) for seed in args.seeds]) for name in args.names]
    for cells in rows[0], ['---'] * len(rows[0]), *(cells.values() for cells in rows):
        print('|', ' | '.join(cells), '|')


if __name__ == '__main__':
    main()
