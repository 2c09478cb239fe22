"""DACS's mixer (Tranheden et al., 2021), which DAFormer and HRDA use too."""

from typing import Literal

import numpy as np
import torch
from mmengine.registry import MODELS, TRANSFORMS
from torch import Tensor, nn

from ..errors import InputError, check_choice, check_number
from ..uda import PseudoLabels
from .batch import ImageBatch
from .photometric import distort


def class_mask(labels: Tensor, *, whole_batch: bool = False) -> Tensor:
    """Mark, in each of (B, H, W) labels, a random half (rounded up) of the label values present.

    The ignored label counts as a value. ``whole_batch`` draws from the values in any image.
    """
    flat = labels.flatten(1)
    present = flat.new_zeros(len(flat), 256, dtype=torch.bool).scatter_(1, flat, True)
    if whole_batch:
        present = present.any(0).expand_as(present)
    # Ranking random keys needs no list of the values, which would stall a GPU.
    keys = torch.rand(present.shape).to(labels.device, non_blocking=True) + ~present
    chosen = keys.argsort(1).argsort(1) < (present.sum(1, keepdim=True) + 1) // 2
    return chosen.gather(1, flat).view_as(labels)


@MODELS.register_module()
class ClassMix(nn.Module):
    """Pastes half of each source image's classes onto a target image, then jitters and blurs it.

    Args:
        classes_from: ``'image'`` as in DACS, or ``'batch'`` as in DAFormer.
        jitter: The strength of the change in brightness, contrast, saturation and hue.
    """

    def __init__(
        self,
        *,
        classes_from: Literal['image', 'batch'] = 'image',
        jitter: float = 0.25,
        jitter_prob: float = 0.8,
        blur_prob: float = 0.5,
    ) -> None:
        super().__init__()
        check_choice('ClassMix: classes_from', classes_from, ('image', 'batch'))
        self.classes_from = classes_from
        self.distortion = dict(jitter=jitter, jitter_prob=jitter_prob, blur_prob=blur_prob)
        for name, value in self.distortion.items():
            check_number(f'ClassMix: {name}', value, 0, 1)

    def forward(self, source: ImageBatch, target: ImageBatch, pseudo: PseudoLabels) -> ImageBatch:
        if source.labels is None or source.images.shape != target.images.shape:
            raise InputError(
                'ClassMix needs a labelled source, and crops of one size in both domains. Give '
                'both pipelines the same RandomCropView.'
            )
        mask = class_mask(source.labels, whole_batch=self.classes_from == 'batch')
        colours = torch.where(mask[:, None], source.colours(), target.colours())
        return target.with_colours(
            distort(colours, **self.distortion),
            labels=torch.where(mask, source.labels, pseudo.labels),
            weights=torch.where(mask, 1.0, pseudo.weights),
            from_target=~mask,
        )


@TRANSFORMS.register_module()
class DistrustRows:
    """Use no pseudo label in a crop's top and bottom rows: DAFormer's rule for Cityscapes."""

    def __init__(self, *, top: int = 15, bottom: int = 120) -> None:
        check_number('DistrustRows: top', top, whole=True)
        check_number('DistrustRows: bottom', bottom, whole=True)
        self.top, self.bottom = top, bottom

    def __call__(self, results: dict) -> dict:
        height, width = results['img'].shape[:2]
        rows = np.arange(height)[:, None]
        trusted = (rows >= self.top) & (rows < height - self.bottom)
        return results | {'valid': results.get('valid', np.ones((height, width), bool)) & trusted}
