"""mmengine deletes old checkpoints first, writes the new one in place, and saves its full path."""

import io
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import torch
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner, runner

from ..files import write_atomically

_stock_save, _stock_latest = runner.save_checkpoint, runner.find_latest_checkpoint


def saved_step(path: Path) -> int:
    """The iteration or epoch in a checkpoint's name, or 0."""
    return int(re.findall(r'\d+', f'0 {path.stem}')[-1])


def latest_checkpoint(work_dir: str) -> str | None:
    """The newest checkpoint of a run. Its ``last_checkpoint`` file can lag, or point elsewhere."""
    paths = [
        path
        for path in Path(work_dir).glob('*.pth')
        if re.fullmatch(r'(iter|epoch)_\d+', path.stem)
    ]
    if paths:
        return str(max(paths, key=saved_step))
    # The hook may have a folder or a pattern of its own.
    if not (pointer := _stock_latest(work_dir)):
        return None
    moved = Path(work_dir, Path(pointer).name)
    return str(moved) if moved.exists() else pointer


def save_now(run: Runner) -> str:
    """Write a checkpoint between two iterations, and return its path."""
    meta = dict(epoch=run.epoch, iter=run.iter)
    for hook in run.hooks:
        if isinstance(hook, CheckpointHook) and not hook.by_epoch:
            hook._save_checkpoint_with_step(run, run.iter, meta)
            return hook.last_ckpt
    run.save_checkpoint(run.work_dir, name := f'iter_{run.iter}.pth', meta=meta, by_epoch=False)
    return str(Path(run.work_dir, name))


def _save(checkpoint: dict, filename: str, **options: Any) -> None:
    if '://' in filename:
        return _stock_save(checkpoint, filename, **options)
    # In memory first: torch's own writer reports a full disk as a failed assertion.
    torch.save(checkpoint, content := io.BytesIO())
    write_atomically(Path(filename), content.getbuffer())


class _Removals(LocalBackend):
    """Notes what a hook removes. A saved path may be from before the folder was moved or copied."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def isfile(self, filepath: str) -> bool:
        return True

    def remove(self, filepath: str) -> None:
        self.names.append(Path(filepath).name)


def _removing_last(save: Callable) -> Callable:
    @wraps(save)
    def saving(hook: CheckpointHook, *arguments: Any, **options: Any) -> None:
        if type(backend := getattr(hook, 'file_backend', None)) is not LocalBackend:
            return save(hook, *arguments, **options)
        hook.file_backend = removals = _Removals()
        try:
            save(hook, *arguments, **options)
        finally:
            hook.file_backend = backend
        # A second validation at one iteration can replace the best checkpoint under its own name.
        best = getattr(hook, 'best_ckpt_path_dict', None) or {
            '': getattr(hook, 'best_ckpt_path', '')
        }
        for name in {*removals.names} - {Path(path or '').name for path in best.values()}:
            Path(hook.out_dir, name).unlink(missing_ok=True)

    return saving


def patch() -> None:
    """Write whole files, remove old ones afterwards, and look for the latest by name."""
    runner.save_checkpoint, runner.find_latest_checkpoint = _save, latest_checkpoint
    for name in '_save_checkpoint_with_step', '_save_best_checkpoint':
        setattr(CheckpointHook, name, _removing_last(getattr(CheckpointHook, name)))
