"""Adapt between two simulated sensors, with no download."""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('modality', nargs='?', choices=['lidar', 'image'], default='lidar')
    add('--work-dir', help='for data and results; by default work_dirs/demo_MODALITY')
    add('--iterations', type=int, help="of each training, in place of the configs'")


def run(args: Namespace) -> None:
    demo = import_module(f'mmuda_plugin.demo.{args.modality}')
    demo.run_demo(Path(args.work_dir or f'work_dirs/demo_{args.modality}'), args.iterations)
