"""Train small configs, one core each, and print a table of their last checkpoints' scores.

Run from the repository: python benchmarks/accuracy.py cvkd_kitti16to64 --seeds 0 1 2
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def train(name: str, seed: int, work_dir: Path, options: list[str]) -> dict:
    folder = work_dir / name / f'seed{seed}'
    command = [sys.executable, '-m', 'mmuda_plugin', 'train', f'mmuda_plugin::small/{name}.py']
    command += ['--seed', str(seed), '--work-dir', str(folder)]
    command += ['--cfg-options', *options] if options else []
    start = time.perf_counter()
    run = subprocess.run(
        command, env=os.environ | {'OMP_NUM_THREADS': '1'}, capture_output=True, text=True
    )
    if run.returncode:
        sys.exit(f'{name} failed with seed {seed}:\n{run.stderr}')
    result = json.loads((folder / 'metrics.json').read_text())
    print(f'{name}, seed {seed}: {result["mIoU"]:.1f}', file=sys.stderr)
    return result | {'minutes': (time.perf_counter() - start) / 60}


def row(name: str, results: list[dict]) -> list[str]:
    scores = [result['mIoU'] for result in results]
    spread = f'{min(scores):.1f} to {max(scores):.1f}' if len(scores) > 1 else 'one seed'
    by_class = zip(*(result['IoU'].values() for result in results), strict=True)
    classes = ['-' if None in ious else f'{statistics.mean(ious):.0f}' for ious in by_class]
    minutes = max(result['minutes'] for result in results)
    return [f'`{name}`', f'{statistics.mean(scores):.1f}', spread, *classes, f'{minutes:.1f}']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('names', nargs='+', help='files in configs/small, without .py')
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--jobs', type=int, default=2, help='runs at a time')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/accuracy'))
    parser.add_argument('--cfg-options', nargs='+', default=[], metavar='KEY=VALUE')
    args = parser.parse_args()

    with ThreadPoolExecutor(args.jobs) as pool:
        runs = {
            (name, seed): pool.submit(train, name, seed, args.work_dir, args.cfg_options)
            for name, seed in itertools.product(args.names, args.seeds)
        }
    results = {name: [runs[name, seed].result() for seed in args.seeds] for name in args.names}
    header = ['Config', 'mIoU', 'Range', *results[args.names[0]][0]['IoU'], 'Minutes']
    for cells in header, ['---'] * len(header), *itertools.starmap(row, results.items()):
        print('|', ' | '.join(cells), '|')


if __name__ == '__main__':
    main()
