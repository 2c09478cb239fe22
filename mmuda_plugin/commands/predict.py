"""Label scans or images with a trained model."""

from argparse import ArgumentParser, Namespace

from .common import checkpoint_argument, config_arguments, read_config


def add_arguments(parser: ArgumentParser) -> None:
    config_arguments(parser)
    checkpoint_argument(parser)
    parser.add_argument('inputs', nargs='+', metavar='input', help='a file or a folder')
    parser.add_argument('--out', required=True, help='a new folder, or one that this model began')
    parser.add_argument('--confidence', action='store_true', help="add each label's probability")
    parser.add_argument('--colour', '--color', action='store_true', help='add a PLY or a PNG')
    parser.add_argument(
        '--submission',
        type=str.lower,
        choices=['semantickitti', 'cityscapes'],
        help="label the benchmark's test files, and pack them as submission.zip",
    )
    parser.add_argument(
        '--allow-incomplete', action='store_true', help='pack it even if test files are missing'
    )
    parser.add_argument('--device', help='cpu or cuda:N; by default the GPU, if there is one')


def run(args: Namespace) -> None:
    from .. import predict
    from ..errors import InputError

    if not args.out:
        raise InputError('--out is empty. Name a folder.')
    cfg = read_config(args)
    is_image = cfg.get('default_scope') == 'mmseg'
    kind = predict.ImageInferencer if is_image else predict.ScanInferencer
    inferencer = kind(cfg, args.checkpoint, args.device)
    results = inferencer(
        args.inputs,
        out_dir=args.out,
        confidence=args.confidence,
        colour=args.colour,
        submission=args.submission,
        allow_incomplete=args.allow_incomplete,
    )
    count = len(results['predictions'])
    print(
        f'{args.out} has the labels of {count:,} {kind.unit}{"s" * (count != 1)}, from '
        f'{inferencer.checkpoint}.'
    )
    if args.submission:
        print(f'The archive is {results["submission"]}.')
