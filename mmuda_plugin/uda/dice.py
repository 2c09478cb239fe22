"""CoSMix's soft Dice loss (Saltori et al., 2022)."""

import torch
from torch import Tensor

_SMOOTHING = 0.05


def soft_dice(logits: Tensor, labels: Tensor, weights: Tensor, ignore_index: int = 255) -> Tensor:
    """``1 - mean_c 2 sum(p y) / (sum(p^2) + sum(y))`` over the classes present, or 0 with none.

    ``logits`` are (N, K, ...), and ``labels`` and ``weights`` (N, ...). y is 0.95 for the label.
    """
    p = logits.float().softmax(1).movedim(1, -1).flatten(0, -2)
    labels, classes = labels.reshape(-1, 1), p.shape[1]
    weights = weights.reshape(-1, 1) * (labels != ignore_index)
    is_label = labels == torch.arange(classes, device=labels.device)
    y = weights * torch.where(is_label, 1 - _SMOOTHING, _SMOOTHING / (classes - 1))
    dice = 2 * (p * y).sum(0) / ((weights * p**2).sum(0) + y.sum(0) + 1e-12)
    present = (is_label * weights).sum(0) > 0
    return ((1 - dice) * present).sum() / present.sum().clamp(min=1)
