"""Losses on logits of shape (N, K, ...), whose elements may be voxels or pixels.

Each is a mean over the elements, computed in float32.
"""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from .step import Segmentation


def _log_probabilities(logits: Tensor) -> Tensor:
    """(N, K, ...) logits to (K, N, ...) log-probabilities."""
    # With the few classes outermost, the softmax is vectorised over the many elements.
    return logits.transpose(0, 1).float().log_softmax(0)


def _mean(values: Tensor, weights: Tensor | None) -> Tensor:
    """The mean over the elements of the sum over the classes of (K, N, ...) values."""
    return values.mean() * len(values) if weights is None else (values.sum(0) * weights).mean()


def cross_entropy(
    logits: Tensor,
    labels: Tensor,
    ignore_index: int = 255,
    *,
    weights: Tensor | None = None,
    class_weights: Tensor | None = None,
    mean_over: Literal['labelled', 'all'] = 'labelled',
) -> Tensor:
    """Mean of ``-w log p[label]``, or 0 with no labels. CVKD-UDA Eq. 10, GANDA Eq. 1 and 8.

    ``labels`` and ``weights`` are (N, ...), and ``class_weights`` is (K,). The weights scale the
    terms and leave the count that they are divided by alone.
    """
    log_p, labels = _log_probabilities(logits).flatten(1)[None], labels.reshape(1, -1)
    terms = F.nll_loss(log_p, labels, class_weights, ignore_index=ignore_index, reduction='none')
    total = terms.sum() if weights is None else (terms * weights.reshape(1, -1)).sum()
    if mean_over == 'all':
        return total / labels.numel()
    return total / (labels != ignore_index).sum().clamp(min=1)


def segmentation_loss(
    output: Segmentation, labels: Tensor, weights: Tensor | None = None, **options: Any
) -> Tensor:
    """``cross_entropy`` on all of a pass's predictions, each with its weight and its window."""
    terms = []
    for share, logits, window in output.predictions():
        part: Any = ..., *window
        inside = None if weights is None else weights[part]
        terms.append(share * cross_entropy(logits, labels[part], weights=inside, **options))
    return torch.stack(terms).sum()


def entropy(logits: Tensor) -> Tensor:
    """Mean of ``-sum_c p log p``, in nats. CVKD-UDA Eq. 7."""
    log_p = _log_probabilities(logits)
    return -_mean(log_p.exp() * log_p, None)


def kl_divergence(p_logits: Tensor, q_logits: Tensor, weights: Tensor | None = None) -> Tensor:
    """Mean of ``w KL(p || q)``, in nats, for (N, ...) weights w. Gradients reach both sides."""
    log_p, log_q = _log_probabilities(p_logits), _log_probabilities(q_logits)
    return _mean(log_p.exp() * (log_p - log_q), weights)
