"""Which batches BatchNorm's running statistics follow."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..errors import check_number
from . import losses
from .objectives import Objective
from .step import Step


@contextmanager
def statistics_momentum(network: nn.Module, momentum: float) -> Iterator[None]:
    """BatchNorm still normalises by the batch. At 0, its running statistics stay as they are."""
    momenta = {norm: norm.momentum for norm in network.modules() if isinstance(norm, _BatchNorm)}
    for norm in momenta:
        norm.momentum = momentum
    try:
        yield
    finally:
        for norm, own in momenta.items():
            norm.momentum = own


@MODELS.register_module()
class TargetStatistics(Objective):
    """Has the student's running statistics follow the plain target alone (AdaBN, Li et al., 2016).

    They would otherwise blend the source, the mixes and the second view, none of which inference
    sees. It has no loss, and costs one forward pass.

    Args:
        momentum: The share of each batch in the statistics.
    """

    usual_name = 'statistics'
    passes = ('joint',)
    owns_statistics = True

    def __init__(self, *, momentum: float = 0.04) -> None:
        super().__init__()
        check_number('TargetStatistics: momentum', momentum, 1e-6, 1)
        self.momentum = momentum

    @torch.no_grad()
    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        with statistics_momentum(step.model.student, self.momentum):
            output = step.batches['target'].plain().segment(step.model.student)
        return {'entropy': losses.entropy(output.logits)}
