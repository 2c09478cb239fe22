"""The warm-up's discriminator: AdaptSegNet's idea (Tsai et al., 2018), with ProDA's layers."""

from itertools import pairwise
from typing import Any

from mmengine.registry import MODELS
from torch import nn

from ..adversarial import PatchDiscriminator


@MODELS.register_module()
class OutputDiscriminator(PatchDiscriminator):
    """Four 3x3 convolutions of stride 2 and a 1x1. By default, least squares on the softmax."""

    def setup(self, student: Any) -> None:
        widths = self.widths(student)
        layers: list[nn.Module] = []
        for before, after in pairwise(widths):
            layers += nn.Conv2d(before, after, 3, stride=2, padding=1), nn.ReLU()
        self.layers = nn.Sequential(*layers[:-1], nn.LeakyReLU(0.2), nn.Conv2d(widths[-1], 1, 1))
