"""Data parallelism for a model that back-propagates several times in a step."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import get_world_size
from mmengine.model import revert_sync_batchnorm
from mmengine.optim import OptimWrapper
from mmengine.registry import MODEL_WRAPPERS
from torch import Tensor, distributed, nn
from torch.nn.modules.batchnorm import _BatchNorm


@cache
def _host_group() -> Any:
    """Flags travel between the hosts, where reading them makes no GPU wait."""
    return None if distributed.get_backend() == 'gloo' else distributed.new_group(backend='gloo')


def on_any_rank(flags: Sequence[bool]) -> list[bool]:
    """Which flags are set on some rank. All ranks must call this together."""
    if get_world_size() == 1:
        return list(flags)
    counts = torch.tensor(flags, dtype=torch.int32)
    distributed.all_reduce(counts, group=_host_group())
    return counts.bool().tolist()


def _average(tensors: list[Tensor]) -> None:
    flat = torch.cat([tensor.flatten() for tensor in tensors]).div_(get_world_size())
    distributed.all_reduce(flat)
    parts = zip(flat.split([tensor.numel() for tensor in tensors]), tensors, strict=True)
    torch._foreach_copy_(tensors, [part.view(tensor.shape) for part, tensor in parts])


@MODEL_WRAPPERS.register_module()
class AdaptorDataParallel(nn.Module):
    """Averages a ``DomainAdaptor``'s gradients and BatchNorm statistics, once per optimiser step.

    Every rank then holds the same state, and so makes the same teacher. torch's wrapper would
    reduce at each pass, or miss the weights that serve an earlier pass alone.
    """

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = revert_sync_batchnorm(module) if get_device() == 'cpu' else module

    def forward(self, *arguments: Any, **options: Any) -> Any:
        return self.module(*arguments, **options)

    def train_step(self, data: Any, optim_wrapper: OptimWrapper) -> dict[str, Tensor]:
        terms = self.module.accumulate(data, optim_wrapper)
        if optim_wrapper.should_sync():
            _average(self._gradients() + self._statistics())
        return self.module.update(terms, optim_wrapper)

    def val_step(self, data: Any) -> list:
        return self.module.val_step(data)

    def test_step(self, data: Any) -> list:
        return self.module.test_step(data)

    def _gradients(self) -> list[Tensor]:
        """Of the weights that any rank used. The others keep None, which optimisers skip."""
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        used = on_any_rank([weight.grad is not None for weight in weights])
        for weight, is_used in zip(weights, used, strict=True):
            if is_used and weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        return [weight.grad for weight in weights if weight.grad is not None]

    def _statistics(self) -> list[Tensor]:
        return [
            buffer
            for norm in self.modules()
            if isinstance(norm, _BatchNorm) and norm.training
            for buffer in norm.buffers()
            if buffer.is_floating_point()
        ]
