"""Stages 2 and 3: distillation of the previous stage into a student."""

from collections.abc import Mapping
from copy import deepcopy
from os import PathLike
from types import MappingProxyType
from typing import Any

import torch
from mmengine.registry import MODELS
from mmengine.runner import CheckpointLoader, Runner
from torch import Tensor

from ...errors import InputError, check_number
from ...uda import PseudoLabels, Step, losses
from ...uda.weights import FORMAT_VERSION, fit_weights
from .prototypes import class_mean_kl
from .stage import Stage


@MODELS.register_module()
class ProDADistillation(Stage):
    """On the strong view: cross-entropy on the previous stage's stored labels, and KL from it.

    Args:
        checkpoint: The previous stage's, or a plain segmentor's. It is read when a run starts, and
            not on resuming.
        network: The config of the segmentor in it, if that is not the student's.
        threshold: The stored confidence above which a label is used.
        strong_view: The config of the strong augmentation.
    """

    usual_name = 'distillation'
    passes = ('strong',)

    def __init__(
        self,
        *,
        checkpoint: str | None = None,
        network: dict | None = None,
        threshold: float = 0.95,
        ce_weight: float = 1.0,
        kl_weight: float = 1.0,
        strong_view: Mapping = MappingProxyType({'type': 'StrongView'}),
    ) -> None:
        super().__init__(strong_view)
        if not isinstance(checkpoint, str | PathLike):
            raise InputError(
                f"ProDADistillation needs the previous stage's checkpoint, not {checkpoint!r}. Add "
                "to the config: model = dict(objectives=dict(distillation=dict(checkpoint='PATH')))"
            )
        check_number('ProDADistillation: threshold', threshold, 0, 1)
        check_number('ProDADistillation: ce_weight', ce_weight)
        check_number('ProDADistillation: kl_weight', kl_weight)
        self.checkpoint, self.network, self.threshold = str(checkpoint), network, threshold
        self.ce_weight, self.kl_weight = ce_weight, kl_weight

    def _previous_network(self, student: Any) -> Any:
        if self.network is None:
            return super()._previous_network(student)
        network = MODELS.build(deepcopy(self.network))
        if (found := network.decode_head.num_classes) != student.decode_head.num_classes:
            raise InputError(
                f'ProDADistillation: network has {found} classes, but the student has '
                f'{student.decode_head.num_classes}. Give both heads the same num_classes.'
            )
        return network

    def begin(self, runner: Runner) -> None:
        own = self.previous.state_dict(prefix='student.')
        try:
            saved = CheckpointLoader.load_checkpoint(self.checkpoint, map_location='cpu')
            version = {'format_version': torch.tensor(FORMAT_VERSION)}
            fitted = fit_weights(saved.get('state_dict', saved), own | version)
        except (InputError, FileNotFoundError) as error:
            raise InputError(
                f'ProDADistillation cannot read the previous stage from {self.checkpoint}. {error} '
                'The keys are `checkpoint` and `network` in model.objectives.distillation.'
            ) from error
        self.previous.load_state_dict({key.removeprefix('student.'): fitted[key] for key in own})

    def prepare(self, batches: Mapping[str, Any]) -> None:
        if batches['target'].stored is None:
            raise InputError(
                "ProDADistillation needs the previous stage's labels. Run `mmuda pseudo-label "
                f'CONFIG {self.checkpoint} --flip --out DIR`, and add to the config: '
                "train_dataloader = dict(dataset=dict(target=dict(pseudo_labels='DIR')))"
            )

    def pseudo_labels(self, step: Step) -> PseudoLabels:
        batch = step.batches['target']
        labels, confidence = batch.stored
        weights = (confidence > self.threshold).float()
        return PseudoLabels(labels, weights if batch.valid is None else weights * batch.valid)

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        strong = self._add_strong_view(step)
        labels = strong.labels(self._trusted_labels(step), self.ignore_index)
        with torch.no_grad():
            taught = strong.batch.segment(self.previous).dense_logits
        output = step.student(name)
        loss = losses.segmentation_loss(output, labels, ignore_index=self.ignore_index)
        return {
            'loss_ce': self.ce_weight * loss,
            'loss_kl': self.kl_weight * class_mean_kl(taught, output.dense_logits),
            'confident': step.pseudo_labels.weights.mean(),
        }
