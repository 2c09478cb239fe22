"""Train configs after their earlier stages, and compare them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .common import override_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('recipes', nargs='+', metavar='RECIPE', help="the last stage's config")
    override_arguments(parser)
    add('--work-dir', default='work_dirs/recipes', help='by default %(default)s')
    add('--seeds', nargs='+', type=int, help='repeat every stage with each of these')
    add('--jobs', type=int, default=1, help='stages at a time; they share the threads')
    add('--ranks', type=int, default=1, help='processes that train each stage')
    add('--amp', action='store_true', help='train in mixed precision')


def run(args: Namespace) -> None:
    from ..engine.config import parse_options
    from ..recipes.plan import plan
    from ..recipes.run import run as run_stages

    stages = plan(
        args.recipes,
        parse_options(args.cfg_options),
        source_root=args.source_root,
        target_root=args.target_root,
        seeds=args.seeds,
        ranks=args.ranks,
        amp=args.amp,
    )
    run_stages(stages, Path(args.work_dir), jobs=args.jobs)
