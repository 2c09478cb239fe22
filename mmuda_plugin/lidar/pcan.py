"""PCAN (Yuan et al., CVPR 2024): adversarial alignment class by class, guided by prototypes."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.dist import all_reduce
from mmengine.registry import MODELS
from torch import Tensor

from ..errors import check_number
from ..uda import AdversarialAlignment, Step
from ..uda.discriminators import self_information


def _group_sums(values: Tensor, groups: Tensor, classes: int) -> Tensor:
    """Sum (N, ...) values into K + 1 rows: one for each class, and the last for the rest."""
    return values.new_zeros(classes + 1, *values.shape[1:]).index_add(0, groups, values)


def updated_prototypes(
    prototypes: Tensor, seen: Tensor, sums: Tensor, counts: Tensor, max_count: float
) -> tuple[Tensor, Tensor]:
    """Running means whose memory is capped: ``eta += n / (n + A) * (mean - eta)``.

    Args:
        prototypes: (K, C) eta.
        seen: (K,) A, the voxels that each prototype stands for.
        sums: (K, C) sums of the new features.
        counts: (K,) n, how many those are.

    Returns:
        The new eta, and ``min(A + n, max_count)``.
    """
    total = seen + counts
    step = (sums - counts[:, None] * prototypes) / total.clamp(min=1)[:, None]
    return prototypes + step, total.clamp(max=max_count)


def confident_groups(logits: Tensor, max_entropy: float, min_voxels: int) -> Tensor:
    """The (N,) class of each of (N, K) logits, or K if it is unsure or of a class with few voxels.

    A voxel is sure if its entropy over log K is below ``max_entropy``.
    """
    classes = logits.shape[1]
    sure = self_information(logits).sum(1) < max_entropy
    groups = torch.where(sure, logits.argmax(1), classes)
    sizes = _group_sums(torch.ones_like(groups), groups, classes)
    return torch.where(sizes[groups] >= min_voxels, groups, classes)


def group_weights(features: Tensor, prototypes: Tensor, groups: Tensor) -> Tensor:
    """(N,) weights that sum to 1 in each of the ``confident_groups``, for (N, C) features.

    In a class, they go as ``u = 1 - cos(feature, prototype)``. Among the rest, they are equal.
    """
    # The rest get a prototype of zeros, whose cosine with anything is 0.
    directions = F.pad(F.normalize(prototypes), (0, 0, 0, 1))
    cosines = (F.normalize(features.float()) * directions.index_select(0, groups)).sum(1)
    distances = (1 - cosines).clamp(min=1e-6)
    return distances / _group_sums(distances, groups, len(prototypes)).index_select(0, groups)


@MODELS.register_module()
class PrototypeAlignment(AdversarialAlignment):
    """Sums the fooling loss over the teacher's classes, stressing voxels far from the source's.

    A prototype is the running mean of the student's features on a class's source voxels. The
    discriminator's own loss is the plain one.

    Args:
        max_entropy: The teacher's entropy, over log K, below which a voxel has a class.
        min_voxels: The voxels that a class needs in a batch to have a term of its own.
        max_count: The most past voxels that a prototype stands for when new ones arrive.
        weighted_from: The share of the run before which the loss is a plain mean.
        options: Those of :class:`AdversarialAlignment`.
    """

    needs_teacher = True
    prototypes: Tensor
    counts: Tensor

    def __init__(
        self,
        *,
        max_entropy: float = 0.05,
        min_voxels: int = 50,
        max_count: int = 100_000,
        weighted_from: float = 0.05,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        check_number('PrototypeAlignment: max_entropy', max_entropy, 0, 1)
        check_number('PrototypeAlignment: min_voxels', min_voxels, 1, whole=True)
        check_number('PrototypeAlignment: max_count', max_count, 1, whole=True)
        check_number('PrototypeAlignment: weighted_from', weighted_from, 0, 1)
        self.max_entropy, self.min_voxels = max_entropy, min_voxels
        self.max_count, self.weighted_from = max_count, weighted_from

    def setup(self, student: Any) -> None:
        super().setup(student)
        head = student.decode_head
        self.ignore_index = head.ignore_index
        self.register_buffer('prototypes', torch.zeros(head.num_classes, head.channels))
        self.register_buffer('counts', torch.zeros(head.num_classes))

    def target_weights(self, step: Step) -> tuple[Tensor | None, Tensor | None]:
        prototypes, groups = step.notes[self]
        if groups is None:
            return None, None
        # The discriminator takes a mean over the voxels, where a sum over the groups is due.
        weights = group_weights(step.student('target').features, prototypes, groups)
        return None, weights * len(weights)

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        if name == 'source':
            # The target meets the prototypes as they were before this step.
            step.notes[self] = self.prototypes.clone(), None
            self._update(step.student(name).features, step.batches[name].labels)
        if name == 'source' or step.progress < max(self.start, self.weighted_from):
            return super().forward(step, name)
        # The teacher goes first, while the student holds no activations.
        groups = confident_groups(step.teacher(name).logits, self.max_entropy, self.min_voxels)
        step.notes[self] = step.notes[self][0], groups
        confident = (groups < len(self.prototypes)).float().mean()
        return super().forward(step, name) | {'confident': confident}

    @torch.no_grad()
    def _update(self, features: Tensor, labels: Tensor) -> None:
        classes = len(self.prototypes)
        groups = torch.where(labels == self.ignore_index, classes, labels)
        # A column of ones counts the voxels, so that the ranks exchange one tensor.
        totals = _group_sums(F.pad(features.float(), (0, 1), value=1), groups, classes)
        all_reduce(totals)
        sums, counts = totals[:-1, :-1], totals[:-1, -1]
        moved, seen = updated_prototypes(self.prototypes, self.counts, sums, counts, self.max_count)
        self.prototypes.copy_(moved)
        self.counts.copy_(seen)
