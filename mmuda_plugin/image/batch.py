"""Images, normalised and stacked by the student's own ``SegDataPreProcessor``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from mmseg.models.data_preprocessor import SegDataPreProcessor
from torch import Tensor

from ..errors import InputError
from ..sparse.memory import keep_freed_memory
from ..uda import Batch, batch_maker
from .outputs import ImageSegmentation, segment_images


@dataclass
class ImageBatch(Batch):
    """Normalised (B, 3, H, W) images. Their maps are (B, H, W).

    Attributes:
        samples: The data samples, on the device.
        normalisation: The mean and the standard deviation, on a scale of 0 to 255.
        from_target: In a mix, the pixels that show the target image.
    """

    images: Tensor
    samples: Sequence[Any]
    normalisation: tuple[Tensor | float, Tensor | float]
    labels: Tensor | None = None
    weights: Tensor | None = None
    stored: tuple[Tensor, Tensor] | None = None
    valid: Tensor | None = None
    from_target: Tensor | None = None

    @property
    def from_source(self) -> Tensor | None:
        """In a mix, the pixels that show the source image."""
        return None if self.from_target is None else ~self.from_target

    def maps(self, field: str) -> Tensor | None:
        """A pixel field of the samples, such as ``'gt_depth_map'``, if they have it."""
        if field not in self.samples[0]:
            return None
        return torch.cat([sample.get(field).data for sample in self.samples])

    def colours(self) -> Tensor:
        """The images on a scale of 0 to 1."""
        mean, std = self.normalisation
        return (self.images * std + mean) / 255

    def with_colours(self, colours: Tensor, **changes: Any) -> 'ImageBatch':
        """A batch of other images, given on a scale of 0 to 1."""
        mean, std = self.normalisation
        images = ((colours * 255 - mean) / std).contiguous(memory_format=torch.channels_last)
        return replace(self, images=images, **changes)

    def segment(self, segmentor: Any) -> ImageSegmentation:
        return segment_images(segmentor, self.images, training=segmentor.training)


@batch_maker.register(SegDataPreProcessor)
class _ImageBatchMaker:
    def __init__(self, preprocessor: SegDataPreProcessor, student: Any) -> None:
        self.preprocessor, self.num_classes = preprocessor, student.decode_head.num_classes

    def __call__(self, data: dict) -> ImageBatch:
        sizes = {tuple(image.shape[1:]) for image in data['inputs']}
        if len(sizes) > 1:
            raise InputError(
                f'A batch has images of the sizes {sorted(sizes)}. End the pipeline with '
                "dict(type='RandomCropView', size=(WIDTH, HEIGHT))."
            )
        # Its training mode would pad, with 255 for depth too. The pipeline has done the padding.
        data = self.preprocessor(data, False)
        if data['inputs'].is_cpu:
            keep_freed_memory()
        height, width = sizes.pop()
        # Channels last is the layout that convolutions are fastest in, on CPUs and GPUs.
        images = data['inputs'][..., :height, :width].contiguous(memory_format=torch.channels_last)
        scale = getattr(self.preprocessor, 'mean', 0.0), getattr(self.preprocessor, 'std', 1.0)
        batch = ImageBatch(images, data['data_samples'], scale)
        batch.labels, batch.valid = batch.maps('gt_sem_seg'), batch.maps('valid')
        labels, confidence = batch.maps('pseudo_sem_seg'), batch.maps('pseudo_confidence')
        if labels is not None:
            batch.stored = labels, torch.ones_like(labels) if confidence is None else confidence
        classes = batch.samples[0].get('num_classes', self.num_classes)
        if batch.labels is not None and classes != self.num_classes:
            raise InputError(
                f'The data has {classes} classes, but the head has {self.num_classes}. '
                f'Set num_classes={classes} in each head of model.student.'
            )
        return batch
