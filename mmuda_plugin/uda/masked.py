"""MIC's masked consistency (Hoyer et al., CVPR 2023), on pixels or on voxels."""

from contextlib import nullcontext
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor

from ..errors import check_choice, check_number
from . import losses
from .objectives import Objective
from .statistics import statistics_momentum
from .step import Step


@MODELS.register_module()
class MaskedConsistency(Objective):
    """Cross-entropy on a masked target, against the pseudo labels of the whole one.

    It goes on top of any host that makes pseudo labels, and costs one pass of the student.

    Args:
        masker: The config of a module. ``masker(target_batch, pseudo_labels)`` gives the masked
            batch, with its ``labels`` and ``weights``.
        update_statistics: Whether masked batches enter BatchNorm's running statistics, with which
            inference normalises whole inputs.
    """

    usual_name = 'masked'
    passes = own_passes = ('masked',)

    def __init__(
        self, *, masker: dict, weight: float = 1.0, update_statistics: bool = True
    ) -> None:
        super().__init__()
        check_number('MaskedConsistency: weight', weight)
        check_choice('MaskedConsistency: update_statistics', update_statistics, (True, False))
        self.weight, self.update_statistics = weight, update_statistics
        self.masker = MODELS.build(masker)

    def setup(self, student: Any) -> None:
        self.ignore_index = student.decode_head.ignore_index

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        with torch.no_grad():
            masked = step.batches[name] = self.masker(step.batches['target'], step.pseudo_labels)
        student = step.model.student
        with nullcontext() if self.update_statistics else statistics_momentum(student, 0.0):
            output = step.student(name)
        loss = losses.segmentation_loss(
            output, masked.labels, masked.weights, ignore_index=self.ignore_index, mean_over='all'
        )
        return {'loss_ce': self.weight * loss}
