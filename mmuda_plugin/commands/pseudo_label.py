"""Predict labels and depth for training on."""

from argparse import ArgumentParser, Namespace

from .common import checkpoint_argument, config_arguments, read_config


def add_arguments(parser: ArgumentParser) -> None:
    config_arguments(parser)
    checkpoint_argument(parser)
    parser.add_argument('images', nargs='?', help="any folder; by default the config's target")
    parser.add_argument('--out', required=True, help='a new folder, or an unfinished one')
    parser.add_argument('--domain', choices=['source', 'target'], default='target')
    parser.add_argument('--focal', type=float, help="the folder's focal length, in pixels")
    parser.add_argument('--flip', action='store_true', help='average with the mirrored image')


def run(args: Namespace) -> None:
    from ..image.pseudo_label import pseudo_label

    options = dict(domain=args.domain, focal=args.focal, flip=args.flip)
    pseudo_label(read_config(args), args.checkpoint, args.out, args.images, **options)
