"""Stage 1's depth estimation: Eq. 4 and 5."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import InputError, check_number
from ...uda import Objective, Step
from ..batch import ImageBatch
from ..outputs import pyramid_channels

# An untrained head gives 20 m at a focal length of 500 pixels.
_METRES_PER_FOCAL_PIXEL = 20 / 500


def silog_loss(log_depth: Tensor, truth: Tensor, psi: float = 10, gamma: float = 0.85) -> Tensor:
    """Eq. 5 as its source has it, ``psi sqrt(mean(d^2) - gamma mean(d)^2)``, over ``truth > 0``.

    d is the error in log depth. ``truth`` is in metres, and has the shape of ``log_depth``.
    """
    valid = truth > 0
    error, count = (log_depth - truth.clamp(min=1e-6).log()) * valid, valid.sum().clamp(min=1)
    spread = error.square().sum() / count - gamma * (error.sum() / count).square()
    # The root's slope is infinite at zero.
    return psi * spread.clamp(min=1e-12).sqrt()


def gradient_loss(log_depth: Tensor, colours: Tensor) -> Tensor:
    """Eq. 4's smoothness of (B, H, W) log depth, relaxed at the edges of (B, 3, H, W) colours."""
    along_x, along_y = (
        (log_depth.diff(dim=axis).abs() * (-colours.diff(dim=axis).abs().mean(1)).exp()).mean()
        for axis in (-1, -2)
    )
    return along_x + along_y


@MODELS.register_module()
class GANDADepthHead(nn.Module):
    """Predicts depth from any encoder's feature maps, for any focal length.

    A thing's size in pixels, and a ground pixel's distance from the horizon, tell its depth over
    the focal length. So that is what the layers predict, from the features and each pixel's row.
    """

    def __init__(self, *, in_channels: Sequence[int], channels: int = 64) -> None:
        super().__init__()
        check_number('GANDADepthHead: channels', channels, 1, whole=True)
        self.laterals = nn.ModuleList(nn.Conv2d(width, channels, 1) for width in in_channels)
        self.fuse = ConvModule(channels + 1, channels, 3, padding=1, norm_cfg=dict(type='BN'))
        self.out = nn.Conv2d(channels, 1, 3, padding=1)
        nn.init.normal_(self.out.weight, std=0.01)

    def forward(self, pyramid: Sequence[Tensor], intrinsics: Tensor, size: Sequence[int]) -> Tensor:
        """(B, H, W) log metres, for images of ``size`` with (B, 4) fx, fy, cx, cy."""
        x = self.laterals[-1](pyramid[-1])
        for lateral, level in zip(self.laterals[-2::-1], pyramid[-2::-1], strict=True):  # type: ignore[arg-type]
            x = lateral(level) + F.interpolate(x, level.shape[2:], mode='bilinear')
        _, fy, _, cy = intrinsics.T[..., None, None, None]
        rows = (torch.arange(x.shape[2], device=x.device) + 0.5) * size[0] / x.shape[2] - 0.5
        # Ground depth goes as one over this offset, which asinh makes nearly linear in log depth.
        below_horizon = ((rows[:, None] - cy) / 16).asinh().expand_as(x[:, :1])
        x = self.out(self.fuse(torch.cat([x, below_horizon.to(x.dtype)], 1))).float()
        return (F.interpolate(x, size, mode='bilinear') + (fy * _METRES_PER_FOCAL_PIXEL).log())[
            :, 0
        ]


@MODELS.register_module()
class DepthEstimation(Objective):
    """Learns depth on the source. Eq. 4's lambda is ``gradient_weight``."""

    usual_name = 'depth'
    passes = ('source',)

    def __init__(
        self,
        *,
        head: Mapping = MappingProxyType({'type': 'GANDADepthHead'}),
        weight: float = 1.0,
        gradient_weight: float = 0.1,
    ) -> None:
        super().__init__()
        check_number('DepthEstimation: weight', weight)
        check_number('DepthEstimation: gradient_weight', gradient_weight)
        self.weight, self.gradient_weight, self._head = weight, gradient_weight, dict(head)

    def setup(self, student: Any) -> None:
        self.head = MODELS.build({**self._head, 'in_channels': pyramid_channels(student)})

    def prepare(self, batches: Mapping[str, Any]) -> None:
        if 'gt_depth_map' not in batches['source'].samples[0]:
            raise InputError(
                'DepthEstimation needs source depth. Set train_dataloader.dataset.source.depth to '
                "True for the data set's own, or to a folder of depth maps."
            )

    def log_depth(self, batch: ImageBatch, pyramid: Sequence[Tensor]) -> Tensor:
        """(B, H, W) log metres."""
        intrinsics = [sample.intrinsics for sample in batch.samples]
        if None in intrinsics:
            raise InputError(
                f'Depth needs the focal length of {batch.samples[0].img_path}. Give the data set '
                'intrinsics=(fx, fy, cx, cy), or the command --focal PIXELS.'
            )
        return self.head(pyramid, batch.images.new_tensor(intrinsics), batch.images.shape[2:])

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        batch = step.batches[name]
        log_depth = self.log_depth(batch, step.student(name).pyramid)
        smoothness = gradient_loss(log_depth, batch.colours())
        return {
            'loss_silog': self.weight * silog_loss(log_depth, batch.maps('gt_depth_map')),
            'loss_gradient': self.weight * self.gradient_weight * smoothness,
        }
