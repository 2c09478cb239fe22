"""The ``mmuda`` command."""

import argparse
import errno
import sys
from collections.abc import Sequence
from importlib import import_module

from . import __version__
from .errors import InputError

COMMANDS = (
    *('demo', 'init', 'check', 'train', 'run', 'test', 'report', 'predict', 'export', 'convert'),
    *('pseudo-label', 'simulate'),
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser('mmuda', description='Adapt a segmentor to unlabelled data.')
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    for name in COMMANDS:
        module = import_module(f'mmuda_plugin.commands.{name.replace("-", "_")}')
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    return parser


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
