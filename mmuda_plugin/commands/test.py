"""Score a checkpoint."""

from argparse import ArgumentParser, Namespace

from .common import checkpoint_argument, read_config, runner_arguments


def add_arguments(parser: ArgumentParser) -> None:
    runner_arguments(parser)
    checkpoint_argument(parser)


def run(args: Namespace) -> None:
    from ..engine import runs

    runs.test(read_config(args), args.checkpoint)
