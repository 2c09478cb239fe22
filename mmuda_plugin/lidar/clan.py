"""CLAN (Luo et al., CVPR 2019): align most where two classifiers disagree."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from ..errors import InputError, check_number
from ..uda import AdversarialAlignment, Step
from ..uda.auxiliary import auxiliary_head


def disagreement(first: Tensor, second: Tensor) -> Tensor:
    """(N,) ``1 - cos(softmax a, softmax b)`` of two heads' (N, K) logits."""
    return 1 - F.cosine_similarity(first.float().softmax(1), second.float().softmax(1))


def discrepancy_loss(first: nn.Module, second: nn.Module) -> Tensor:
    """``1 + cos`` of two heads' flattened parameters, which keeps their views apart."""
    a, b = (parameters_to_vector(head.parameters()) for head in (first, second))
    return 1 + F.cosine_similarity(a, b, dim=0)


@MODELS.register_module()
class CategoryLevelAlignment(AdversarialAlignment):
    """Weights each target voxel by ``floor + gain * disagreement`` of the main and auxiliary heads.

    The student's terms fade linearly to zero over the run.

    Args:
        floor: The paper's epsilon.
        gain: Its lambda_local.
        discrepancy_weight: Of ``discrepancy_loss``.
        weighted_from: The share of the run before which all voxels count alike.
        options: Those of :class:`AdversarialAlignment`.
    """

    def __init__(
        self,
        *,
        floor: float = 0.4,
        gain: float = 40.0,
        discrepancy_weight: float = 0.02,
        weighted_from: float = 0.05,
        heads: Sequence[float] = (1, 1),
        **options: Any,
    ) -> None:
        super().__init__(heads=heads, **options)
        check_number('CategoryLevelAlignment: floor', floor)
        check_number('CategoryLevelAlignment: gain', gain)
        check_number('CategoryLevelAlignment: discrepancy_weight', discrepancy_weight)
        check_number('CategoryLevelAlignment: weighted_from', weighted_from, 0, 1)
        self.floor, self.gain = floor, gain
        self.discrepancy_weight, self.weighted_from = discrepancy_weight, weighted_from

    def target_weights(self, step: Step) -> tuple[Tensor | None, Tensor | None]:
        if step.progress < self.weighted_from:
            return None, None
        both = step.student('target').logits, auxiliary_head(step, self).logits(step, 'target')
        weights = self.floor + self.gain * disagreement(*both)
        return weights, weights

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        terms, damping = super().forward(step, name), 1 - step.progress
        if name == 'target':
            return terms | {'loss_fool': damping * terms['loss_fool']}
        twin = auxiliary_head(step, self)
        if twin.after is not None:
            raise InputError(
                'CategoryLevelAlignment compares two classifiers of the same features. '
                'Set model.objectives.auxiliary.after=None.'
            )
        apart = discrepancy_loss(step.model.student.decode_head.conv_seg, twin.head)
        return terms | {'loss_discrepancy': damping * self.discrepancy_weight * apart}
