"""The arguments that several commands share."""

import atexit
import gc
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def config_arguments(parser: ArgumentParser) -> None:
    """A config and its overrides, which :func:`read_config` reads."""
    parser.add_argument('config', help='a config file, or mmuda_plugin::FOLDER/NAME.py')
    override_arguments(parser)


def override_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--source-root', help='the folder of the source data set')
    parser.add_argument('--target-root', help='the folder of the target data set')
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='overrides, such as model.objectives.entropy=None or key="[a,b]"',
    )


def checkpoint_argument(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='a file, or a work directory for its chosen checkpoint')


def runner_arguments(parser: ArgumentParser) -> None:
    """A config, and what mim passes to a script that starts a ``Runner``."""
    config_arguments(parser)
    parser.add_argument('--work-dir', help='for logs, checkpoints and metrics.json')
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local-rank', '--local_rank', type=int, default=0)


@contextmanager
def importing() -> Iterator[None]:
    """The hosts' imports make many lasting objects, which the collector would keep visiting."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        # Triton reports what is still frozen at the exit as a leak.
        atexit.register(gc.unfreeze)


@importing()
def read_config(args: Namespace) -> Any:
    from ..engine.config import load_config, parse_options

    options = parse_options(args.cfg_options)
    if 'launcher' in args:
        os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
        options['launcher'] = args.launcher
        options |= {} if args.work_dir is None else {'work_dir': args.work_dir}
    return load_config(
        args.config, options, source_root=args.source_root, target_root=args.target_root
    )
