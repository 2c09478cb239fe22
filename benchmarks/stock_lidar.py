"""The LiDAR baselines: our networks and CVKD-UDA's step, from stock mmdet3d parts on spconv."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmdet3d.models import Det3DDataPreprocessor, MinkUNetBackbone
from mmdet3d.models.layers import make_sparse_convmodule
from torch import Tensor, nn

from mmuda_plugin.lidar.batch import FEATURES

_PREPROCESSOR = Det3DDataPreprocessor()
_TOP_CELL = 16


class Quantized(NamedTuple):
    """A view: each voxel's (V, 3) cell and (V,) first point, and each point's (P,) voxel."""

    cells: np.ndarray
    first: np.ndarray
    of_point: np.ndarray


def quantize(points: np.ndarray, voxel_size: float, ratios: Sequence[int]) -> list[Quantized]:
    """mmdet3d's ``sparse_quantize``, once per view. The cells are ours, so that results agree."""
    fine = np.floor(points[:, :3] / np.full(3, voxel_size)).astype(np.int32)
    views = []
    for ratio in ratios:
        cells = fine if ratio == 1 else fine // ratio
        first, of_point = _PREPROCESSOR.sparse_quantize(cells, True, True)
        views.append(Quantized(cells[first], first, of_point))
    return views


def collate(
    scans: Sequence[np.ndarray], views: Sequence[Quantized], names: Sequence[str]
) -> tuple[Tensor, Tensor]:
    """The (N, C) features and (N, 4) coordinates of one view of each scan."""
    points = np.concatenate([scan[view.first] for scan, view in zip(scans, views, strict=True)])
    coords = [
        F.pad(torch.from_numpy(cells - cells.min() // _TOP_CELL * _TOP_CELL), (1, 0), value=number)
        for number, (cells, _, _) in enumerate(views)
    ]
    features = np.stack([FEATURES[name](points) for name in names], axis=1)
    return torch.from_numpy(features), torch.cat(coords)


def stock_backbone(ours: nn.Module) -> nn.Module:
    """A ``MinkUNetBackbone`` with the shape, the stem and the weights of a ``MinkUNet34``."""
    import spconv.pytorch

    if not torch.cuda.is_available():
        # Its backward pass asks for a CUDA stream even on a CPU.
        spconv.pytorch.ops.get_current_stream = lambda: 0
    stages, stem = [getattr(ours, f'block{stage}') for stage in range(1, 9)], ours.stem.conv
    widths, blocks = [stage[0].conv.out_channels for stage in stages], list(map(len, stages))
    shape = widths[:4], blocks[:4], widths[4:], blocks[4:]
    stock = MinkUNetBackbone(stem.in_channels, stem.out_channels, 4, *shape, 'basic', 'spconv')
    stock.conv_input = make_sparse_convmodule(
        *(stem.in_channels, stem.out_channels, stem.kernel_size),
        indice_key='subm0' if stem.kernel_size == 3 else 'stem',
        padding=stem.kernel_size // 2,
    )
    stock.conv_input.register_forward_pre_hook(_whole_grid)
    # Both hold their layers in the order in which they run.
    for own, other in zip(stock.state_dict().values(), ours.state_dict().values(), strict=True):
        # spconv reads the memory of a 1x1 weight as (in, out).
        own.copy_(other.T.reshape(own.shape) if other.ndim == 2 else other)
    return stock


def _whole_grid(module: nn.Module, arguments: tuple[Any]) -> None:
    """Keep the last plane of an odd extent, which the stock grid drops. It costs no time."""
    shape = arguments[0].spatial_shape
    arguments[0].spatial_shape = [-(-int(size) // _TOP_CELL) * _TOP_CELL for size in shape]


class StockCVKD(nn.Module):
    """A copy of a CVKD-UDA ``DomainAdaptor`` with a pass per view and domain, and one backward."""

    def __init__(self, ours: Any) -> None:
        super().__init__()
        cross_view, head = ours.objectives['cross_view'], ours.student.decode_head.conv_seg
        parts = dict(backbone=stock_backbone(ours.student.backbone), head=head)
        self.student = nn.ModuleDict(parts | dict(adapter=cross_view.adapters.block8))
        self.teacher = deepcopy(self.student).requires_grad_(False).eval()
        self.auxiliary, self.ema_decay = cross_view.head, ours.teacher.ema_decay
        classes = head.out_features if cross_view.kl_classes == 'mean' else 1
        self.kl_weight = cross_view.weight / classes
        self.entropy_weight = ours.objectives['entropy'].weight

    def step(self, batches: dict[str, list[Tensor]], optimizer: torch.optim.Optimizer) -> Tensor:
        """Each batch has both views' features and coordinates, the parents and the labels."""
        loss = 0
        for name, (*inputs, parents, labels) in batches.items():
            with torch.no_grad():
                views = _views(self.teacher, inputs)
                targets = _logits(self.teacher.head, views, parents)
            views = _views(self.student, inputs)
            for own, other in zip(
                _logits(self.auxiliary, views, parents), targets[::-1], strict=True
            ):
                divergence = F.kl_div(own.log_softmax(1), other.softmax(1), reduction='batchmean')
                loss += self.kl_weight * divergence
            if name == 'source':
                for logits in _logits(self.student.head, views, parents):
                    loss += F.cross_entropy(logits, labels, ignore_index=255)
            else:
                log_p = self.student.head(views[0]).log_softmax(1)
                loss += -self.entropy_weight * (log_p.exp() * log_p).sum(1).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        states = self.teacher.state_dict().values(), self.student.state_dict().values()
        for own, other in zip(*states, strict=True):
            if own.is_floating_point():
                own.lerp_(other, 1 - self.ema_decay)
        return loss.detach()


def _views(network: Any, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
    def adapt(module: nn.Module, arguments: tuple[Any]) -> Any:
        return arguments[0].replace_feature(network.adapter(arguments[0].features))

    standard = network.backbone(*inputs[:2])
    with network.backbone.decoder[3][1].register_forward_pre_hook(adapt):
        return standard, network.backbone(*inputs[2:])


def _logits(head: nn.Module, views: tuple[Tensor, Tensor], parents: Tensor) -> list[Tensor]:
    return [head(views[0]), head(views[1])[parents]]
