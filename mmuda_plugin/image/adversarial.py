"""The layers of AdaptSegNet (Tsai et al., 2018), which ADVENT and DADA use too."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import check_number
from ..uda.auxiliary import AuxiliaryHead
from ..uda.discriminators import PredictionDiscriminator
from .models.deeplab import DeepLabV2Head
from .outputs import ImageSegmentation, pyramid_channels


@MODELS.register_module()
class PatchDiscriminator(PredictionDiscriminator):
    """Five 4x4 convolutions of stride 2, on predictions at the images' resolution.

    Args:
        channels: The width of the first layer. Each of the next three doubles it.
    """

    def __init__(
        self,
        *,
        channels: int = 64,
        reads: Literal['softmax', 'entropy'] = 'softmax',
        criterion: Literal['least_squares', 'bce'] = 'least_squares',
    ) -> None:
        super().__init__(reads=reads, criterion=criterion)
        check_number(f'{type(self).__name__}: channels', channels, 1, whole=True)
        self.channels = channels

    def widths(self, student: Any) -> list[int]:
        """Those of the input and of the four hidden layers."""
        return [student.decode_head.num_classes, *(self.channels * 2**n for n in range(4))]

    def setup(self, student: Any) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise([*self.widths(student), 1]):
            layers += nn.Conv2d(before, after, 4, stride=2, padding=1), nn.LeakyReLU(0.2, True)
        self.layers = nn.Sequential(*layers[:-1])

    def scores(self, seen: Tensor, logits: Tensor, batch: Any) -> Tensor:
        return self.layers(seen)


@MODELS.register_module()
class ImageAuxiliaryHead(AuxiliaryHead):
    """A ``DeepLabV2Head`` on the encoder's feature map number ``level``."""

    def __init__(
        self, *, weight: float = 0.1, level: int = -2, dilations: Sequence[int] = (6, 12, 18, 24)
    ) -> None:
        super().__init__(weight=weight)
        self._level, self._dilations = level, dilations

    def setup(self, student: Any) -> None:
        super().setup(student)
        widths, level = pyramid_channels(student), self._level
        check_number('ImageAuxiliaryHead: level', level, -len(widths), len(widths) - 1, whole=True)
        self.head = DeepLabV2Head(
            in_channels=widths[level],
            in_index=level,
            dilations=self._dilations,
            num_classes=student.decode_head.num_classes,
        )

    def classify(self, output: ImageSegmentation, batch: Any) -> Tensor:
        logits = self.head(output.pyramid)
        return F.interpolate(
            logits, output.size, mode='bilinear', align_corners=output.align_corners
        )
