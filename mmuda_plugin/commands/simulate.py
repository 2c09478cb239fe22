"""Write a simulated data set."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'preset', help='such as simulator (for sim2kitti) or streets (for sim2camvid)'
    )
    parser.add_argument('--out', help='a new folder; by default data/PRESET')


def run(args: Namespace) -> None:
    from ..simulate.presets import write_preset

    print(write_preset(args.preset, args.out or f'data/{args.preset}'))
