"""The warm-up's discriminator: AdaptSegNet's idea (Tsai et al., 2018), with ProDA's layers."""

from itertools import pairwise
from typing import Any

from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import check_number
from ...uda import Discriminator
from ..outputs import ImageSegmentation


@MODELS.register_module()
class OutputDiscriminator(Discriminator):
    """Scores patches of the softmax by least squares: 0 for the source, and 1 for the target.

    Args:
        channels: The width of the first of four layers. Each of the others doubles it.
    """

    def __init__(self, *, channels: int = 64) -> None:
        super().__init__()
        check_number('OutputDiscriminator: channels', channels, 1, whole=True)
        self.channels = channels

    def setup(self, student: Any) -> None:
        widths = [student.decode_head.num_classes, *(self.channels * 2**n for n in range(4))]
        layers: list[nn.Module] = []
        for before, after in pairwise(widths):
            layers += nn.Conv2d(before, after, 3, stride=2, padding=1), nn.ReLU()
        self.layers = nn.Sequential(*layers[:-1], nn.LeakyReLU(0.2), nn.Conv2d(widths[-1], 1, 1))

    def read(self, output: ImageSegmentation) -> Tensor:
        return output.dense_logits.softmax(1)

    def forward(self, seen: Tensor, logits: Tensor, domain: int) -> Tensor:
        return (self.layers(seen).float() - domain).square().mean()
