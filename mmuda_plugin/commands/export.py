"""Write a trained segmentor alone, with its config and class names."""

from argparse import ArgumentParser, Namespace

from .common import checkpoint_argument, config_arguments, read_config


def add_arguments(parser: ArgumentParser) -> None:
    config_arguments(parser)
    checkpoint_argument(parser)
    parser.add_argument('--out', required=True, help='the folder for config.py and model.pth')


def run(args: Namespace) -> None:
    from ..export import export

    print(export(read_config(args), args.checkpoint, args.out))
