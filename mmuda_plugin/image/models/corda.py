"""CorDA's network (Wang et al., ICCV 2021), in which semantics and depth exchange features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch.nn.functional as F
from mmengine.model import normal_init
from mmengine.registry import MODELS
from mmseg.models import EncoderDecoder
from mmseg.models.backbones.resnet import Bottleneck
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from torch import Tensor, nn

from ...errors import InputError, check_choice, check_number
from ...uda.step import Prediction
from ..outputs import ImageSegmentation
from .checks import positive_list, select_levels
from .deeplab import DeepLabV2Head


def small_normal(module: nn.Module) -> nn.Module:
    """Draw all convolutions of ``module`` from N(0, 0.01), as CorDA does for its new layers."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            normal_init(layer, std=0.01)
    return module


class TaskExchange(nn.Module):
    """``own + conv(other) * sigmoid(conv'(other))``, on two tasks' (B, C, H, W) features."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        # Both convolutions as one: the first half of its outputs is the message.
        self.conv = small_normal(nn.Conv2d(channels, 2 * channels, 3, padding=1, bias=False))

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        message, gate = self.conv(other).chunk(2, 1)
        return own + message * gate.sigmoid()


class Tasks(NamedTuple):
    """What a ``CorDAHead`` computes.

    Attributes:
        semantic: F_S, before the exchange.
        depth: F_D, before the exchange.
        exchanged: F_S after it, which the final classifier reads.
        first: The first prediction's logits, unless nothing needs them.
        logits: The final prediction's.
    """

    semantic: Tensor
    depth: Tensor
    exchanged: Tensor
    first: Tensor | None
    logits: Tensor


@MODELS.register_module()
class CorDAHead(BaseDecodeHead):
    """Classifies semantic features to which depth features have passed a gated message.

    The decoders of depth itself serve training alone, and belong to the ``CorDA`` objective.

    Args:
        channels: The width of each task's features.
        dilations: Of the final DeepLabv2 classifiers.
        first: The config of an ordinary head that makes the first prediction from the encoder's
            maps. By default, a 1x1 convolution makes it from the semantic features.
        residual: The final logits are the first ones plus a correction that starts at zero.
            Training can then start from a checkpoint of the segmentor with the ``first`` head.
        options: Those of mmseg's ``BaseDecodeHead``, such as ``num_classes`` and ``in_index``.
    """

    def __init__(
        self,
        *,
        in_channels: int,
        channels: int = 256,
        dilations: Sequence[int] = (6, 12),
        first: dict | None = None,
        residual: bool = False,
        dropout_ratio: float = 0.0,
        init_cfg: dict | None = None,
        **options: Any,
    ) -> None:
        check_number('CorDAHead: in_channels', in_channels, 1, whole=True)
        check_number('CorDAHead: channels', channels, 4, whole=True)
        check_choice('CorDAHead: residual', residual, (False, True))
        if channels % 4:
            raise InputError(f'CorDAHead: channels must be a multiple of 4, not {channels}.')
        super().__init__(
            in_channels, channels, dropout_ratio=dropout_ratio, init_cfg=init_cfg, **options
        )
        self.dilations, self.residual = positive_list('CorDAHead: dilations', dilations), residual
        self.semantic_branch = _branch(in_channels, channels)
        self.depth_branch = _branch(in_channels, channels)
        self.exchange = TaskExchange(channels)
        # The classifier has branches. This remains as the place where a head's features are read.
        self.conv_seg = nn.Identity()
        shared = dict(num_classes=self.num_classes, align_corners=self.align_corners)
        self.classifier = DeepLabV2Head(in_channels=channels, dilations=self.dilations, **shared)
        self.first = (
            small_normal(nn.Conv2d(channels, self.out_channels, 1))
            if first is None
            else MODELS.build({'in_channels': in_channels, **first, **shared})
        )
        if residual:
            for weight in self.classifier.parameters():
                nn.init.zeros_(weight)

    def tasks(self, inputs: Sequence[Tensor], *, first: bool = True) -> Tasks:
        """Both tasks' features and the predictions. Inference can do without the ``first``."""
        (level,) = select_levels('CorDAHead', inputs, [self.in_index], [self.in_channels])
        semantic, depth = self.semantic_branch(level), self.depth_branch(level)
        exchanged = self.cls_seg(self.exchange(semantic, depth))
        logits, early = self.classifier([exchanged]), None
        if first or self.residual:
            early = self.first(semantic if isinstance(self.first, nn.Conv2d) else inputs)
            if self.residual:
                logits = early + _resized(logits, early, self.align_corners)
        return Tasks(semantic, depth, exchanged, early, logits)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Give the final (B, K, H, W) logits."""
        return self.tasks(inputs, first=False).logits

    def complete_checkpoint(self, saved: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """If ``residual``, make an ordinary head in ``saved`` the first, and add our own layers."""
        if not self.residual or any('decode_head.first.' in key for key in saved):
            return dict(saved)
        networks = {key.partition('decode_head.')[0] for key in saved if 'decode_head.' in key}
        return {
            f'{network}decode_head.{key}': value
            for network in networks
            for key, value in self.state_dict().items()
            if not key.startswith('first.')
        } | {key.replace('decode_head.', 'decode_head.first.'): saved[key] for key in saved}


@dataclass(kw_only=True)
class TaskSegmentation(ImageSegmentation):
    """A pass of a ``CorDASegmentor``."""

    tasks: Tasks


@MODELS.register_module()
class CorDASegmentor(EncoderDecoder):
    """An ``EncoderDecoder``, in weights and inference, whose training passes show both tasks.

    Every segmentation loss covers the first prediction as well as the final one.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if not isinstance(self.decode_head, CorDAHead) or self.with_auxiliary_head:
            raise InputError(
                "A CorDASegmentor needs decode_head=dict(type='CorDAHead'), and no auxiliary_head."
            )

    def segment(self, images: Tensor, *, training: bool) -> TaskSegmentation:
        """Segment normalised (B, 3, H, W) images."""
        pyramid, align = self.extract_feat(images), self.align_corners
        tasks = self.decode_head.tasks(pyramid)
        return TaskSegmentation(
            features=_resized(tasks.exchanged, tasks.logits, align),
            logits=tasks.logits,
            pyramid=pyramid,
            size=(images.shape[2], images.shape[3]),
            align_corners=align,
            others=[Prediction(1.0, tasks.first)] if training else [],
            tasks=tasks,
        )


def _branch(in_channels: int, channels: int) -> nn.Module:
    """Two residual bottlenecks, of which the first has a projection."""
    shortcut = nn.Sequential(
        nn.Conv2d(in_channels, channels, 1, bias=False), nn.BatchNorm2d(channels)
    )
    narrow = channels // 4
    return small_normal(
        nn.Sequential(
            Bottleneck(in_channels, narrow, downsample=shortcut), Bottleneck(channels, narrow)
        )
    )


def _resized(maps: Tensor, like: Tensor, align_corners: bool) -> Tensor:
    if maps.shape[2:] == like.shape[2:]:
        return maps
    return F.interpolate(maps, like.shape[2:], mode='bilinear', align_corners=align_corners)
