"""The 3D side of stage 2: PointNet++ (Qi et al., 2017), and the Geometric Adaptation module."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import check_number
from .cloud import Cloud, Level

_DOWN = (32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)
_UP = (256, 256), (256, 256), (256, 128), (128, 128, 128)


def _flat_rows(values: Tensor, rows: Tensor) -> Tensor:
    starts = torch.arange(len(values), device=rows.device) * values.shape[1]
    return rows + starts.view(-1, *[1] * (rows.ndim - 1))


def take(values: Tensor, rows: Tensor) -> Tensor:
    """Pick (B, ...) rows from (B, N, C) values, giving (B, ..., C)."""
    picked = values.flatten(0, 1).index_select(0, _flat_rows(values, rows).flatten())
    return picked.unflatten(0, rows.shape)


def interpolate(values: Tensor, level: Level) -> Tensor:
    """Spread (B, M, C) values from a level's centres to its points, giving (B, N, C)."""
    # A bag sums the three rows as it reads them, with no (B, N, 3, C) copy.
    rows, shares = _flat_rows(values, level.nearest).flatten(0, 1), level.shares.flatten(0, 1)
    spread = F.embedding_bag(
        rows, values.flatten(0, 1).float(), per_sample_weights=shares, mode='sum'
    )
    return spread.unflatten(0, level.shares.shape[:2])


class _SharedMLP(nn.Sequential):
    """Linear, BatchNorm and ReLU layers on the last axis."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        for before, after in pairwise(widths):
            self.append(nn.Linear(before, after, bias=False))
            self.append(nn.BatchNorm1d(after)).append(nn.ReLU(inplace=True))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, -2)).unflatten(0, x.shape[:-1])


@MODELS.register_module()
class PointBranch(nn.Module):
    """Eq. 7's encoder, single-scale PointNet++ on (x, y, z, r, g, b), and two FC layers.

    Args:
        width: Scales the widths of all layers.
        input_skip: Whether the last stage sees each point's own input. Without it, as in stock
            PointNet++, the output has no more detail than the first level's centres.
    """

    def __init__(
        self,
        *,
        num_classes: int,
        width: float = 1.0,
        input_skip: bool = False,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        check_number('PointBranch: width', width, 1 / 32)
        check_number('PointBranch: dropout', dropout, 0, 1)
        self.input_skip = input_skip
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        channels = 6
        skips: list[int] = []
        for widths in _DOWN:
            skips.append(channels if skips or input_skip else 0)
            self.down.append(_SharedMLP(channels + 3, *(round(width * w) for w in widths)))
            channels = round(width * widths[-1])
        for stage in _UP:
            self.up.append(_SharedMLP(channels + skips.pop(), *(round(width * w) for w in stage)))
            channels = round(width * stage[-1])
        self.channels = channels
        self.classifier = nn.Sequential(
            _SharedMLP(channels, channels), nn.Dropout(dropout), nn.Linear(channels, num_classes)
        )

    def forward(self, cloud: Cloud, colours: Tensor) -> Tensor:
        """The (B, N, channels) geometric features of a cloud with (B, N, 3) colours."""
        xyz, x, skips = cloud.xyz, torch.cat([cloud.xyz, colours], -1), []
        for mlp, level in zip(self.down, cloud.levels, strict=True):
            skips.append(x)
            centres = take(xyz, level.centres)
            offsets = take(xyz, level.neighbours) - centres[:, :, None]
            xyz, x = centres, mlp(torch.cat([offsets, take(x, level.neighbours)], -1)).amax(2)
        for mlp, level in zip(self.up, cloud.levels[::-1], strict=True):
            x, skip = interpolate(x, level), skips.pop()
            x = mlp(torch.cat([x, skip], -1) if skips or self.input_skip else x)
        return x


@MODELS.register_module()
class GeometricAdaptation(nn.Module):
    """Figure 4: adds to the target's features what they attend to in both domains' clouds.

    Attention is among the first level's centres; among all points it would cost 1,500 times more.
    """

    def __init__(self, *, channels: int, attention_channels: int = 32) -> None:
        super().__init__()
        check_number('GeometricAdaptation: attention_channels', attention_channels, 1, whole=True)
        self.query, self.key, self.value = (nn.Linear(channels, attention_channels) for _ in 'qkv')
        self.out = nn.Linear(attention_channels, channels)
        # It starts as the identity.
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(
        self, source: Tensor, target: Tensor, source_level: Level, target_level: Level
    ) -> Tensor:
        """The enhanced (B, N, C) target features. Cloud b is paired with source cloud b."""
        own = take(target, target_level.centres)[:, None]
        both = torch.cat([take(source, source_level.centres)[:, None], own], 2)
        attended = F.scaled_dot_product_attention(self.query(own), self.key(both), self.value(both))
        return target + interpolate(self.out(attended[:, 0]), target_level)
