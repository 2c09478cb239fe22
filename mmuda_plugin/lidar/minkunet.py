"""MinkUNet (Choy et al., 2019)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from mmcv.cnn import build_norm_layer
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import InputError, check_number
from ..recompute import recomputed
from ..sparse import (
    RowLinear,
    SparseConv,
    SparseTensor,
    StridedConv,
    SubmanifoldConv,
    TransposedConv,
    normalize,
    sparse_tensor,
)

NormFactory = Callable[[int], nn.Module]

RECOMPUTED_SIZE = 10_000_000
"""On a CPU, a block with more output values runs again in the backward pass, to save memory.

That means the fine levels of a batch of whole scans, which have many rows and few neighbours.
"""


class ConvNormReLU(nn.Module):
    """The entry of a stage."""

    def __init__(self, conv: SparseConv, norm: NormFactory) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm(conv.out_channels)

    def forward(self, x: SparseTensor) -> SparseTensor:
        return self.conv(x).normalized(self.norm)


class ResidualBlock(nn.Module):
    """Two 3x3x3 convolutions, and a shortcut that is projected if the width changes."""

    may_recompute = True

    def __init__(self, in_channels: int, out_channels: int, norm: NormFactory) -> None:
        super().__init__()
        self.first = ConvNormReLU(SubmanifoldConv(in_channels, out_channels), norm)
        self.conv, self.norm = SubmanifoldConv(out_channels, out_channels), norm(out_channels)
        self.shortcut: nn.Sequential | None = None
        if in_channels != out_channels:
            projection = RowLinear(in_channels, out_channels, bias=False)
            nn.init.kaiming_normal_(projection.weight, mode='fan_out')
            self.shortcut = nn.Sequential(projection, norm(out_channels))

    def forward(self, x: SparseTensor) -> SparseTensor:
        is_large = len(x.features) * self.conv.out_channels >= RECOMPUTED_SIZE
        # A hook inside, such as an adapter's, would be gone by the backward pass.
        if not (x.features.is_cpu and is_large and self.may_recompute) or any(
            part._forward_pre_hooks or part._forward_hooks for part in self.modules()
        ):
            return self._run(x)
        return x.replace_feature(
            recomputed(partial(self._run_rows, x.pyramid, x.level), x.features, self)
        )

    def _run_rows(self, pyramid: Any, level: int, rows: Tensor) -> Tensor:
        return self._run(SparseTensor(rows, pyramid, level)).features

    def _run(self, x: SparseTensor) -> SparseTensor:
        out, residual = self.conv(self.first(x)), x.features
        if self.shortcut is not None:
            projection, norm = self.shortcut
            residual, _ = normalize(norm, projection(residual), relu=False)
        return out.normalized(self.norm, residual)


@MODELS.register_module()
class MinkUNet34(BaseModule):
    """A sparse U-Net of four strided and four transposed stages, ``block1`` to ``block8``.

    The defaults are MinkowskiEngine's MinkUNet34C. A decoder block's input is the up-sampled
    features followed by the skip connection's.

    Args:
        in_channels: Input features per voxel.
        stem_channels: The width at full resolution before ``block1``.
        stem_kernel: 5 or 3.
        channels: The output width of each of the eight stages.
        blocks: The residual blocks in each.
        norm_cfg: By default, BatchNorm with momentum 0.1.
    """

    def __init__(
        self,
        in_channels: int = 3,
        *,
        stem_channels: int = 32,
        stem_kernel: int = 5,
        channels: Sequence[int] = (32, 64, 128, 256, 256, 128, 96, 96),
        blocks: Sequence[int] = (2, 3, 4, 6, 2, 2, 2, 2),
        norm_cfg: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        for name, values in {'channels': channels, 'blocks': blocks}.items():
            if not isinstance(values, Sequence) or len(values) != 8:
                raise InputError(f'MinkUNet34: {name} must list 8 numbers, not {values!r}.')
            for value in values:
                check_number(f'MinkUNet34: each of {name}', value, 1, whole=True)

        def norm(width: int) -> nn.Module:
            return build_norm_layer(norm_cfg or dict(type='BN1d'), width)[1]

        self.stem = ConvNormReLU(SubmanifoldConv(in_channels, stem_channels, stem_kernel), norm)
        width, skips = stem_channels, [stem_channels, *channels[:3]]
        for stage, (out, count) in enumerate(zip(channels, blocks, strict=True), 1):
            conv = StridedConv(width, width) if stage <= 4 else TransposedConv(width, out)
            widths = [width if stage <= 4 else out + skips.pop(), *[out] * (count - 1)]
            residuals = [ResidualBlock(inner, out, norm) for inner in widths]
            self.add_module(f'entry{stage}', ConvNormReLU(conv, norm))
            self.add_module(f'block{stage}', nn.Sequential(*residuals))
            width = out
        # Its backward pass comes first, so there would be nothing to gain.
        residuals[-1].may_recompute = False

    def forward(self, features: Tensor, coors: Tensor) -> Tensor:
        """Map (N, in_channels) features at (N, 4) scan, x, y, z to (N, ``channels[-1]``)."""
        x = self.stem(sparse_tensor(features, coors))
        skips = []
        for stage in range(1, 9):
            if stage <= 4:
                skips.append(x.features)
            x = getattr(self, f'entry{stage}')(x)
            if stage > 4:
                x = x.replace_feature(torch.cat([x.features, skips.pop()], dim=1))
            x = getattr(self, f'block{stage}')(x)
        return x.features
