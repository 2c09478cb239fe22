"""Stage 1's discriminator: Eq. 2 and 3, which have the form of FADA's (Wang et al., 2020)."""

from typing import Any

import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import check_number
from ...uda import Discriminator
from ..outputs import ImageSegmentation, pyramid_channels


def class_wise_loss(scores: Tensor, code: Tensor, domain: int) -> Tensor:
    """Mean of ``-sum_k b_k log P(class k, domain)``, for a (B, K, H, W) class code b.

    ``scores`` are (B, 2K, H, W) logits under one softmax, with the source's classes first.
    """
    return -(code * scores.float().log_softmax(1).chunk(2, 1)[domain]).sum(1).mean()


@MODELS.register_module()
class ClassWiseDiscriminator(Discriminator):
    """Tells class and domain at once from the encoder's last features.

    Args:
        max_code: The class code is the student's softmax, capped at this.
    """

    def __init__(self, *, channels: int = 256, max_code: float = 0.9) -> None:
        super().__init__()
        check_number('ClassWiseDiscriminator: channels', channels, 2, whole=True)
        check_number('ClassWiseDiscriminator: max_code', max_code, 0, 1)
        self.channels, self.max_code = channels, max_code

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

    def forward(self, seen: Tensor, logits: Tensor, domain: int) -> Tensor:
        scores = F.interpolate(self.layers(seen), logits.shape[2:], mode='bilinear')
        return class_wise_loss(scores, logits.float().softmax(1).clamp(max=self.max_code), domain)
