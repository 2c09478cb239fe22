"""Carry maps of any resolution from one view of an image to another.

A matrix is (3, 3), and takes a pixel (u, v, 1) of the new view to its place in the old one. Pixel
centres are whole numbers. Sizes are (height, width).
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def scale_and_shift(sx: float, sy: float, tx: float, ty: float) -> Tensor:
    """The matrix of ``(sx * u + tx, sy * v + ty)``, such as a view's ``to_original``."""
    return torch.tensor([[sx, 0, tx], [0, sy, ty], [0, 0, 1]], dtype=torch.float64)


def _to_pixels(size: Sequence[int], align_corners: bool) -> Tensor:
    """From ``grid_sample``'s coordinates, -1 to 1, to pixels."""
    height, width = size
    reach = (width - align_corners) / 2, (height - align_corners) / 2
    return scale_and_shift(*reach, (width - 1) / 2, (height - 1) / 2)


def warp(
    maps: Tensor,
    matrices: Tensor,
    old_size: Sequence[int],
    new_size: Sequence[int],
    *,
    shape: Sequence[int] | None = None,
    align_corners: bool = False,
    mode: str = 'bilinear',
    padding_mode: str = 'border',
) -> Tensor:
    """Turn (B, C, h, w) maps of the old view into float32 (B, C, *shape) maps of the new one.

    Args:
        matrices: (B, 3, 3), on the CPU.
        shape: By default ``new_size``.
        align_corners: How both sets of maps lie on their images, as in ``F.interpolate``.
    """
    old, new = _to_pixels(old_size, align_corners), _to_pixels(new_size, align_corners)
    theta = (old.inverse() @ matrices @ new)[:, :2].float().to(maps.device)
    # Half precision would put the grid off by whole pixels.
    with torch.autocast(maps.device.type, enabled=False):
        grid = F.affine_grid(theta, [len(maps), 1, *(shape or new_size)], align_corners)
        return F.grid_sample(maps.float(), grid, mode, padding_mode, align_corners)
