"""Convert a published DAFormer, HRDA, MIC or MiT checkpoint."""

from argparse import ArgumentParser, Namespace

from ..errors import InputError
from .common import override_arguments, read_config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help="a .pth file in the authors' layout")
    parser.add_argument('--out', required=True, help='the folder for the converted files')
    parser.add_argument('--config', help="the network and classes; by default, the layout's own")
    override_arguments(parser)


def run(args: Namespace) -> None:
    from ..export import convert

    if args.cfg_options and not args.config:
        raise InputError('--cfg-options changes a config. Name one with --config.')
    print(convert(args.checkpoint, args.out, read_config(args) if args.config else None))
