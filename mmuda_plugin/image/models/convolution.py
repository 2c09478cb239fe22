"""Runs stock convolution layers by a faster route, where a CPU has one."""

import torch
from torch import Tensor, nn

from .depthwise import depthwise_conv
from .winograd import winograd_conv

# Below these, Winograd's transforms cost more than they save, and no kernel is worth compiling.
_CHANNELS, _PIXELS = 128, 64 * 64


def convolve(conv: nn.Conv2d, maps: Tensor) -> Tensor:
    """``conv(maps)``, for (B, C, H, W) maps that are best given channels-last."""
    widths = conv.in_channels, conv.out_channels
    large = min(widths) >= _CHANNELS and maps.numel() >= _PIXELS * conv.in_channels
    if maps.is_cpu and large and _keeps_size(conv) and _in_float32(maps):
        if conv.dilation[0] > 1 and widths == (conv.groups, conv.groups):
            return depthwise_conv(maps, conv.weight, conv.dilation[0])
        if conv.dilation[0] == conv.groups == 1:
            return winograd_conv(maps, conv.weight)
    return conv(maps)


def _keeps_size(conv: nn.Conv2d) -> bool:
    """Whether it is a plain 3x3 with no bias or stride, padded with as many zeros as it reaches."""
    return (
        type(conv) is nn.Conv2d
        and conv.bias is None
        and (conv.kernel_size, conv.stride, conv.padding_mode) == ((3, 3), (1, 1), 'zeros')
        and conv.padding == conv.dilation == conv.dilation[::-1]
    )


def _in_float32(maps: Tensor) -> bool:
    # The one way to ask whether autocast is on that every version of torch takes.
    empty = maps.new_empty(0, 0)
    return (empty @ empty).dtype == torch.float32 and not torch.jit.is_tracing()
