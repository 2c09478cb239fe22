"""Write a config that adapts from one folder of your own to another."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from ..errors import InputError, check_choice
from ..files import write_atomically
from .common import importing


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('modality', choices=['lidar', 'image'])
    parser.add_argument('--source', required=True, metavar='DIR', help='the labelled folder')
    parser.add_argument('--target', required=True, metavar='DIR', help='it needs no labels')
    parser.add_argument(
        '--classes',
        metavar='FILE',
        help="the source's class map; by default the one in its folder, or else a draft",
    )
    parser.add_argument('--out', metavar='CONFIG', help='a new file; by default my_MODALITY.py')
    for domain in 'source', 'target':
        parser.add_argument(
            f'--{domain}-options',
            nargs='+',
            action='extend',
            default=[],
            metavar='KEY=VALUE',
            help='what the files do not show, such as columns=x,y,z,label or masks=truth',
        )
    size = parser.add_mutually_exclusive_group()
    size.add_argument('--small', action='store_true', help='for a CPU; the default with no GPU')
    size.add_argument('--full', action='store_true', help='the full network and schedule')


def run(args: Namespace) -> None:
    out = Path(args.out or f'my_{args.modality}.py').expanduser()
    if out.suffix != '.py':
        raise InputError(f'--out must be a file that ends in .py, not {out}.')
    given = {
        key: texts for key in ('source_options', 'target_options') if (texts := vars(args)[key])
    }
    if faulty := [text for texts in given.values() for text in texts if '=' not in text]:
        raise InputError(f"A folder's option is KEY=VALUE with no spaces, not {faulty[0]!r}.")
    _require_new(out)
    source, target = _absolute(args.source), _absolute(args.target)
    for flag, folder in ('--source', source), ('--target', target):
        if not (folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)):
            raise InputError(f'{flag} {folder} is not a folder that can be read. Check the path.')
    with importing():
        import torch

        from ..engine.config import parse_options
        from ..engine.starters import find_class_map

        side = import_module(f'mmuda_plugin.{args.modality}.starter')

    classes = _absolute(args.classes) if args.classes else find_class_map(source)
    draft = _absolute(out.with_name(f'{out.stem}_classes.yaml'))
    if classes is None:
        _require_new(draft, ' To use it, give it as --classes.')
    small = args.small or not (args.full or torch.cuda.is_available())
    options = {key: parse_options(texts) for key, texts in given.items()}
    for name in (name for part in options.values() for name in part):
        check_choice('Each of --source-options and --target-options', name, side.OPTIONS)
    starter = side.starter(source, target, classes=classes, draft=draft, small=small, **options)

    notes = list(starter.notes)
    if starter.draft is not None:
        _write(draft, starter.draft)
        notes.append(f'The source has no class map, so {draft} is a draft. Name its classes.')
    _write(out, starter.config_text())
    if small and not args.small:
        notes.append('torch finds no GPU, so this is the small recipe. --full gives the other.')
    print(*notes, f'\nWrote {out}. Next:', *_next_commands(out, target), sep='\n')


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _require_new(path: Path, remedy: str = '') -> None:
    if os.path.lexists(path):
        raise InputError(f'{path} is there already. Remove it, or choose another --out.{remedy}')


def _write(path: Path, text: str) -> None:
    _require_new(path)
    try:
        write_atomically(path, text.encode())
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f'Cannot write {path}: {error.strerror}. Choose another --out.') from error


def _next_commands(out: Path, target: Path) -> list[str]:
    config = f'./{out}' if str(out).startswith('-') else str(out)
    work_dir = str(Path('work_dirs', out.stem))
    commands = [
        ['check', config],
        ['train', config],
        ['predict', config, work_dir, str(target), '--out', 'predictions'],
        ['export', config, work_dir, '--out', 'exported'],
    ]
    return [f'  mmuda {shlex.join(command)}' for command in commands]
