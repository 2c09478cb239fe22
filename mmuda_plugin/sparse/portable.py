"""Sparse convolution in plain torch, for any device and type: gather, multiply, scatter."""

import torch
from torch import Tensor

from .maps import KernelMap


def convolve(features: Tensor, weight: Tensor, pairs: KernelMap, mirrored: bool = False) -> Tensor:
    """Convolve (N, I) features with an (O, K, I) weight, giving (M, O).

    With ``mirrored``, the weight's offsets are taken in reverse.
    """
    out = features.new_zeros(len(pairs.rows), len(weight))
    matrices = weight.unbind(1)[:: -1 if mirrored else 1]
    for matrix, (inputs, outputs) in zip(matrices, pairs.by_offset(out.device), strict=True):
        out.index_add_(0, outputs, (features.index_select(0, inputs) @ matrix.T).to(out.dtype))
    return out


def weight_gradient(features: Tensor, grad: Tensor, pairs: KernelMap) -> Tensor:
    """The (O, K, I) gradient of ``convolve``, from its (N, I) input and (M, O) output gradient."""
    parts = [
        grad.index_select(0, outputs).T @ features.index_select(0, inputs)
        for inputs, outputs in pairs.by_offset(grad.device)
    ]
    return torch.stack(parts, dim=1)
