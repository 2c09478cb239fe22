"""Training on the target's pseudo labels, plain or mixed with the source."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Literal

import torch
from mmengine.registry import MODELS
from torch import Tensor

from ..errors import InputError, check_choice, check_number
from . import losses
from .dice import soft_dice
from .objectives import Objective
from .quantiles import ClassQuantiles
from .step import Batch, PseudoLabels, Step


@MODELS.register_module()
class SelfTraining(Objective):
    """A segmentation loss on pseudo labels. GANDA Eq. 1.

    Args:
        labels: ``'teacher'`` takes the mean teacher's, and ``'stored'`` those that
            ``mmuda pseudo-label`` wrote.
        threshold: The probability from which a label is confident.
        weighting: ``'mask'`` uses the confident labels alone. ``'share'`` uses all, weighted by the
            share of the batch that is confident, as DACS does.
        mixer: The config of a module that mixes the two batches. The loss is then on the mix.
        balance: The share of each class's labels that counts as confident even below
            ``threshold``, so that the easy classes do not crowd out the rest.
        loss: Cross-entropy as a mean over ``'all'`` elements or the ``'labelled'`` ones, or
            CoSMix's ``'dice'``.
    """

    usual_name = 'self_training'
    makes_pseudo_labels = True

    def __init__(
        self,
        *,
        weight: float = 1.0,
        labels: Literal['teacher', 'stored'] = 'teacher',
        threshold: float = 0.9,
        weighting: Literal['mask', 'share'] = 'mask',
        mixer: dict | None = None,
        balance: float = 0.0,
        loss: Literal['all', 'labelled', 'dice'] = 'all',
    ) -> None:
        super().__init__()
        check_number('SelfTraining: weight', weight)
        check_choice('SelfTraining: labels', labels, ('teacher', 'stored'))
        check_number('SelfTraining: threshold', threshold, 0, 1)
        check_choice('SelfTraining: weighting', weighting, ('mask', 'share'))
        check_number('SelfTraining: balance', balance, 0, 1)
        check_choice('SelfTraining: loss', loss, ('all', 'labelled', 'dice'))
        self.weight, self.threshold, self.weighting = weight, threshold, weighting
        self.balance, self.loss = balance, loss
        self.needs_teacher = labels == 'teacher'
        self.mixer = None if mixer is None else MODELS.build(mixer)
        self.passes = ('target',) if mixer is None else (getattr(self.mixer, 'pass_name', 'mixed'),)
        self.own_passes = () if mixer is None else self.passes

    def setup(self, student: Any) -> None:
        self.ignore_index = student.decode_head.ignore_index
        if self.balance:
            self.quantiles = ClassQuantiles(student.decode_head.num_classes)

    def prepare(self, batches: Mapping[str, Batch]) -> None:
        if not self.needs_teacher and batches['target'].stored is None:
            raise InputError(
                "SelfTraining with labels='stored' needs the folder that `mmuda pseudo-label` "
                'wrote. Set train_dataloader.dataset.target.pseudo_labels to it.'
            )

    def pseudo_labels(self, step: Step) -> PseudoLabels:
        batch = step.batches['target']
        if self.needs_teacher:
            confidence, labels = step.teacher('target').dense_logits.float().softmax(1).max(1)
        else:
            labels, confidence = batch.stored
        threshold: Any = self.threshold
        if self.balance:
            self.quantiles.update(labels, confidence, batch.valid)
            by_class = self.quantiles(self.balance).clamp(max=self.threshold)
            threshold = by_class[labels.clamp(max=len(by_class) - 1)]
        weights = (confidence >= threshold).float()
        if self.weighting == 'share':
            weights = weights.mean().expand_as(weights)
        return PseudoLabels(labels, weights if batch.valid is None else weights * batch.valid)

    @torch.no_grad()
    def batch(self, step: Step) -> Batch:
        """The batch to train on, with its ``labels`` and ``weights``: the target, or the mix."""
        source, target, pseudo = step.batches['source'], step.batches['target'], step.pseudo_labels
        if self.mixer is not None:
            return self.mixer(source, target, pseudo)
        target = copy(target)
        target.labels, target.weights = pseudo
        return target

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        batch: Any = self.batch(step)
        step.batches.setdefault(name, batch)
        output, options = step.student(name), dict(ignore_index=self.ignore_index)
        if self.loss == 'dice':
            loss = soft_dice(output.dense_logits, batch.labels, batch.weights, **options)
        else:
            # An element without weight is not labelled, and must not dilute the mean.
            labels = batch.labels.where(batch.weights > 0, self.ignore_index)
            loss = losses.segmentation_loss(
                output, labels, batch.weights, mean_over=self.loss, **options
            )
        key = 'loss_dice' if self.loss == 'dice' else 'loss_ce'
        return {key: self.weight * loss, 'confident': step.pseudo_labels.weights.mean()}
