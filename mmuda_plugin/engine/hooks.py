"""The hook that keeps the teacher up to date."""

from typing import Any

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

        # Iterations that only accumulate do not reach this, nor do most that the AMP scaler skips.
        def after_step(optimizer: Any, *_: Any) -> None:
            # A fused optimiser is always called, and told whether to skip.
            if not getattr(optimizer, 'found_inf', None):
                model.teacher.update(model.student, model.extensions)

        self._handle = runner.optim_wrapper.optimizer.register_step_post_hook(after_step)
        model.unmet_needs.pop('teacher updates', None)

    def after_train(self, runner: Runner) -> None:
        if unwrapped_model(runner).teacher is not None:
            self._handle.remove()
