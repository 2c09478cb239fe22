"""Run mmdet3d's ``MinkUNetBackbone`` on our layers, with its own code and checkpoint keys.

spconv cannot train on a CPU, and on a GPU the stock backbone's grid takes no negative coordinates
and makes a scan's output depend on its batch mates. Our layers use spconv where it can train.
"""

from typing import Any

import torch
from mmdet3d.models.backbones import MinkUNetBackbone
from torch import nn

from ..errors import InputError
from ..sparse import (
    SparseConv,
    SparseTensor,
    StridedConv,
    SubmanifoldConv,
    TransposedConv,
    sparse_tensor,
)


class _PointwiseConv(SparseConv):
    def forward(self, x: SparseTensor) -> SparseTensor:
        # spconv reads this weight's memory as (in, out), whatever its shape says.
        return x.replace_feature(x.features @ self.weight.view(self.in_channels, -1))


class _SparseSequential(nn.Sequential):
    def forward(self, x: SparseTensor) -> SparseTensor:
        for layer in self:
            x = layer(x) if isinstance(layer, SparseConv) else x.replace_feature(layer(x.features))
        return x


def rebind_stock_backbones(model: nn.Module) -> None:
    """Replace the spconv layers of each ``MinkUNetBackbone`` in ``model`` with our own, fresh."""
    for backbone in model.modules():
        if isinstance(backbone, MinkUNetBackbone):
            if backbone.sparseconv_backend != 'spconv':
                raise InputError("Give MinkUNetBackbone sparseconv_backend='spconv'.")
            _rebind(backbone)
            backbone.conv_input.register_forward_pre_hook(_enter)


def _enter(module: nn.Module, arguments: tuple[Any]) -> SparseTensor:
    return sparse_tensor(arguments[0].features, arguments[0].indices)


def _rebind(module: nn.Module) -> None:
    # By name, as the classes are spconv's if it is installed and mmcv's if not.
    for name, child in module.named_children():
        _rebind(child)
        kind = type(child).__name__
        if kind == 'SparseSequential':
            setattr(module, name, _SparseSequential(*child.children()))
        elif kind in ('SubMConv3d', 'SparseConv3d', 'SparseInverseConv3d'):
            setattr(module, name, _replacement(child, kind))


def _replacement(layer: Any, kind: str) -> SparseConv:
    channels, size = (layer.in_channels, layer.out_channels), layer.kernel_size[0]
    conv: SparseConv
    if kind == 'SubMConv3d':
        conv = _PointwiseConv(*channels, 1) if size == 1 else SubmanifoldConv(*channels, size)
    else:
        conv = (StridedConv if kind == 'SparseConv3d' else TransposedConv)(*channels)
    # spconv's initialisation, and the mark without which mmdet3d permutes a weight as it loads.
    torch.nn.init.kaiming_uniform_(conv.weight.flatten(1), a=5**0.5)
    conv._version = 2
    return conv
