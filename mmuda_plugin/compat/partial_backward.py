"""An optimiser wrapper takes each ``backward`` call for a whole iteration."""

from mmengine.optim import OptimWrapper
from torch import Tensor


def backward_part(optim_wrapper: OptimWrapper, loss: Tensor) -> None:
    """Back-propagate a part of an iteration's loss, scaled for AMP and for accumulation."""
    optim_wrapper.backward(optim_wrapper.scale_loss(loss))
    optim_wrapper._inner_count -= 1
