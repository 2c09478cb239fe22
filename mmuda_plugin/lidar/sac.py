"""The source-aware consistency of SAC-LM (Yuan et al., 2024)."""

from collections.abc import Mapping
from typing import Any, Literal

from mmengine.registry import MODELS
from torch import Tensor

from ..errors import InputError, check_choice, check_number
from ..uda import Objective, Step, losses
from .remix import clouds, rebuilt
from .translator import ThinnedVoxels


@MODELS.register_module()
class SparsityConsistency(Objective):
    """On a target thinned to the source's density, the student imitates the whole one's teacher.

    ``KL(teacher || student)`` at the surviving voxels, averaged or summed over ``kl_classes``.
    """

    usual_name = 'sparsity'
    passes = own_passes = ('strong',)
    needs_teacher = True

    def __init__(self, *, weight: float = 0.1, kl_classes: Literal['mean', 'sum'] = 'mean') -> None:
        super().__init__()
        check_number('SparsityConsistency: weight', weight)
        check_choice('SparsityConsistency: kl_classes', kl_classes, ('mean', 'sum'))
        self.weight, self.kl_classes = weight, kl_classes

    def prepare(self, batches: Mapping[str, Any]) -> None:
        if not isinstance(batches['target'].scans[0], ThinnedVoxels):
            raise InputError(
                'SparsityConsistency needs the target thinned. Add to the config: train_dataloader '
                "= dict(dataset=dict(translator=dict(type='DensityTranslator', reverse=True)))"
            )

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        target = step.batches['target']
        (whole,) = clouds(target)
        pairs = zip(whole, target.scans, strict=True)
        thinned = [cloud.where(scan.survivors) for cloud, scan in pairs]
        step.batches[name], rows = rebuilt(target, thinned)
        taught = step.teacher('target').logits[rows]
        divergence = losses.kl_divergence(taught, step.student(name).logits, rows >= 0)
        classes = taught.shape[1] if self.kl_classes == 'mean' else 1
        return {'loss_kl': self.weight / classes * divergence}
