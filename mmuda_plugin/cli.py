"""The ``mmuda`` command. Heavy imports wait until the arguments are parsed."""

import argparse
import errno
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from . import __version__
from .errors import InputError


def _config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help='a config file, or mmuda_plugin::FOLDER/NAME.py')
    _override_arguments(parser)


def _override_arguments(parser: argparse.ArgumentParser) -> None:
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


def _run_arguments(parser: argparse.ArgumentParser) -> None:
    _config_arguments(parser)
    parser.add_argument('--work-dir', help='for logs, checkpoints and metrics.json')
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local-rank', '--local_rank', type=int, default=0)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser('mmuda', description='Adapt a segmentor to unlabelled data.')
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(required=True, metavar='COMMAND')

    train = commands.add_parser('train', help='train the model of a config')
    train.set_defaults(run=_train)
    _run_arguments(train)
    train.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='CHECKPOINT',
        help='continue from a checkpoint; by default, the latest in the work directory',
    )
    train.add_argument('--seed', type=int, help="in place of the config's")
    train.add_argument('--amp', action='store_true', help='train in mixed precision')
    train.add_argument('--sync-bn', '--sync_bn', choices=['none', 'torch'], default='none')
    train.add_argument(
        '--auto-scale-lr', action='store_true', help='scale the learning rate with the batch size'
    )

    run = commands.add_parser('run', help='train configs after their earlier stages, and compare')
    run.set_defaults(run=_run)
    run.add_argument('recipes', nargs='+', metavar='RECIPE', help="the last stage's config")
    _override_arguments(run)
    run.add_argument('--work-dir', default='work_dirs/recipes', help='by default %(default)s')
    run.add_argument('--seeds', nargs='+', type=int, help='repeat every stage with each of these')
    run.add_argument('--jobs', type=int, default=1, help='stages at a time; they share the threads')
    run.add_argument('--ranks', type=int, default=1, help='processes that train each stage')
    run.add_argument('--amp', action='store_true', help='train in mixed precision')

    test = commands.add_parser('test', help='score a checkpoint')
    test.set_defaults(run=_test)
    _run_arguments(test)
    test.add_argument('checkpoint', help="this plugin's, or a plain segmentor's")

    label = commands.add_parser('pseudo-label', help='predict labels and depth for training on')
    label.set_defaults(run=_pseudo_label)
    _config_arguments(label)
    label.add_argument('checkpoint')
    label.add_argument('images', nargs='?', help="any folder; by default the config's target")
    label.add_argument('--out', required=True, help='a new folder, or an unfinished one')
    label.add_argument('--domain', choices=['source', 'target'], default='target')
    label.add_argument('--focal', type=float, help="the folder's focal length, in pixels")
    label.add_argument('--flip', action='store_true', help='average with the mirrored image')

    demo = commands.add_parser('demo', help='adapt between two simulated sensors; no download')
    demo.set_defaults(run=_demo)
    demo.add_argument('modality', nargs='?', choices=['lidar', 'image'], default='lidar')
    demo.add_argument('--work-dir', help='for data and results; by default work_dirs/demo_MODALITY')
    demo.add_argument('--iterations', type=int, help="of each training, in place of the configs'")

    simulate = commands.add_parser('simulate', help='write a simulated data set')
    simulate.set_defaults(run=_simulate)
    simulate.add_argument(
        'preset', help='such as simulator (for sim2kitti) or streets (for sim2camvid)'
    )
    simulate.add_argument('--out', help='a new folder; by default data/PRESET')
    return parser


@contextmanager
def _importing() -> Iterator[None]:
    """The hosts' imports make many lasting objects, which the collector would keep visiting."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@_importing()
def _config(args: argparse.Namespace) -> Any:
    from .engine.config import load_config, parse_options

    options = parse_options(args.cfg_options)
    if 'launcher' in args:
        os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
        options['launcher'] = args.launcher
        options |= {} if args.work_dir is None else {'work_dir': args.work_dir}
    return load_config(
        args.config, options, source_root=args.source_root, target_root=args.target_root
    )


def _train(args: argparse.Namespace) -> None:
    from .engine import runs
    from .recipes.entries import check_earlier_results

    cfg = _config(args)
    if args.seed is not None:
        cfg.merge_from_dict({'randomness.seed': args.seed})
    if args.auto_scale_lr:
        cfg.merge_from_dict({'auto_scale_lr.enable': True})
    if args.sync_bn != 'none':
        cfg.sync_bn = args.sync_bn
    if args.amp:
        runs.enable_amp(cfg)
    if args.resume is not None:
        runs.enable_resume(cfg, None if args.resume == 'auto' else args.resume)
    check_earlier_results(cfg)
    runs.train(cfg)


def _run(args: argparse.Namespace) -> None:
    from .engine.config import parse_options
    from .recipes.plan import plan
    from .recipes.run import run

    stages = plan(
        args.recipes,
        parse_options(args.cfg_options),
        source_root=args.source_root,
        target_root=args.target_root,
        seeds=args.seeds,
        ranks=args.ranks,
        amp=args.amp,
    )
    run(stages, Path(args.work_dir), jobs=args.jobs)


def _test(args: argparse.Namespace) -> None:
    from .engine import runs

    runs.test(_config(args), args.checkpoint)


def _demo(args: argparse.Namespace) -> None:
    demo = import_module(f'mmuda_plugin.demo.{args.modality}')
    demo.run_demo(Path(args.work_dir or f'work_dirs/demo_{args.modality}'), args.iterations)


def _pseudo_label(args: argparse.Namespace) -> None:
    from .image.pseudo_label import pseudo_label

    options = dict(domain=args.domain, focal=args.focal, flip=args.flip)
    pseudo_label(_config(args), args.checkpoint, args.out, args.images, **options)


def _simulate(args: argparse.Namespace) -> None:
    from .simulate.presets import write_preset

    print(write_preset(args.preset, args.out or f'data/{args.preset}'))


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command, and report what the user can mend in one message."""
    args = _parser().parse_args(argv)
    try:
        args.run(args)
    except (InputError, FloatingPointError) as error:
        # An error from a loader's worker has the worker's traceback in its text.
        sys.exit(f'error: {str(error).rpartition("InputError: ")[2].strip()}')
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        sys.exit(
            f'error: {error.filename or "A file"} could not be written: {error.strerror}. What was '
            'saved before is whole. Make room and run again, with --resume if this was training.'
        )
    except ModuleNotFoundError as error:
        if error.name != 'mmcv':
            raise
        sys.exit(f'error: {error}')
    # Only on success: after an error, this could wait for ranks that are waiting for this one.
    if (ranks := sys.modules.get('torch.distributed')) and ranks.is_initialized():
        ranks.destroy_process_group()
