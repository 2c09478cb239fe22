"""Train small configs, one core each, and print a table of their last checkpoints' scores.

Run from the repository: python benchmarks/accuracy.py cvkd_kitti16to64 --seeds 0 1 2
This is `mmuda run`, with CPU time as the minutes. Finished runs are reused until their config
changes, so choose another work directory after changing the code.
"""

import argparse
import sys
from pathlib import Path

from mmuda_plugin.engine.config import parse_options
from mmuda_plugin.errors import InputError
from mmuda_plugin.recipes.plan import plan
from mmuda_plugin.recipes.run import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('names', nargs='+', help='files in configs/small, without .py')
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--jobs', type=int, default=2, help='runs at a time')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/accuracy'))
    parser.add_argument('--cfg-options', nargs='+', default=[], metavar='KEY=VALUE')
    args = parser.parse_args()

    recipes = [f'mmuda_plugin::small/{name}.py' for name in args.names]
    try:
        stages = plan(recipes, parse_options(args.cfg_options), seeds=args.seeds)
        run(stages, args.work_dir, jobs=args.jobs, threads=1, minutes='cpu_minutes')
    except InputError as error:
        sys.exit(f'error: {error}')


if __name__ == '__main__':
    main()
