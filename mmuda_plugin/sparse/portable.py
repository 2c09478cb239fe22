"""Sparse convolution in plain torch, for any device and type: gather, multiply, scatter."""

import torch
from torch import Tensor

from .maps import KernelMap


def convolve(features: Tensor, weight: Tensor, pairs: KernelMap) -> Tensor:
    """Convolve (N, I) features with a (K, I, O) weight, giving (M, O)."""
    out = features.new_zeros(len(pairs.rows), weight.shape[2])
    for matrix, (inputs, outputs) in zip(weight, pairs.by_offset(out.device), strict=True):
        out.index_add_(0, outputs, (features.index_select(0, inputs) @ matrix).to(out.dtype))
    return out


def weight_gradient(features: Tensor, grad: Tensor, pairs: KernelMap) -> Tensor:
    """The (K, I, O) gradient of ``convolve``, from its (N, I) input and (M, O) output gradient."""
    return torch.stack(
        [
            features.index_select(0, inputs).T @ grad.index_select(0, outputs)
            for inputs, outputs in pairs.by_offset(grad.device)
        ]
    )
