"""What a training pass of an image segmentor gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..uda.step import Prediction, Segmentation


@dataclass
class ImageSegmentation(Segmentation):
    """``features`` and ``logits`` are at the head's resolution.

    Attributes:
        pyramid: The encoder's feature maps, finest first.
        size: The height and width of the images.
        weight: The share of ``logits`` in a segmentation loss.
        others: Further logits that the loss covers, at any resolution: an auxiliary head's, or
            those of a window of the images.
    """

    pyramid: Sequence[Tensor]
    size: tuple[int, int]
    align_corners: bool = False
    weight: float = 1.0
    others: Sequence[Prediction] = ()

    @cached_property
    def dense_logits(self) -> Tensor:
        return self._resized(self.logits, self.size)

    def predictions(self) -> Iterator[Prediction]:
        yield Prediction(self.weight, self.dense_logits)
        for weight, logits, window in self.others:
            size = [part.stop - part.start for part in window] or self.size
            yield Prediction(weight, self._resized(logits, size), window)

    def _resized(self, logits: Tensor, size: Sequence[int]) -> Tensor:
        # The losses want each class's plane in one piece, which is cheapest to arrange now.
        logits = logits.contiguous()
        return F.interpolate(logits, size, mode='bilinear', align_corners=self.align_corners)


def segment_images(segmentor: Any, images: Tensor, *, training: bool) -> ImageSegmentation:
    """Run an mmseg segmentor on normalised (B, 3, H, W) images.

    ``training`` is false for a teacher, which needs no auxiliary output. A segmentor that is not
    one encoder and one head defines ``segment(images, training=...)`` itself.
    """
    if hasattr(segmentor, 'segment'):
        return segmentor.segment(images, training=training)
    pyramid, head = segmentor.extract_feat(images), segmentor.decode_head
    features: list[Tensor] = []
    with head.conv_seg.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0])):
        logits = head(pyramid)
    auxiliary: Any = getattr(segmentor, 'auxiliary_head', ()) if training else ()
    others = [
        Prediction(getattr(other.loss_decode, 'loss_weight', 1.0), other(pyramid))
        for other in ([auxiliary] if hasattr(auxiliary, 'conv_seg') else auxiliary)
    ]
    size = images.shape[2], images.shape[3]
    return ImageSegmentation(features[0], logits, pyramid, size, head.align_corners, 1.0, others)


@torch.no_grad()
def pyramid_channels(segmentor: Any) -> list[int]:
    """The widths of a segmentor's feature maps. mmseg's backbones have no common attribute."""
    training = segmentor.training
    pyramid = segmentor.eval().extract_feat(torch.zeros(1, 3, 64, 64))
    segmentor.train(training)
    return [level.shape[1] for level in pyramid]
