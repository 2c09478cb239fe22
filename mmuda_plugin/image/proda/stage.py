"""What the stages after the warm-up share: a frozen earlier network, and the hook that sets it."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar

import torch
from mmengine.registry import HOOKS, MODELS
from mmengine.runner import Runner
from torch import Tensor

from ...engine.hooks import TeacherHook, unwrapped_model
from ...errors import InputError
from ...uda import Objective, Step
from .strong import Strong

_NEED = "the previous stage's network"


class Stage(Objective):
    """A host that learns on a strong view, from the frozen network of the stage before it.

    Attributes:
        previous: That network. It is saved and resumed with the model.
        begun: Whether ``begin`` has run, in this run or in the one that it resumes.
    """

    makes_pseudo_labels = True
    needs: ClassVar = {_NEED: "default_hooks = dict(teacher=dict(type='ProDAHook'))"}
    begun: Tensor

    def __init__(self, strong_view: Mapping) -> None:
        super().__init__()
        self.strong_view = MODELS.build(dict(strong_view))
        self.register_buffer('begun', torch.tensor(False))

    def setup(self, student: Any) -> None:
        self.ignore_index = student.decode_head.ignore_index
        self.previous = self._previous_network(student).requires_grad_(False)
        self.train()

    def _previous_network(self, student: Any) -> Any:
        return deepcopy(student)

    def train(self, mode: bool = True) -> 'Stage':
        """Hold the frozen network in eval mode."""
        return super().train(False)

    def begin(self, runner: Runner) -> None:
        """Set the state at the start of a new run, once ``load_from`` has been read."""
        raise NotImplementedError

    def _add_strong_view(self, step: Step) -> Strong:
        strong = self.strong_view(step.batches['target'])
        step.batches['strong'] = strong.batch
        return strong

    def _trusted_labels(self, step: Step) -> Tensor:
        labels, weights = step.pseudo_labels
        return labels.where(weights > 0, self.ignore_index)


@HOOKS.register_module()
class ProDAHook(TeacherHook):
    """A ``TeacherHook`` that also begins ProDA's stages. A resumed run keeps its saved state."""

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        model = unwrapped_model(runner)
        model.unmet_needs.pop(_NEED, None)
        for name, objective in model.objectives.items():
            if not isinstance(objective, Stage):
                continue
            # Not by `begun`: load_from may be an earlier run of the same objective.
            if runner.iter == 0:
                objective.begin(runner)
                objective.begun.fill_(True)
            elif not objective.begun:
                raise InputError(
                    f'The resumed checkpoint has no state for model.objectives.{name}. To start a '
                    'stage from it, set load_from to it and leave out --resume.'
                )
