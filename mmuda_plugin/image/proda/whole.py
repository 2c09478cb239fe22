"""The whole, unaugmented image that travels with a target crop."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import TRANSFORMS
from mmseg.structures import SegDataSample
from torch import Tensor

from ...errors import InputError
from ..batch import ImageBatch
from .warp import scale_and_shift, warp


@TRANSFORMS.register_module()
class KeepWholeImage:
    """Keep the image as it is at this point of the pipeline, which is before any augmentation.

    It may follow a fixed ``ResizeView``, to make the kept image smaller.
    """

    def __call__(self, view: dict) -> dict:
        image = torch.from_numpy(view['img'].transpose(2, 0, 1).copy())
        kept = {'whole_image': image, 'whole_to_original': view['to_original']}
        return view | {'extras': view.get('extras', {}) | kept}


def require_whole_image(sample: Any) -> None:
    """Fail unless ``KeepWholeImage`` has seen this target sample."""
    if 'whole_image' not in sample:
        raise InputError(
            'PrototypeDenoising needs the whole target images. Start '
            "train_dataloader.dataset.target.pipeline with dict(type='KeepWholeImage')."
        )


def whole_batch(samples: Sequence[Any], model: Any) -> ImageBatch:
    """The samples' whole images, prepared by a ``DomainAdaptor``."""
    require_whole_image(samples[0])
    images = [sample.whole_image for sample in samples]
    if len(sizes := {tuple(image.shape[1:]) for image in images}) > 1:
        raise InputError(
            f'A batch has whole images of the sizes {sorted(sizes)}. Before KeepWholeImage, add '
            "dict(type='ResizeView', size=(WIDTH, HEIGHT), keep_ratio=False)."
        )
    data = {'inputs': images, 'data_samples': [SegDataSample() for _ in images]}
    return model.data_preprocessor.batch(data)


def whole_to_crop(
    maps: Tensor, samples: Sequence[Any], shape: Sequence[int], align_corners: bool
) -> Tensor:
    """Scale, crop and flip (B, C, h, w) maps of whole images to (B, C, *shape) maps of crops."""
    whole = torch.stack([scale_and_shift(*sample.whole_to_original) for sample in samples])
    crops = torch.stack([scale_and_shift(*sample.to_original) for sample in samples])
    sizes = samples[0].whole_image.shape[1:], samples[0].img_shape
    return warp(maps, whole.inverse() @ crops, *sizes, shape=shape, align_corners=align_corners)
