"""Stage 1's discriminator: Eq. 2 and 3, which have the form of FADA's (Wang et al., 2020)."""

from typing import Any

import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...uda.discriminators import FeatureDiscriminator
from ..outputs import ImageSegmentation, pyramid_channels


@MODELS.register_module()
class ClassWiseDiscriminator(FeatureDiscriminator):
    """Three 3x3 convolutions on the encoder's last features."""

    def setup(self, student: Any) -> None:
        self.layers = nn.Sequential(
            nn.Conv2d(pyramid_channels(student)[-1], self.channels, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(self.channels, self.channels // 2, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(self.channels // 2, 2 * student.decode_head.num_classes, 3, padding=1),
        )

    def read(self, output: ImageSegmentation) -> Tensor:
        return output.pyramid[-1]

    def scores(self, seen: Tensor, logits: Tensor, batch: Any) -> Tensor:
        return F.interpolate(self.layers(seen), logits.shape[2:], mode='bilinear')
