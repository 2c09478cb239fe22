"""Hooks that keep the teacher and the work directory up to date."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.registry import HOOKS
from mmengine.runner import Runner


def unwrapped_model(runner: Runner) -> Any:
    """The runner's model, without its distributed wrapper."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@HOOKS.register_module()
class TeacherHook(Hook):
    """Starts the teacher from the student, and updates it after each optimiser step."""

    def before_train(self, runner: Runner) -> None:
        model = unwrapped_model(runner)
        if model.teacher is None:
            return
        # By now load_from has been read. A resumed run has a teacher of its own.
        if runner.iter == 0:
            model.teacher.copy(model.student, model.extensions)
        # Iterations that only accumulate, or that the AMP scaler skips, do not reach this.
        self._handle = runner.optim_wrapper.optimizer.register_step_post_hook(
            lambda *_: model.teacher.update(model.student, model.extensions)
        )
        model.unmet_needs.pop('teacher updates', None)

    def after_train(self, runner: Runner) -> None:
        if unwrapped_model(runner).teacher is not None:
            self._handle.remove()


class WorkDirHook(Hook):
    """Writes ``metrics.json``, and moves an earlier run's results out of a new run's way."""

    def before_train(self, runner: Runner) -> None:
        if runner.iter == 0:
            self._set_aside(runner, 'iter_*.pth', 'epoch_*.pth', 'best_*.pth', 'last_checkpoint')

    def before_test(self, runner: Runner) -> None:
        self._set_aside(runner)

    @master_only
    def _set_aside(self, runner: Runner, *patterns: str) -> None:
        work_dir = Path(runner.work_dir)
        earlier = [
            path for pattern in ('metrics.json', *patterns) for path in work_dir.glob(pattern)
        ]
        if earlier:
            folder = Path(tempfile.mkdtemp(prefix=f'before_{runner.timestamp}_', dir=work_dir))
            folder.chmod(work_dir.stat().st_mode)
            for path in earlier:
                path.rename(folder / path.name)
            runner.logger.warning(f"An earlier run's results were moved to {folder}.")

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        report: dict[str, Any] = {}
        for key, value in (metrics or {}).items():
            group, _, name = key.partition('.')
            value = None if isinstance(value, float) and math.isnan(value) else value
            (report.setdefault(group, {}) if name else report)[name or group] = value
        text = json.dumps(report, indent=2, default=float)
        Path(runner.work_dir, 'metrics.json').write_text(text + '\n')

    after_test_epoch = after_val_epoch
