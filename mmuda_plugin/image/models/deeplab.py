"""The two heads that UDA papers put on a dilated ResNet."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmengine.model import normal_init
from mmengine.registry import MODELS
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.models.utils import SELayer
from torch import Tensor, nn

from ...errors import InputError, check_choice, check_number
from .checks import positive_list, select_levels


@MODELS.register_module()
class DeepLabV2Head(BaseDecodeHead):
    """The sum of dilated 3x3 classifiers. Its features are the encoder's own.

    Args:
        dilations: One classifier each. In AdaptSegNet's and DACS's code, only 6 and 12 act.
        options: Those of mmseg's ``BaseDecodeHead``, such as ``num_classes`` and ``in_index``.
    """

    def __init__(
        self,
        *,
        in_channels: int,
        dilations: Sequence[int] = (6, 12, 18, 24),
        dropout_ratio: float = 0.0,
        init_cfg: dict | None = None,
        **options: Any,
    ) -> None:
        check_number('DeepLabV2Head: in_channels', in_channels, 1, whole=True)
        dilations = positive_list('DeepLabV2Head: dilations', dilations)
        super().__init__(
            in_channels, in_channels, dropout_ratio=dropout_ratio, init_cfg=init_cfg, **options
        )
        # The branches classify. This remains as the place where a head's features are read.
        self.conv_seg = nn.Identity()
        self.aspp_modules = nn.ModuleList()
        for rate in dilations:
            conv = nn.Conv2d(in_channels, self.out_channels, 3, padding=rate, dilation=rate)
            normal_init(conv, std=0.01)
            # ConvModule has the same keys, but init_weights would redraw it at Kaiming's scale.
            self.aspp_modules.append(nn.Sequential(OrderedDict(conv=conv)))

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Give (B, K, H, W) logits at the resolution of the level ``in_index``."""
        (level,) = select_levels('DeepLabV2Head', inputs, [self.in_index], [self.in_channels])
        features = self.cls_seg(level)
        return torch.stack([branch(features) for branch in self.aspp_modules]).sum(0)


@MODELS.register_module()
class ProDAHead(BaseDecodeHead):
    """ProDA's head (Zhang et al., CVPR 2021). The input of ``conv_seg`` is the paper's f.

    Args:
        channels: The width of each branch, and of f.
        dilations: Of the 3x3 branches, which run beside one 1x1.
        groups: Of every GroupNorm.
        input_norm: Add a BatchNorm on the encoder's output, as the distilled students do.
        options: Those of mmseg's ``BaseDecodeHead``, such as ``num_classes`` and ``in_index``.
    """

    def __init__(
        self,
        *,
        in_channels: int,
        channels: int = 256,
        dilations: Sequence[int] = (6, 12, 18, 24),
        groups: int = 32,
        input_norm: bool = False,
        **options: Any,
    ) -> None:
        for name, value in dict(in_channels=in_channels, channels=channels, groups=groups).items():
            check_number(f'ProDAHead: {name}', value, 1, whole=True)
        check_choice('ProDAHead: input_norm', input_norm, (False, True))
        dilations = positive_list('ProDAHead: dilations', dilations)
        if channels % groups:
            raise InputError(
                f'ProDAHead: {channels} channels do not split into {groups} groups. '
                'Set groups to a divisor of channels.'
            )
        super().__init__(in_channels, channels, **options)
        unit = dict(bias=True, norm_cfg=dict(type='GN', num_groups=groups))
        self.input_norm = nn.BatchNorm2d(in_channels) if input_norm else nn.Identity()
        self.branches = nn.ModuleList([ConvModule(in_channels, channels, 1, **unit)])
        self.branches.extend(
            ConvModule(in_channels, channels, 3, padding=rate, dilation=rate, **unit)
            for rate in dilations
        )
        joined = len(self.branches) * channels
        self.excite = SELayer(joined, 16, act_cfg=(dict(type='ReLU'), dict(type='Sigmoid')))
        self.bottleneck = ConvModule(joined, channels, 3, padding=1, act_cfg=None, **unit)
        self.conv_seg = nn.Conv2d(channels, self.out_channels, 1, bias=False)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Give (B, K, H, W) logits at the resolution of the level ``in_index``."""
        (level,) = select_levels('ProDAHead', inputs, [self.in_index], [self.in_channels])
        level = self.input_norm(level)
        joined = torch.cat([branch(level) for branch in self.branches], 1)
        return self.cls_seg(self.bottleneck(self.excite(joined)))
