"""DAFormer's decoder (Hoyer et al., CVPR 2022)."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmengine.registry import MODELS
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.models.decode_heads.sep_aspp_head import DepthwiseSeparableASPPModule
from torch import Tensor, nn

from ...errors import InputError, as_list, check_choice, check_number
from ...recompute import recomputed
from .checks import positive_list, select_levels
from .convolution import convolve


@MODELS.register_module()
class DAFormerHead(BaseDecodeHead):
    """Brings every level of the encoder to one width and to the finest resolution, and fuses them.

    Args:
        in_channels: The widths of the levels, finest first.
        in_index: Their places among the encoder's outputs; by default, the first ones.
        embed_channels: The width of each level after its linear layer.
        channels: The width of the fused features.
        fusion: ``'aspp'`` is DAFormer's: parallel depthwise-separable branches, then a 3x3.
            ``'conv'`` is a single 1x1, as in HRDA's scale attention.
        dilations: Of the ``'aspp'`` branches. 1 stands for a 1x1 convolution.
        norm_cfg: BatchNorm by default.
        options: Those of mmseg's ``BaseDecodeHead``, such as ``num_classes``.
    """

    def __init__(
        self,
        *,
        in_channels: Sequence[int],
        in_index: Sequence[int] | None = None,
        embed_channels: int = 256,
        channels: int = 256,
        fusion: Literal['aspp', 'conv'] = 'aspp',
        dilations: Sequence[int] = (1, 6, 12, 18),
        norm_cfg: dict | None = None,
        **options: Any,
    ) -> None:
        widths = positive_list('DAFormerHead: in_channels', in_channels)
        dilations = positive_list('DAFormerHead: dilations', dilations)
        check_number('DAFormerHead: embed_channels', embed_channels, 1, whole=True)
        check_number('DAFormerHead: channels', channels, 1, whole=True)
        check_choice('DAFormerHead: fusion', fusion, ('aspp', 'conv'))
        indices = as_list(range(len(widths)) if in_index is None else in_index)
        if len(indices) != len(widths):
            raise InputError(
                f'DAFormerHead: in_index {indices} and in_channels {widths} differ in length. '
                'Give one width for each level.'
            )
        super().__init__(
            widths,
            channels,
            in_index=indices,
            input_transform='multiple_select',
            norm_cfg=norm_cfg or dict(type='BN'),
            **options,
        )
        self.embed_layers = nn.ModuleList(_Embedding(width, embed_channels) for width in widths)
        joined = len(widths) * embed_channels
        unit = dict(conv_cfg=self.conv_cfg, norm_cfg=self.norm_cfg, act_cfg=self.act_cfg)
        self.fuse_layer = (
            _DilatedFusion(joined, channels, dilations, unit)
            if fusion == 'aspp'
            else ConvModule(joined, channels, 1, **unit)
        )

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Give (B, K, H, W) logits at the resolution of the first level."""
        levels = select_levels('DAFormerHead', inputs, self.in_index, self.in_channels)
        fuse = self.fuse_layer
        if isinstance(fuse, ConvModule):
            return self.cls_seg(self._pointwise(fuse, levels))
        return self.cls_seg(_run(fuse.bottleneck, torch.cat(self._branches(levels), 1)))

    def _branches(self, levels: Sequence[Tensor]) -> list[Tensor]:
        joined = self._joined(levels)
        return [
            self._pointwise(unit, levels) if isinstance(unit, ConvModule) else _run(unit, joined)
            for unit in self.fuse_layer.aspp_modules
        ]

    def _joined(self, levels: Sequence[Tensor]) -> Tensor:
        embedded = [embed(x) for embed, x in zip(self.embed_layers, levels, strict=True)]
        return torch.cat([self._resized(x, embedded[0]) for x in embedded], 1)

    def _pointwise(self, unit: Any, levels: Sequence[Tensor]) -> Tensor:
        """A 1x1 ``ConvModule`` on the joined levels, for an eighth of the products.

        The embedding, the resizing and the 1x1 are all linear, so the resizing can come last.
        """
        if self.conv_cfg is not None:
            return unit(self._joined(levels))
        shares = unit.conv.weight.flatten(1).chunk(len(levels), 1)
        total, *coarser = (
            embed(x, then) for embed, x, then in zip(self.embed_layers, levels, shares, strict=True)
        )
        for part in coarser:
            total = total + self._resized(part, total)
        return _normalised(unit, total)

    def _resized(self, maps: Tensor, like: Tensor) -> Tensor:
        if maps.shape[2:] == like.shape[2:]:
            return maps
        options: Any = dict(mode='bilinear', align_corners=self.align_corners)
        # Autocast may resize in float32, and each branch would then keep a half-precision copy.
        return F.interpolate(maps, like.shape[2:], **options).to(like.dtype)


class _Embedding(nn.Module):
    """A 1x1 convolution, stored as the linear layer that published checkpoints hold."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.proj = nn.Linear(in_channels, channels)

    def forward(self, features: Tensor, then: Tensor | None = None) -> Tensor:
        """Embed (B, C, H, W) features and, in the same product, apply the matrix ``then``."""
        weight: Tensor = self.proj.weight
        bias: Tensor = self.proj.bias
        if then is not None:
            weight, bias = then @ weight, then @ bias
        return F.conv2d(features, weight[..., None, None], bias)


class _DilatedFusion(nn.Module):
    """The layers of ASPP without its global pooling. The head runs them."""

    def __init__(
        self, in_channels: int, channels: int, dilations: Sequence[int], unit: dict
    ) -> None:
        super().__init__()
        self.aspp_modules = DepthwiseSeparableASPPModule(
            dilations=dilations, in_channels=in_channels, channels=channels, **unit
        )
        self.bottleneck = ConvModule(len(dilations) * channels, channels, 3, padding=1, **unit)


def _run(unit: Any, maps: Tensor) -> Tensor:
    """Run a ``ConvModule``, or a depthwise-separable pair of them that keeps no wide map."""
    if isinstance(unit, ConvModule):
        return _normalised(unit, convolve(unit.conv, maps))
    wide, narrow = unit.depthwise_conv, unit.pointwise_conv
    return _normalised(narrow, recomputed(lambda x: narrow.conv(_run(wide, x)), maps, wide))


def _normalised(unit: Any, maps: Tensor) -> Tensor:
    """What follows the convolution in a ``ConvModule``."""
    return unit.activate(unit.norm(maps)) if unit.with_activation else unit.norm(maps)
