"""Find work directories, and read what they say of their runs."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..compat.checkpoint_files import saved_step
from ..engine.config import load_config
from ..engine.trained import chosen_checkpoint
from ..errors import InputError
from .logs import Curves, log_folders, read_curves

MAX_RUNS = 200


class Scores(NamedTuple):
    """``values`` has the log's keys, such as ``IoU.car``. ``origin`` says what was scored."""

    values: dict[str, float]
    origin: str


@dataclass(eq=False)
class Run:
    """A work directory. ``notes`` say what could not be read or made, and why."""

    folder: Path
    name: str
    cfg: Any = None
    checkpoint: Path | None = None
    curves: Curves = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def optional(self, part: str) -> Iterator[None]:
        """Note a failure, and go on. One run's own files or code must not cost the whole page."""
        try:
            yield
        except Exception as error:
            kind = '' if isinstance(error, InputError) else f'{type(error).__name__}: '
            self.notes.append(f'No {part}. {kind}{error}')

    @property
    def checkpoint_iteration(self) -> int | None:
        is_named = self.checkpoint is not None and re.search(r'iter_\d+$', self.checkpoint.stem)
        return saved_step(self.checkpoint) if self.checkpoint and is_named else None

    @property
    def iterations(self) -> tuple[int, int | None]:
        """How far the run is known to have come, and how far it was to go."""
        done = max(
            [self.checkpoint_iteration or 0, *(max(curve) for curve in self.curves.values())]
        )
        done = max([done, *map(saved_step, self.folder.glob('iter_*.pth'))])
        return done, ((self.cfg or {}).get('train_cfg') or {}).get('max_iters')

    def logged(self, step: int | None) -> dict[str, float]:
        """All that the log has for an iteration."""
        return {key: curve[step] for key, curve in self.curves.items() if step in curve}

    def scores(self, sampled: Scores | None) -> Scores:
        """The chosen checkpoint's, from the log or else from a sample. Failing that, the latest."""
        if self.checkpoint and 'mIoU' in (values := self.logged(self.checkpoint_iteration)):
            return Scores(values, f'{self.checkpoint.name}, on the whole validation set')
        if sampled:
            return sampled
        if steps := self.curves.get('mIoU'):
            origin = f'the last validation, at iteration {max(steps)}; not a chosen checkpoint'
            return Scores(self.logged(max(steps)), origin)
        with suppress(OSError, ValueError, AttributeError):
            saved = json.loads((self.folder / 'metrics.json').read_bytes())
            saved |= {f'IoU.{name}': iou for name, iou in saved.get('IoU', {}).items()}
            if 'mIoU' in (values := {k: v for k, v in saved.items() if type(v) in (int, float)}):
                return Scores(values, 'metrics.json, which does not name its checkpoint')
        return Scores({}, 'not scored')


def find_runs(paths: Sequence[str | Path]) -> list[Run]:
    """The runs at ``paths``, or up to two levels below them, where ``mmuda run`` puts its own."""
    folders: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.is_dir():
            raise InputError(f'{path} is not a folder. Name a work directory of `mmuda train`.')
        if not (found := list(_work_dirs(path, 2))):
            raise InputError(
                f'{path} holds no run. Name a work directory of `mmuda train` or `mmuda run`.'
            )
        for folder in found:
            folders.setdefault(folder.resolve(), Path(os.path.abspath(folder)))
    if len(folders) > MAX_RUNS:
        raise InputError(f'A report takes {MAX_RUNS} runs, not {len(folders)}. Name fewer folders.')
    names = _names(list(folders.values()))
    return [Run(*pair) for pair in zip(folders.values(), names, strict=True)]


def read_run(run: Run, **roots: str | Path | None) -> None:
    """Fill in the config, the checkpoint and the curves. ``roots`` move the data."""
    with run.optional('config'):
        if not (config := _saved_config(run.folder)):
            raise InputError(f'{run.folder} lacks the one that training saved.')
        run.cfg = load_config(config, None, **roots)
    with run.optional('curves'):
        run.curves = read_curves(run.folder)
    try:
        run.checkpoint = Path(chosen_checkpoint(run.folder))
    except InputError:
        run.notes.append('No confusion, maps or features. The folder has no checkpoint.')


def _work_dirs(folder: Path, depth: int) -> Iterator[Path]:
    if log_folders(folder) or (any(folder.glob('*.pth')) and _saved_config(folder)):
        yield folder
    elif depth:
        for child in sorted(folder.glob('[!.]*')):
            if os.path.isdir(child):
                yield from _work_dirs(child, depth - 1)


def _saved_config(folder: Path) -> Path | None:
    """That of the latest training. ``mmuda test`` writes its own over the one at the top."""
    for part in reversed(log_folders(folder)):
        if all((part / 'vis_data' / name).is_file() for name in ('scalars.json', 'config.py')):
            return part / 'vis_data' / 'config.py'
    # Reading a config runs it, so the user's own scripts must not be taken for one.
    saved = [p for p in folder.glob('*.py') if re.search(rb'(?m)^work_dir ?=', p.read_bytes())]
    return max(saved, key=os.path.getmtime, default=None)


def _names(folders: list[Path]) -> list[str]:
    """The shortest end of each path that tells it from the rest, without a stage's fingerprint."""

    def endings(folder: Path) -> Iterator[str]:
        stage = re.fullmatch(r'(seed\d+|unseeded)-[0-9a-f]{10}', folder.name)
        if stage:
            yield folder.parent.name
            yield f'{folder.parent.name}/{stage[1]}'
        for count in range(2 if stage else 1, len(folder.parts)):
            yield '/'.join(folder.parts[-count:])

    choices = [list(endings(folder)) for folder in folders]
    uses = Counter(name for names in choices for name in names)
    return [
        next((name for name in names if uses[name] == 1), str(folder))
        for folder, names in zip(folders, choices, strict=True)
    ]
