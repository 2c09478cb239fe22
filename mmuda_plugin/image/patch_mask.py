"""MIC's masker for images (Hoyer et al., CVPR 2023)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import InputError, check_number
from ..uda import PseudoLabels
from .batch import ImageBatch
from .photometric import distort


def visible_cells(count: int, size: Sequence[int], patch: int, ratio: float) -> Tensor:
    """(count, 1, rows, columns) cells, each 0 with probability ``ratio`` and otherwise 1.

    They divide images of ``size`` into the whole number of cells nearest to ``patch`` pixels.
    """
    rows, columns = (round(side / patch) for side in size)
    return (torch.rand(count, 1, rows, columns) >= ratio).float()


@MODELS.register_module()
class PatchMask(nn.Module):
    """Jitters and blurs the target images, then hides random patches. All labels stay.

    Args:
        patch: The side of a patch in pixels. MIC's is a sixteenth of the crop's.
        ratio: The probability that a patch is hidden.
        images: Use only so many of a batch's images, to make the pass cheaper. By default, all.
        jitter: The strength of the change in brightness, contrast, saturation and hue.
    """

    def __init__(
        self,
        *,
        patch: int = 64,
        ratio: float = 0.7,
        images: int | None = None,
        jitter: float = 0.2,
        jitter_prob: float = 0.8,
        blur_prob: float = 0.5,
    ) -> None:
        super().__init__()
        check_number('PatchMask: patch', patch, 1, whole=True)
        if images is not None:
            check_number('PatchMask: images', images, 1, whole=True)
        self.patch, self.ratio, self.used = patch, ratio, slice(images)
        self.distortion = dict(jitter=jitter, jitter_prob=jitter_prob, blur_prob=blur_prob)
        for name, value in dict(self.distortion, ratio=ratio).items():
            check_number(f'PatchMask: {name}', value, 0, 1)

    def forward(self, target: ImageBatch, pseudo: PseudoLabels) -> ImageBatch:
        target = ImageBatch(
            target.images[self.used], target.samples[self.used], target.normalisation
        )
        count, _, height, width = target.images.shape
        if 2 * self.patch > min(height, width):
            raise InputError(
                f'Patches of {self.patch} pixels leave no context in crops of {width}x{height}. '
                f"Set the masker's patch to about {max(min(height, width) // 16, 1)}."
            )
        colours = distort(target.colours(), **self.distortion)
        labels, weights = pseudo.labels[self.used], pseudo.weights[self.used]
        masked = target.with_colours(colours, labels=labels, weights=weights)
        cells = visible_cells(count, (height, width), self.patch, self.ratio).to(masked.images)
        # After normalisation, so that a hidden patch has the mean colour.
        masked.images = masked.images * F.interpolate(cells, (height, width))
        return masked
