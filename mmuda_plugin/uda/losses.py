"""Losses on logits of shape (N, K, ...), whose elements may be voxels or pixels.

Each is a mean over the elements, computed in float32.
"""

import torch.nn.functional as F
from torch import Tensor


def _log_probabilities(logits: Tensor) -> Tensor:
    """(N, K, ...) logits to (K, N, ...) log-probabilities."""
    # With the few classes outermost, the softmax is vectorised over the many elements.
    return logits.transpose(0, 1).float().log_softmax(0)


def cross_entropy(logits: Tensor, labels: Tensor, ignore_index: int = 255) -> Tensor:
    """Mean of ``-log p[label]`` over the labelled elements, or 0 if there are none.

    CVKD-UDA Eq. 10. ``labels`` is (N, ...).
    """
    log_p = _log_probabilities(logits).flatten(1)[None]
    total = F.nll_loss(log_p, labels.reshape(1, -1), ignore_index=ignore_index, reduction='sum')
    return total / (labels != ignore_index).sum().clamp(min=1)


def entropy(logits: Tensor) -> Tensor:
    """Mean of ``-sum_c p log p``, in nats. CVKD-UDA Eq. 7."""
    log_p = _log_probabilities(logits)
    return -(log_p.exp() * log_p).mean() * len(log_p)


def kl_divergence(p_logits: Tensor, q_logits: Tensor) -> Tensor:
    """Mean of ``KL(p || q) = sum_c p (log p - log q)``, in nats. Gradients reach both sides."""
    log_p, log_q = _log_probabilities(p_logits), _log_probabilities(q_logits)
    return (log_p.exp() * (log_p - log_q)).mean() * len(log_p)
