"""BatchNorm, a residual and ReLU as one operation, which keeps little for the backward pass."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from . import norm_kernels as kernels
from .cpu import array, suits
from .memory import empty
from .threads import sync_threads

RECIPE_SIZE = 2**20
"""Features with fewer values are kept for the backward pass: making them again saves too little."""


class Recipe(NamedTuple):
    """Features as the ReLU of scaled and shifted (N, C) rows, which autograd keeps anyway."""

    rows: Tensor
    factors: np.ndarray

    def make(self) -> Tensor:
        """The features, bit for bit."""
        return _combine(self.rows, None, self.factors, 0.0)


def normalize(
    norm: nn.Module, rows: Tensor, residual: Tensor | None = None, *, relu: bool = True
) -> tuple[Tensor, Recipe | None]:
    """``relu(norm(rows) + residual)`` for (N, C) rows, and a way to make it again if there is one.

    Only a plain ``BatchNorm1d`` on the CPU is fused. Any other layer is simply called. Where
    gradients are switched off, ``rows`` may be overwritten.
    """
    if not _fusable(norm, rows, rows if residual is None else residual):
        out = norm(rows) if residual is None else norm(rows) + residual
        return out.relu_() if relu else out, None
    rows, floor = rows.contiguous(), 0.0 if relu else -math.inf
    if not torch.is_grad_enabled():
        return _combine(rows, residual, _factors(norm, rows)[0], floor, in_place=True), None
    out = _Normalize.apply(rows, residual, norm.weight, norm.bias, norm, floor)
    repeatable = relu and residual is None and out.requires_grad and rows.numel() >= RECIPE_SIZE
    return out, Recipe(rows, out.grad_fn.factors) if repeatable else None


def _fusable(norm: Any, rows: Tensor, residual: Tensor) -> bool:
    return (
        type(norm) is nn.BatchNorm1d
        and norm.affine
        and norm.track_running_stats
        and norm.momentum is not None
        and not (norm._forward_hooks or norm._forward_pre_hooks or norm._backward_hooks)
        and suits(rows, residual, norm.weight)
        # Torch has the errors for wrong shapes, and for a single row.
        and rows.shape == residual.shape == (rows.shape[0], norm.num_features)
        and rows.shape[0] > 1
    )


def _factors(norm: Any, rows: Tensor) -> tuple[np.ndarray, np.ndarray]:
    if norm.training:
        norm.num_batches_tracked.add_(1)
    tensors = rows, norm.weight, norm.bias, norm.running_mean, norm.running_var
    settings = norm.training, float(norm.momentum), float(norm.eps), sync_threads()
    arguments: list[Any] = [*(tensor.numpy() for tensor in tensors), *settings]
    return kernels.prepare(*arguments)


def _combine(
    rows: Tensor, residual: Tensor | None, factors: np.ndarray, floor: float, in_place: bool = False
) -> Tensor:
    out, second = None if in_place else empty(*rows.shape), _optional(residual)
    kernels.combine(out, rows.numpy(), second, factors, floor, sync_threads())
    return rows if out is None else torch.from_numpy(out)


def _optional(tensor: Tensor | None) -> np.ndarray | None:
    return None if tensor is None else array(tensor)


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        rows: Tensor,
        residual: Tensor | None,
        weight: Tensor,
        bias: Tensor,
        norm: nn.Module,
        floor: float,
    ) -> Tensor:
        ctx.factors, ctx.statistics = _factors(norm, rows)
        ctx.floor, ctx.training = floor, norm.training
        out = _combine(rows, residual, ctx.factors, floor)
        # Without a residual, the rows alone tell where ReLU let the gradient through.
        ctx.save_for_backward(rows, None if residual is None else out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        rows, out = ctx.saved_tensors
        passed = torch.from_numpy(empty(*rows.shape))
        arrays = passed.numpy(), array(grad), rows.numpy(), _optional(out), ctx.factors
        settings = ctx.statistics, ctx.training, ctx.floor, sync_threads()
        factors, *grads = kernels.prepare_backward(*arrays, *settings)
        grad_rows = _combine(passed, rows, factors, -math.inf, in_place=out is None)
        return grad_rows, None if out is None else passed, *map(torch.from_numpy, grads), None, None
