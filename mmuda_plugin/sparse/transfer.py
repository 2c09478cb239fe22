"""Move data to a device without waiting for it."""

import torch
from torch import Tensor


def upload(tensor: Tensor, device: torch.device | str) -> Tensor:
    """``tensor`` on ``device``. A copy to a GPU is asynchronous only from pinned memory."""
    if tensor.is_cpu and torch.device(device).type == 'cuda':
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
