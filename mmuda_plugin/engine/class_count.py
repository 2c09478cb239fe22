"""Compare the head's classes with those of every data set, before the first step."""

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ..errors import InputError
from .hooks import unwrapped_model


@HOOKS.register_module()
class ClassCountHook(Hook):
    """A batch shows its own class count, but the first validation batch may be a day away."""

    priority = 'HIGHEST'

    def before_train(self, runner: Runner) -> None:
        _check(runner, 'train')
        if runner.val_loop is None:
            return
        trained, scored = _classes(runner, 'train'), _classes(runner, 'val')
        if trained and scored and trained != scored:
            raise InputError(
                f'train_dataloader.dataset has the classes {trained}, but val_dataloader.dataset '
                f'has {scored}. Give both data sets the same `classes`.'
            )

    def before_test(self, runner: Runner) -> None:
        _check(runner, 'test')


def _classes(runner: Runner, stage: str) -> list[str]:
    dataset = getattr(runner, f'{stage}_dataloader').dataset
    return list(getattr(dataset, 'metainfo', {}).get('classes', ()))


def _check(runner: Runner, stage: str) -> None:
    model = unwrapped_model(runner)
    head = getattr(getattr(model, 'student', model), 'decode_head', None)
    outputs, count = getattr(head, 'num_classes', None), len(_classes(runner, stage))
    if outputs and count and outputs != count:
        raise InputError(
            f'{stage}_dataloader.dataset has {count} classes, but the head has {outputs}. Set '
            f"model.student.decode_head.num_classes={count}, or change the data set's `classes`."
        )
