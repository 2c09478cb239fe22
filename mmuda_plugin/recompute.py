"""Trades a few sweeps over wide maps for the memory that they would hold until backward."""

from collections.abc import Callable
from contextlib import nullcontext

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint


def recomputed(
    run: Callable[[Tensor], Tensor], maps: Tensor, module: nn.Module, *, random: bool = False
) -> Tensor:
    """``run(maps)``, which keeps only ``maps`` and is repeated in the backward pass.

    The repeat stops at the input of the last layer, so that layer may be a costly one.

    Args:
        module: Holds the norm layers in ``run``, whose statistics must not count a batch twice.
        random: Whether ``run`` draws random numbers, which the repeat must then draw again.
    """
    if not maps.requires_grad:
        return run(maps)
    return checkpoint(
        run,
        maps,
        use_reentrant=False,
        preserve_rng_state=random,
        context_fn=lambda: (nullcontext(), _BuffersKept(module)),
    )


class _BuffersKept:
    """Undoes changes to a module's buffers. A retained graph enters it once per backward pass."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module

    def __enter__(self) -> None:
        self.kept = [(buffer, buffer.clone()) for buffer in self.module.buffers()]

    def __exit__(self, *_: object) -> None:
        for buffer, value in self.kept:
            # Through ``data``, as another graph may have saved the buffer and would see a change.
            buffer.data.copy_(value)
