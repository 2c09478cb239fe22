"""CVKD-UDA's Decouple-Adapter, and its attachment to any backbone."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import InputError, check_number
from ..sparse import RowLinear, SparseConv, SparseTensor, normalize
from .batch import VoxelBatch


@MODELS.register_module()
class DAdapter(nn.Sequential):
    """Eq. 4, ``MLP2(ReLU(BN(MLP1(f))))``, on (N, channels) rows. It has no residual term."""

    def __init__(self, channels: int, *, hidden_channels: int | None = None) -> None:
        hidden = channels if hidden_channels is None else hidden_channels
        check_number('DAdapter: hidden_channels', hidden, 1, whole=True)
        super().__init__(
            RowLinear(channels, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(inplace=True),
            RowLinear(hidden, channels),
        )

    def forward(self, rows: Tensor) -> Tensor:
        first, norm, _, second = self
        return second(normalize(norm, first(rows))[0])


class CompressedViewAdapters(nn.Module):
    """Adapts the compressed view's rows as they enter the backbone modules named in ``before``.

    The adapters live outside the segmentor and are hooked in only for a training pass, so the
    student stays a plain segmentor.
    """

    def __init__(self, backbone: nn.Module, before: Sequence[str], adapter: dict) -> None:
        super().__init__()
        widths = {
            name: convs[0].in_channels
            for name, module in backbone.named_modules()
            if name and not isinstance(module, nn.ModuleList)
            if (convs := [part for part in module.modules() if isinstance(part, SparseConv)])
        }
        for name in before:
            if name not in widths:
                stages = [
                    name
                    for name in widths
                    if isinstance(backbone.get_submodule(name), nn.Sequential)
                ]
                raise InputError(
                    f'adapter_before names {name!r}, which is no sparse stage of '
                    f'{type(backbone).__name__}. Choose from {stages}, or set adapter=None.'
                )
        # Keyed by place, so that a checkpoint's adapter never loads into another place.
        self.places = {name.replace('.', '_'): name for name in before}
        for key, name in self.places.items():
            self.add_module(key, MODELS.build({**adapter, 'channels': widths[name]}))

    @contextmanager
    def attached(self, segmentor: Any, batch: VoxelBatch) -> Iterator[None]:
        """Adapt the compressed rows of ``batch`` while the context lasts."""
        with ExitStack() as stack:
            for key, name in self.places.items() if batch.with_compressed else ():
                hook = partial(_adapt, self.get_submodule(key), batch)
                module = segmentor.backbone.get_submodule(name)
                stack.enter_context(module.register_forward_pre_hook(hook))
            yield


def _adapt(
    adapter: nn.Module, batch: VoxelBatch, module: nn.Module, arguments: tuple[SparseTensor]
) -> SparseTensor:
    (x,) = arguments
    # Asking the device how many rows there are of each view would stall a GPU.
    count = batch.standard_rows(x.level)
    if x.level == 0:
        standard, compressed = x.features.split([count, len(x.features) - count])
        return x.replace_feature(torch.cat([standard, adapter(compressed).to(standard.dtype)]))
    # On coarser levels, an engine may keep its rows in any order.
    rows = x.batch_index.sort(stable=True).indices[count:]
    adapted = adapter(x.features.index_select(0, rows)).to(x.features.dtype)
    return x.replace_feature(x.features.index_copy(0, rows, adapted))
