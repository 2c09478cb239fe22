"""The reverse Huber loss, with which DADA and CorDA regress inverse depth."""

import torch
from torch import Tensor

BEND = 0.2
"""The share of the largest error above which the loss is quadratic."""


def berhu(predicted: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    """The mean over `valid` pixels of e where e <= c, and (e^2 + c^2) / 2c elsewhere.

    e is the absolute error, and c a fifth of the batch's largest valid e, taken as a constant. All
    three tensors have one shape. `truth` may hold anything where it is not valid, and without a
    valid pixel the loss is zero.
    """
    error = torch.where(valid, predicted.float() - truth, 0).abs()
    bend = (BEND * error.detach().max()).clamp_min(1e-12)
    loss = torch.where(error <= bend, error, (error.square() + bend.square()) / (2 * bend))
    return loss.sum() / valid.sum().clamp_min(1)
