"""The mean teacher."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..errors import check_choice, check_number


class Teacher(nn.Module):
    """An exponential moving average of the student, and of the modules that run inside it.

    Args:
        ema_decay: The teacher's own share in an update. Update t uses
            ``min(ema_decay, t / (t + 1))``, so that the starting weights fade quickly.
        interval: The optimiser steps from one update to the next. t counts steps, not updates.
        batch_norm: ``'averaged'`` normalises with the average of the student's running statistics,
            and ``'batch'`` with each batch's own. All other layers stay in eval mode.
    """

    def __init__(
        self,
        student: nn.Module,
        extensions: Mapping[str, nn.Module],
        *,
        ema_decay: float = 0.999,
        interval: int = 1,
        batch_norm: Literal['averaged', 'batch'] = 'averaged',
    ) -> None:
        super().__init__()
        check_number('model.teacher.ema_decay', ema_decay, 0, 1)
        check_choice('model.teacher.batch_norm', batch_norm, ('averaged', 'batch'))
        check_number('model.teacher.interval', interval, 1, whole=True)
        self.ema_decay, self.interval, self.batch_norm = ema_decay, interval, batch_norm
        self.segmentor = deepcopy(student)
        self.extensions = nn.ModuleDict(deepcopy(dict(extensions)))
        self.updates = 0
        self.requires_grad_(False)
        self.train()

    def train(self, mode: bool = True) -> 'Teacher':
        """Hold the teacher's mode, which the loop would otherwise reset at every iteration."""
        super().train(False)
        if mode and self.batch_norm == 'batch':
            for module in self.modules():
                if isinstance(module, _BatchNorm):
                    module.train()
        return self

    @torch.no_grad()
    def copy(self, student: nn.Module, extensions: Mapping[str, nn.Module]) -> None:
        """Start again from the student."""
        for own, other in self._pairs(student, extensions):
            own.copy_(other)
        self.updates = 0

    @torch.no_grad()
    def update(self, student: nn.Module, extensions: Mapping[str, nn.Module]) -> None:
        """Move weights and floating-point buffers one step towards the student's."""
        self.updates += 1
        if self.updates % self.interval:
            return
        share = max(1 - self.ema_decay, 1 / (self.updates + 1))
        pairs = [pair for pair in self._pairs(student, extensions) if pair[0].is_floating_point()]
        torch._foreach_lerp_([own for own, _ in pairs], [other for _, other in pairs], share)

    def _pairs(
        self, student: nn.Module, extensions: Mapping[str, nn.Module]
    ) -> list[tuple[Tensor, Tensor]]:
        own = _tensors(self.segmentor, *self.extensions.values())
        return list(zip(own, _tensors(student, *extensions.values()), strict=True))

    # The count is saved as state, but kept off the device, where reading it would stall a GPU.
    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.updates)

    def set_extra_state(self, state: Tensor) -> None:
        self.updates = int(state)


def _tensors(*modules: nn.Module) -> list[Tensor]:
    return [tensor for module in modules for tensor in (*module.parameters(), *module.buffers())]
