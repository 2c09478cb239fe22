"""Compare runs on one self-contained HTML page."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .common import importing


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('work_dirs', nargs='+', metavar='WORK_DIR', help='a run, or a folder of runs')
    add('--out', default='report.html', help='by default %(default)s')
    for domain in 'source', 'target':
        add(f'--{domain}-root', help=f'where the {domain} data set is now, for all the runs')
    add('--samples', type=int, default=20, help='files that each model predicts (%(default)s)')
    add('--maps', type=int, default=3, help='how many of those are drawn (%(default)s)')
    add('--detailed', type=int, default=8, help='runs per data set with figures (%(default)s)')
    add('--seed', type=int, default=0, help='for the choice of files and features')


def run(args: Namespace) -> None:
    with importing():
        from ..report import write_report

    options = 'source_root', 'target_root', 'samples', 'maps', 'detailed', 'seed'
    chosen = {name: getattr(args, name) for name in options}
    write_report(args.work_dirs, Path(args.out), **chosen)
    print(f'Wrote {args.out}')
