"""HRDA's mathematics: windows of half an image's side, and the fusion of two scales."""

import torch
import torch.nn.functional as F
from torch import Tensor

Window = tuple[slice, slice]


def random_window(height: int, width: int) -> Window:
    """Half of each side, at a random place. As in the reference, it stops short of the far edge."""
    top, left = (int(torch.randint(side // 2, (), device='cpu')) for side in (height, width))
    return slice(top, top + height // 2), slice(left, left + width // 2)


def scaled(window: Window, factor: int) -> Window:
    """The same window, on a grid that is ``factor`` times finer."""
    rows, columns = (slice(part.start * factor, part.stop * factor) for part in window)
    return rows, columns


def sliding_windows(height: int, width: int) -> list[Window]:
    """The nine windows of half of each side that overlap by half, row by row."""
    rows, columns = (
        [slice(step * side // 4, (step + 2) * side // 4) for step in range(3)]
        for side in (height, width)
    )
    return [(row, column) for row in rows for column in columns]


def crop(maps: Tensor, window: Window) -> Tensor:
    """The window of (..., H, W) maps."""
    return maps[..., window[0], window[1]]


def paste(parts: Tensor, window: Window, height: int, width: int) -> Tensor:
    """Put (..., h, w) maps at their window, in (..., height, width) zeros."""
    rows, columns = window
    return F.pad(parts, (columns.start, width - columns.stop, rows.start, height - rows.stop))


def average_windows(logits: Tensor) -> Tensor:
    """Join the (9 B, K, h, w) logits of :func:`sliding_windows` into (B, K, 2h, 2w)."""
    count, classes, height, width = logits.shape
    windows = sliding_windows(2 * height, 2 * width)
    total = logits.new_zeros(count // len(windows), classes, 2 * height, 2 * width)
    cover = logits.new_zeros(2 * height, 2 * width)
    for window, part in zip(windows, logits.chunk(len(windows)), strict=True):
        crop(total, window).add_(part)
        crop(cover, window).add_(1)
    return total / cover


def doubled(maps: Tensor, align_corners: bool = False) -> Tensor:
    """Upsample (B, C, h, w) maps to (B, C, 2h, 2w)."""
    return F.interpolate(maps, scale_factor=2, mode='bilinear', align_corners=align_corners)


def fuse(context: Tensor, detail: Tensor, attention: Tensor, align_corners: bool = False) -> Tensor:
    """``up((1 - a) * context) + up(a) * detail``.

    Args:
        context: (B, K, h, w) logits of the halved images.
        detail: (B, K, 2h, 2w) logits at full resolution.
        attention: (B, K, h, w) shares of the detail, from 0 to 1.
    """
    coarse = doubled((1 - attention) * context, align_corners)
    return coarse + doubled(attention, align_corners) * detail
