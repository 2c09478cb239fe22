"""Stage 1: prototypical pseudo label denoising, and structure learning."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmengine.dataset import pseudo_collate
from mmengine.dist import all_reduce, get_dist_info
from mmengine.registry import MODELS
from mmengine.runner import Runner
from torch import Tensor
from torch.utils.data import DataLoader

from ...engine.hooks import unwrapped_model
from ...errors import InputError, check_number
from ...uda import PseudoLabels, Segmentation, Step, losses
from . import prototypes as maths
from .stage import Stage
from .whole import require_whole_image, whole_batch, whole_to_crop

_LOG_INTERVAL = 100


class _Targets(NamedTuple):
    """What a step learns from, on the weak view.

    Attributes:
        labels: (B, H, W), denoised.
        changed: The share of them that is not the warm-up network's own choice.
        affinity: The momentum network's (B, K, H / stride, W / stride) ``prototype_logits``.
        prototypes: As they were before this step's update.
    """

    labels: Tensor
    changed: Tensor
    affinity: Tensor
    prototypes: Tensor


@MODELS.register_module()
class PrototypeDenoising(Stage):
    """Self-training on the warm-up network's softmax, reweighted by distances to class prototypes.

    The warm-up network is the student as ``load_from`` leaves it. The momentum network is the
    model's teacher. Both see the whole image, which ``KeepWholeImage`` supplies.

    Args:
        ce_weight: Alpha of the symmetric cross-entropy.
        rce_weight: Its beta.
        regulariser_weight: Of the mean of ``-log p``.
        structure_weight: Of the KL between the views' prototype weights. 0 skips the strong view.
        temperature: Tau.
        prototype_decay: A prototype's own share in the update by one image.
        min_pixels: The cells of the head's output that a class needs for an image to count.
        stride: Distances to the prototypes are measured at every this many pixels of a crop.
        strong_view: The config of the strong augmentation.
    """

    usual_name = 'denoising'
    needs_teacher = True
    prototypes: Tensor

    def __init__(
        self,
        *,
        ce_weight: float = 0.1,
        rce_weight: float = 1.0,
        regulariser_weight: float = 0.1,
        structure_weight: float = 10.0,
        temperature: float = 1.0,
        prototype_decay: float = 0.9999,
        min_pixels: int = 10,
        stride: int = 4,
        strong_view: Mapping = MappingProxyType({'type': 'StrongView'}),
    ) -> None:
        super().__init__(strong_view)
        self.weights = dict(
            ce=ce_weight, rce=rce_weight, regulariser=regulariser_weight, structure=structure_weight
        )
        for name, weight in self.weights.items():
            check_number(f'PrototypeDenoising: {name}_weight', weight)
        check_number('PrototypeDenoising: temperature', temperature, 1e-6)
        check_number('PrototypeDenoising: prototype_decay', prototype_decay, 0, 1)
        check_number('PrototypeDenoising: min_pixels', min_pixels, 1, whole=True)
        check_number('PrototypeDenoising: stride', stride, 1, whole=True)
        self.temperature, self.prototype_decay = temperature, prototype_decay
        self.min_pixels, self.stride = min_pixels, stride
        self.passes = ('target', 'strong') if structure_weight else ('target',)

    def setup(self, student: Any) -> None:
        super().setup(student)
        head = student.decode_head
        self.align_corners = head.align_corners
        self.register_buffer('prototypes', torch.zeros(head.num_classes, head.channels))

    def begin(self, runner: Runner) -> None:
        # The Runner has no public sign of this.
        if not runner._has_loaded:
            raise InputError(
                'PrototypeDenoising starts from a trained network. Add to the config: '
                "load_from = 'WARM_UP_CHECKPOINT.pth'"
            )
        self.previous.load_state_dict(unwrapped_model(runner).student.state_dict())
        # The Runner's conversion to SyncBatchNorm leaves new layers in training mode.
        self.previous.eval()
        # With no target, the model's own check names the line to add.
        if 'target' in getattr(runner.train_dataloader.dataset, 'domains', ()):
            self._initialise_prototypes(runner)

    @torch.no_grad()
    def _initialise_prototypes(self, runner: Runner) -> None:
        """Average the warm-up network's class means over the target. The ranks share the work."""
        target = runner.train_dataloader.dataset.domains['target']
        rank, ranks = get_dist_info()
        loader = DataLoader(
            target,
            sampler=range(rank, len(target), ranks),
            num_workers=runner.train_dataloader.num_workers,
            collate_fn=pseudo_collate,
        )
        sums, counts = torch.zeros_like(self.prototypes), torch.zeros_like(self.prototypes[:, 0])
        for done, data in enumerate(loader, 1):
            batch = whole_batch(data['data_samples'], unwrapped_model(runner))
            output = batch.segment(self.previous)
            means, found = maths.class_means(output.features, output.logits, self.min_pixels)
            sums, counts = sums + means, counts + found
            if done in (1, len(loader)) or done % _LOG_INTERVAL == 0:
                runner.logger.info(f'Initialising the prototypes: image {done} of {len(loader)}')
        all_reduce(sums)
        all_reduce(counts)
        self.prototypes.copy_(sums / counts[:, None].clamp(min=1))
        names = target.metainfo['classes']
        if absent := [name for name, count in zip(names, counts, strict=False) if not count]:
            runner.logger.warning(
                f'The warm-up network finds no {", ".join(absent)} in the target. Their prototypes '
                'start at zero, and they are unlikely to be learnt.'
            )

    def prepare(self, batches: Mapping[str, Any]) -> None:
        require_whole_image(batches['target'].samples[0])

    def pseudo_labels(self, step: Step) -> PseudoLabels:
        labels, valid = self._targets(step).labels, step.batches['target'].valid
        return PseudoLabels(labels, (torch.ones_like(labels) if valid is None else valid).float())

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        targets = self._targets(step)
        if name == 'strong':
            return {'loss_structure': self.weights['structure'] * self._structure(step, targets)}
        labels, output = self._trusted_labels(step), step.student(name)
        terms = {
            'ce': losses.segmentation_loss(output, labels, ignore_index=self.ignore_index),
            'rce': maths.reverse_cross_entropy(output.dense_logits, labels, self.ignore_index),
        }
        if self.weights['regulariser']:
            terms['regulariser'] = maths.uniform_regulariser(output.dense_logits)
        weighted = {f'loss_{key}': self.weights[key] * term for key, term in terms.items()}
        return weighted | {'changed': targets.changed}

    def _structure(self, step: Step, targets: _Targets) -> Tensor:
        strong, shape = self._add_strong_view(step), targets.affinity.shape[2:]
        features = self._resized(step.student('strong').features, shape)
        student = maths.prototype_logits(features, targets.prototypes, self.temperature)
        mask = self._resized(step.batches['strong'].valid[:, None].float(), shape)[:, 0] > 0.5
        teacher = strong.follow(targets.affinity, self.align_corners)
        return maths.class_mean_kl(teacher, student, mask)

    @torch.no_grad()
    def _targets(self, step: Step) -> _Targets:
        """Denoise the target batch and update the prototypes, once a step."""
        if self in step.notes:
            return step.notes[self]
        samples, size = step.batches['target'].samples, step.batches['target'].images.shape[2:]
        whole, prototypes = whole_batch(samples, step.model), self.prototypes.clone()
        initial = whole.segment(self.previous).logits.float().softmax(1)
        initial = whole_to_crop(initial, samples, size, self.align_corners)
        # Not through step.teacher, which would hold these large maps for the rest of the step.
        momentum = whole.segment(step.model.teacher.segmentor)
        shape = [max(side // self.stride, 2) for side in size]
        features = whole_to_crop(momentum.features, samples, shape, self.align_corners)
        affinity = maths.prototype_logits(features, prototypes, self.temperature)
        labels = maths.denoised_labels(self._resized(affinity, size), initial)
        self._move_prototypes(momentum)
        changed = (labels != initial.argmax(1)).float().mean()
        step.notes[self] = _Targets(labels, changed, affinity, prototypes)
        return step.notes[self]

    def _move_prototypes(self, momentum: Segmentation) -> None:
        sums, counts = maths.class_means(momentum.features, momentum.logits, self.min_pixels)
        all_reduce(sums)
        all_reduce(counts)
        moved = maths.moved_prototypes(self.prototypes, sums, counts, self.prototype_decay)
        self.prototypes.copy_(moved)

    def _resized(self, maps: Tensor, shape: torch.Size) -> Tensor:
        return F.interpolate(maps, shape, mode='bilinear', align_corners=self.align_corners)
