"""Discriminators on voxels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import as_list, check_choice, check_number
from ..sparse import MAX_LEVELS, SparseTensor, StridedConv, SubmanifoldConv, sparse_tensor
from ..uda import Segmentation
from ..uda.discriminators import FeatureDiscriminator, PredictionDiscriminator
from .batch import VoxelBatch


def copy_to_voxels(x: SparseTensor) -> Tensor:
    """Give each voxel of level 0 the (C,) features of the cell of ``x`` that holds it."""
    features = x.features
    # A transposed convolution is the one way to the children that every engine has.
    identity = torch.eye(features.shape[1], device=features.device, dtype=features.dtype)
    weight = identity[:, None, None, None].repeat(1, 2, 2, 2, 1)
    for level in range(x.level, 0, -1):
        features = x.pyramid.convolve(features, weight, level, level - 1)
    return features


def _run(layers: nn.Module, rows: Tensor, batch: VoxelBatch) -> Tensor:
    """Map (N, I) rows of the standard voxels to (N, O), on the student's own kernel maps."""
    coords = batch.inputs['voxels']['coors']
    # Any further views are scans of their own, so their blank rows change nothing.
    spare = len(coords) - len(rows)
    x = sparse_tensor(F.pad(rows, (0, 0, 0, spare)) if spare else rows, coords)
    return copy_to_voxels(layers(x))[: len(rows)]


class _Activation(nn.Module):
    """A leaky ReLU, after an optional normalisation of each row."""

    def __init__(self, slope: float, normalise: bool = False) -> None:
        super().__init__()
        self.slope, self.normalise = slope, normalise

    def forward(self, x: SparseTensor) -> SparseTensor:
        rows = F.layer_norm(x.features, x.features.shape[1:]) if self.normalise else x.features
        return x.replace_feature(F.leaky_relu(rows, self.slope))


def _sequence(layers: Sequence[nn.Module]) -> nn.Sequential:
    """Drop the last activation, and start with scores near zero."""
    # Scaled by its fan-out, as the others are, so narrow a layer would start with huge scores.
    nn.init.normal_(layers[-2].weight, std=0.01)  # type: ignore[arg-type]
    return nn.Sequential(*layers[:-1])


@MODELS.register_module()
class VoxelDiscriminator(PredictionDiscriminator):
    """Scores cells of the predictions, and gives each voxel the score of its cell.

    Each stage halves the resolution, with a 3x3x3 and a 2x2x2 convolution that together span the
    4x4x4 window of DGT-ST's discriminator.

    Args:
        channels: The width after each stage but the last. Four widths make cells of 32 voxels.
        normalise: Standardise each cell's features after each stage. Convolutions sum over the
            occupied cells, so without this the scores grow steeply with the density.
    """

    def __init__(
        self,
        *,
        channels: Sequence[int] = (32, 64, 64, 128),
        normalise: bool = False,
        reads: Literal['softmax', 'entropy'] = 'softmax',
        criterion: Literal['least_squares', 'bce'] = 'least_squares',
    ) -> None:
        super().__init__(reads=reads, criterion=criterion)
        check_choice('VoxelDiscriminator: normalise', normalise, (False, True))
        self.channels, self.normalise = as_list(channels), normalise
        name = 'VoxelDiscriminator: the number of channels'
        check_number(name, len(self.channels), 1, MAX_LEVELS - 1, whole=True)
        for width in self.channels:
            check_number('VoxelDiscriminator: each of channels', width, 2, whole=True)

    def setup(self, student: Any) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise([student.decode_head.num_classes, *self.channels, 1]):
            layers += SubmanifoldConv(before, before), StridedConv(before, after)
            layers.append(_Activation(0.01, self.normalise))
        self.layers = _sequence(layers)

    def scores(self, seen: Tensor, logits: Tensor, batch: VoxelBatch) -> Tensor:
        return _run(self.layers, seen, batch)


@MODELS.register_module()
class VoxelClassWiseDiscriminator(FeatureDiscriminator):
    """Three 3x3x3 convolutions on the input of the student's classifier."""

    def setup(self, student: Any) -> None:
        head = student.decode_head
        layers: list[nn.Module] = []
        widths = head.channels, self.channels, self.channels // 2, 2 * head.num_classes
        for before, after in pairwise(widths):
            layers += SubmanifoldConv(before, after), _Activation(0.2)
        self.layers = _sequence(layers)

    def read(self, output: Segmentation) -> Tensor:
        return output.features

    def scores(self, seen: Tensor, logits: Tensor, batch: VoxelBatch) -> Tensor:
        return _run(self.layers, seen, batch)
