"""CorDA (Wang et al., ICCV 2021): DACS, guided by the depth of both domains."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import InputError, as_list, check_choice, check_number
from ..uda import PseudoLabels, SelfTraining, Step
from .batch import ImageBatch
from .berhu import berhu
from .models.corda import CorDASegmentor, TaskExchange, TaskSegmentation, small_normal
from .models.deeplab import DeepLabV2Head

_DOMAINS = 'source', 'target'


def inverse_depth(metres: Tensor) -> Tensor:
    """CorDA's target ``z = 655.36 / (metres + 0.01)``, and 0 where there is no depth."""
    return torch.where(metres > 0, 655.36 / (metres + 0.01), 0)


def ease(source: Tensor, target: Tensor, truth: Tensor) -> Tensor:
    """CorDA's weight of a pixel: ``1 - |source - target| / truth``, kept from 0.001 to 1.

    The arguments are inverse depths of one shape: the two domains' decoders', and the given one.
    Where that is 0, the weight is 1.
    """
    agreement = (1 - (source - target).abs() / truth.clamp(min=1e-6)).relu()
    return torch.where(truth > 0, (agreement + 0.001).clamp(max=1), 1)


class DepthDecoders(nn.Module):
    """Inverse depth from a ``CorDAHead``'s features, before and after the exchange.

    Each prediction has a source decoder and a target decoder, as two channels of one layer.
    """

    def __init__(self, channels: int, dilations: Sequence[int], gain: float) -> None:
        super().__init__()
        self.gain = gain
        self.first = small_normal(nn.Conv2d(channels, 2, 1))
        self.exchange = TaskExchange(channels)
        self.final = DeepLabV2Head(
            in_channels=channels, dilations=dilations, num_classes=2, out_channels=2
        )

    def forward(self, output: TaskSegmentation) -> tuple[Tensor, Tensor]:
        """The source decoders' and the target decoders' (B, 2, h, w): first, then final."""
        tasks = output.tasks
        final = self.final([self.exchange(tasks.depth, tasks.semantic)])
        both = self.gain * torch.stack([self.first(tasks.depth), final], 2).float()
        return both[:, 0], both[:, 1]


@MODELS.register_module()
class CorDA(SelfTraining):
    """Self-training on a mix that trusts a pixel less where the two domains' depth decoders differ.

    It also trains those decoders, on the source and on the mix. The student is a
    ``CorDASegmentor``, and both data sets have ``depth``.

    Args:
        source_depth_weight: Of the two depth losses on the source.
        mixed_depth_weight: Of those on the mix.
        difficulty: Whether the decoders' difference weights the mix's labels.
        first_labels: The share of the run in which the teacher labels with its first prediction.
        depth_gain: A factor on the decoders' outputs, with which a short run reaches their scale.
        disparity: The domains whose maps hold not metres but inverse depth, less 1.
        options: Those of ``SelfTraining``, of which ``mixer`` is required.
    """

    def __init__(
        self,
        *,
        source_depth_weight: float = 0.01,
        mixed_depth_weight: float = 0.001,
        difficulty: bool = True,
        first_labels: float = 0.0,
        depth_gain: float = 1.0,
        disparity: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(**options)
        check_number('CorDA: source_depth_weight', source_depth_weight)
        check_number('CorDA: mixed_depth_weight', mixed_depth_weight)
        check_choice('CorDA: difficulty', difficulty, (True, False))
        check_number('CorDA: first_labels', first_labels, 0, 1)
        check_number('CorDA: depth_gain', depth_gain, 1e-6)
        self.disparity = as_list(disparity)
        for domain in self.disparity:
            check_choice('CorDA: each of disparity', domain, _DOMAINS)
        if self.mixer is None:
            raise InputError("CorDA trains on a mix. Give it mixer=dict(type='ClassMix').")
        if first_labels and not self.needs_teacher:
            raise InputError("CorDA: first_labels needs labels='teacher'. Set first_labels=0.")
        self.depth_weights = {'source': source_depth_weight, 'mixed': mixed_depth_weight}
        self.difficulty, self.first_labels, self.depth_gain = difficulty, first_labels, depth_gain
        self.passes = ('source', 'mixed')

    def setup(self, student: Any) -> None:
        super().setup(student)
        if not isinstance(student, CorDASegmentor):
            raise InputError(
                "CorDA needs a student of type='CorDASegmentor', with a decode_head of "
                "type='CorDAHead'."
            )
        head = student.decode_head
        self.decoders = DepthDecoders(head.channels, head.dilations, self.depth_gain)

    def prepare(self, batches: Mapping[str, Any]) -> None:
        super().prepare(batches)
        for domain in _DOMAINS:
            sample = batches[domain].samples[0]
            if 'gt_depth_map' not in sample:
                raise InputError(
                    f'CorDA needs the depth of both domains. Set train_dataloader.dataset.{domain}'
                    '.depth to a folder of maps, such as one that `mmuda pseudo-label` wrote.'
                )
            if domain in self.disparity and 'cloud' in sample:
                raise InputError(
                    f"Point clouds need metres, and CorDA's disparity says that the {domain}'s "
                    'maps are not. Give it maps of depth, and set disparity=[].'
                )

    def pseudo_labels(self, step: Step) -> PseudoLabels:
        if step.progress < self.first_labels:
            # For now this is the teacher's prediction, whoever else reads it.
            teacher = step.teacher('target')
            teacher.logits = teacher.tasks.first
        return super().pseudo_labels(step)

    def batch(self, step: Step) -> ImageBatch:
        """The mix. Its weights come from the student's pass over it, so that pass runs here."""
        mixed: Any = super().batch(step)
        step.batches['mixed'] = mixed
        output, from_source = step.student('mixed'), mixed.from_source
        source, target = (_dense(maps, output) for maps in self.decoders(output))
        truth = torch.where(from_source, self._truth(step, 'source'), self._truth(step, 'target'))
        predicted = torch.where(from_source[:, None], source, target)
        terms = step.notes[self] = self._depth_terms('mixed', predicted, truth)
        if self.difficulty:
            weights = ease(source[:, 1].detach(), target[:, 1].detach(), truth)
            terms['ease'] = weights.mean()
            mixed.weights = mixed.weights * weights / terms['ease']
        return mixed

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        if name == 'mixed':
            return super().forward(step, name) | step.notes.pop(self)
        output = step.student(name)
        predicted = _dense(self.decoders(output)[0], output)
        return self._depth_terms(name, predicted, self._truth(step, name))

    def _truth(self, step: Step, domain: str) -> Tensor:
        maps = step.batches[domain].maps('gt_depth_map')
        return maps + (maps > 0) if domain in self.disparity else inverse_depth(maps)

    def _depth_terms(self, name: str, predicted: Tensor, truth: Tensor) -> dict[str, Tensor]:
        valid = truth > 0
        first, final = (berhu(maps, truth, valid) for maps in predicted.unbind(1))
        return {f'loss_depth_{name}': self.depth_weights[name] * (first + final)}


def _dense(maps: Tensor, output: TaskSegmentation) -> Tensor:
    return F.interpolate(maps, output.size, mode='bilinear', align_corners=output.align_corners)
