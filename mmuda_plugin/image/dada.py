"""DADA (Vu et al., ICCV 2019): depth as a second task, in the features and in the adversary."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from mmseg.models.segmentors import EncoderDecoder
from torch import Tensor, nn

from ..errors import InputError, as_list, check_choice, check_number
from ..uda import Objective, Step
from .adversarial import PatchDiscriminator
from .berhu import berhu
from .outputs import ImageSegmentation

FARTHEST = 655.36
"""Metres that SYNTHIA's 16-bit centimetres reach, and where DADA puts the sky."""


def inverse_depth(metres: Tensor, scale: float = FARTHEST) -> Tensor:
    """``scale / (metres + 0.01)``, with no depth taken for the farthest."""
    return scale / torch.where(metres > 0, metres + 0.01, FARTHEST)


class DepthFusion(nn.Module):
    """Encodes features F as E, and gives ``F * ReLU(conv(E))`` and the channel mean of E."""

    def __init__(self, in_channels: int, channels: int, start_open: bool) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(in_channels, channels, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels // 4, 1),
        )
        self.decoder = nn.Conv2d(channels // 4, in_channels, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.normal_(layer.weight, std=0.01)
        if start_open:
            nn.init.ones_(self.decoder.bias)  # type: ignore[arg-type]

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encoder(features)
        return features * self.decoder(encoded).relu(), encoded.mean(1, keepdim=True)


class _PyramidWithDepth(list):
    """Feature maps, and the (B, 1, h, w) inverse depth that was predicted on the way."""

    inverse_depth: Tensor


@MODELS.register_module()
class DADASegmentor(EncoderDecoder):
    """An ``EncoderDecoder`` whose head reads its last feature map through a :class:`DepthFusion`.

    Args:
        depth_channels: The width of the depth encoder, whose output has a quarter of it.
        start_open: Start the fusion's factor near 1 and not near 0, so that a short run has the
            use of a pretrained encoder from its first step.
        options: Those of mmseg's ``EncoderDecoder``.
    """

    def __init__(
        self, *, depth_channels: int = 512, start_open: bool = False, **options: Any
    ) -> None:
        check_number('DADASegmentor: depth_channels', depth_channels, 4, whole=True)
        check_choice('DADASegmentor: start_open', start_open, (False, True))
        super().__init__(**options)
        self.level = as_list(self.decode_head.in_index)[-1]
        width = as_list(self.decode_head.in_channels)[-1]
        self.depth_fusion = DepthFusion(width, depth_channels, start_open)

    def extract_feat(self, inputs: Tensor) -> list[Tensor]:
        pyramid = _PyramidWithDepth(super().extract_feat(inputs))
        pyramid[self.level], pyramid.inverse_depth = self.depth_fusion(pyramid[self.level])
        return pyramid


def _require_fusion(reader: object, student: Any) -> None:
    if not isinstance(student, DADASegmentor):
        raise InputError(
            f'{type(reader).__name__} needs a student that predicts depth. '
            "Set model.student.type='DADASegmentor'."
        )


def _dense_inverse_depth(output: Any) -> Tensor:
    coarse = output.pyramid.inverse_depth.float()
    return F.interpolate(coarse, output.size, mode='bilinear', align_corners=output.align_corners)


@MODELS.register_module()
class InverseDepthRegression(Objective):
    """The berHu loss of a ``DADASegmentor``'s depth on the source.

    Args:
        scale: The metres at which the inverse depth is 1. The loss grows in proportion.
    """

    usual_name = 'inverse_depth'
    passes = ('source',)

    def __init__(self, *, weight: float = 0.001, scale: float = FARTHEST) -> None:
        super().__init__()
        check_number('InverseDepthRegression: weight', weight)
        check_number('InverseDepthRegression: scale', scale, 1e-6)
        self.weight, self.scale = weight, scale

    def setup(self, student: Any) -> None:
        _require_fusion(self, student)
        self.ignore_index = student.decode_head.ignore_index

    def prepare(self, batches: Mapping[str, Any]) -> None:
        if 'gt_depth_map' not in batches['source'].samples[0]:
            raise InputError(
                'InverseDepthRegression needs source depth. Set train_dataloader.dataset.source.'
                "depth to True for the data set's own, or to a folder of depth maps."
            )

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        batch = step.batches[name]
        metres = batch.maps('gt_depth_map')
        # The sky has a label and no depth. Padding has neither.
        valid = metres > 0
        if batch.labels is not None:
            valid |= batch.labels != self.ignore_index
        predicted = _dense_inverse_depth(step.student(name))[:, 0]
        loss = berhu(predicted, inverse_depth(metres, self.scale), valid)
        return {'loss_berhu': self.weight * loss}


@MODELS.register_module()
class DepthAwareDiscriminator(PatchDiscriminator):
    """Reads the predictions times the predicted inverse depth. The student learns through both."""

    def setup(self, student: Any) -> None:
        _require_fusion(self, student)
        super().setup(student)

    def read(self, output: ImageSegmentation) -> Tensor:
        if not isinstance(output, ImageSegmentation):
            raise InputError('DepthAwareDiscriminator reads the main head alone. Leave out heads.')
        return super().read(output) * _dense_inverse_depth(output)
