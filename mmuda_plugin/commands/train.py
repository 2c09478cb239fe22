"""Train the model of a config."""

from argparse import ArgumentParser, Namespace

from .common import read_config, runner_arguments


def add_arguments(parser: ArgumentParser) -> None:
    runner_arguments(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='CHECKPOINT',
        help='continue from a checkpoint; by default, the latest in the work directory',
    )
    parser.add_argument('--seed', type=int, help="in place of the config's")
    parser.add_argument('--amp', action='store_true', help='train in mixed precision')
    parser.add_argument('--sync-bn', '--sync_bn', choices=['none', 'torch'], default='none')
    parser.add_argument(
        '--auto-scale-lr', action='store_true', help='scale the learning rate with the batch size'
    )


def run(args: Namespace) -> None:
    from ..engine import runs
    from ..recipes.entries import check_earlier_results

    cfg = read_config(args)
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
