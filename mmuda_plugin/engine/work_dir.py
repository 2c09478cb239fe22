"""What goes into a work directory, and what may come out of it."""

import inspect
import json
import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mmengine.dist import all_gather_object, master_only
from mmengine.hooks import CheckpointHook, Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ..compat.checkpoint_files import saved_step
from ..errors import InputError
from ..files import write_atomically
from .hooks import unwrapped_model
from .trained import accept_export

LOCK_SECONDS = 8
_RANKS = 'RANK', 'SLURM_PROCID', 'OMPI_COMM_WORLD_RANK'


@contextmanager
def claimed(work_dir: str) -> Iterator[None]:
    """Keep a second run out of the work directory, where it would move this one's checkpoints."""
    # The ranks have not met yet, as a Runner writes to the folder when it is built.
    rank = next((os.environ[name] for name in _RANKS if name in os.environ), '0')
    with ExitStack() as stack:
        try:
            # Some cluster file systems have no locks. A killed run's loaders take a moment to go.
            with suppress(NotImplementedError):
                if rank == '0':
                    stack.enter_context(FileLock(Path(work_dir, '.training.lock'), LOCK_SECONDS))
        except Timeout as error:
            raise InputError(
                f'Another run is training in {work_dir}. Stop it, or give another --work-dir.'
            ) from error
        yield


@HOOKS.register_module()
class WorkDirHook(Hook):
    """Writes ``metrics.json``, and keeps checkpoints from harm.

    Another run's results are moved out of the way. Broken weights are not saved, and a checkpoint
    that cannot continue this run is not resumed.
    """

    # After the checkpoint hook has chosen its folder.
    priority = 'LOWEST'
    _resumed_from: Path | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        accept_export(checkpoint, unwrapped_model(runner))
        if not runner._resume:
            return
        self._resumed_from = Path(runner._load_from or Path(runner.work_dir, 'latest checkpoint'))
        own, saved = unwrapped_model(runner).state_dict(), checkpoint.get('state_dict', {})
        if lacking := [key for key in ('optimizer', 'message_hub') if key not in checkpoint]:
            cause = f'it has no {lacking[0]} state'
        elif odd := _shapes(own) ^ _shapes(saved):
            cause = f'it is from another method or network, and differs in {min(odd)[0]}'
        else:
            # How the optimiser runs goes with this machine and this torch, not with the saved ones.
            groups = checkpoint['optimizer']['param_groups'], runner.optim_wrapper.param_groups
            for old, new in zip(*groups, strict=False):
                old.update({key: new[key] for key in ('fused', 'foreach') if key in new})
            return
        raise InputError(
            f'{self._resumed_from} cannot be resumed: {cause}. To start a new run from its '
            'weights, leave out --resume and set load_from to it.'
        )

    def before_train(self, runner: Runner) -> None:
        hooks = [hook for hook in runner.hooks if isinstance(hook, CheckpointHook)]
        for hook in hooks:
            # These would otherwise fail at the first save.
            if unknown := hook.args.keys() - inspect.signature(runner.save_checkpoint).parameters:
                raise InputError(
                    f'default_hooks.checkpoint has no argument {min(unknown)}. Check the spelling.'
                )
        # This also waits for any rank that still reads a file which is about to move.
        if len(set(starts := all_gather_object(runner.iter))) > 1:
            raise InputError(
                f'The ranks would start at the iterations {starts}, as they found different '
                f'checkpoints. Put {runner.work_dir} on a disk that all machines share.'
            )
        folders = {Path(path).resolve() for path in (runner.work_dir, *(h.out_dir for h in hooks))}
        is_same_run = self._resumed_from and self._resumed_from.parent.resolve() in folders
        own_names = [re.sub(r'\{.*?\}', '*', hook.filename_tmpl) for hook in hooks]
        patterns = {'iter_*.pth', 'epoch_*.pth', 'best_*.pth', *own_names}
        for folder in folders:
            _clear(runner, folder, patterns, bool(is_same_run))

    def before_test(self, runner: Runner) -> None:
        _set_aside(runner, [*Path(runner.work_dir).glob('metrics.json')])

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        # A finite loss can have infinite gradients, which shows only in the next iteration's loss.
        for key, value in checkpoint['state_dict'].items():
            if value.is_floating_point() and not value.isfinite().all():
                raise FloatingPointError(
                    f'{key} became NaN or infinite, and was not saved. Lower the learning rate, '
                    'and resume from the last checkpoint.'
                )

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        report: dict[str, Any] = {}
        for key, value in (metrics or {}).items():
            group, _, name = key.partition('.')
            value = None if isinstance(value, float) and math.isnan(value) else value
            (report.setdefault(group, {}) if name else report)[name or group] = value
        text = json.dumps(report, indent=2, default=float) + '\n'
        write_atomically(Path(runner.work_dir, 'metrics.json'), text.encode())

    after_test_epoch = after_val_epoch


def _shapes(state: dict) -> set[tuple[str, tuple]]:
    return {(key, tuple(value.shape)) for key, value in state.items()}


@master_only
def _clear(runner: Runner, folder: Path, patterns: set[str], is_same_run: bool) -> None:
    """Move away the checkpoints that do not lead up to now, and delete those left half written."""
    for draft in folder.glob('.*.pth.[0-9]*'):
        draft.unlink()
    found = sorted({path for pattern in patterns for path in folder.glob(pattern)}, key=saved_step)
    if is_same_run:
        now = {path: runner.epoch if 'epoch' in path.name else runner.iter for path in found}
        found = [path for path in found if saved_step(path) > now[path]]
    if found or not is_same_run:
        _set_aside(runner, [*folder.glob('last_checkpoint'), *folder.glob('metrics.json'), *found])


@master_only
def _set_aside(runner: Runner, paths: list[Path]) -> None:
    if not paths:
        return
    folder = Path(tempfile.mkdtemp(prefix=f'before_{runner.timestamp}_', dir=paths[0].parent))
    folder.chmod(folder.parent.stat().st_mode)
    for path in paths:
        path.rename(folder / path.name)
    runner.logger.warning(f"An earlier run's results were moved to {folder}.")
