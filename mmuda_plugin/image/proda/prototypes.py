"""The mathematics of stage 1. Features are (B, C, h, w), and prototypes are (K, C)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ...uda import losses

_LOG_OF_ZERO = math.log(1e-4)
"""What reverse cross-entropy takes for the logarithm of a one-hot label's zeros."""


def prototype_logits(features: Tensor, prototypes: Tensor, temperature: float = 1.0) -> Tensor:
    """(B, K, h, w) ``-||f - eta_k|| / tau``, whose softmax is the prototype weights w."""
    distances = torch.cdist(prototypes[None], features.float().flatten(2).mT)
    return -distances.unflatten(2, features.shape[2:]) / temperature


def denoised_labels(affinity: Tensor, initial: Tensor) -> Tensor:
    """``argmax_k w_k p0_k``, from (B, K, H, W) ``prototype_logits`` and warm-up probabilities."""
    # The softmax's denominator is the same for all classes.
    return (affinity + initial.log()).argmax(1)


def class_means(features: Tensor, logits: Tensor, min_pixels: int) -> tuple[Tensor, Tensor]:
    """Each image's mean feature of each class that it predicts at ``min_pixels`` cells or more.

    Returns:
        The (K, C) sums of those means over the images, and the (K,) counts of the images.
    """
    members = F.one_hot(logits.argmax(1).flatten(1), logits.shape[1]).float()
    pixels = members.sum(1, keepdim=True)
    enough = pixels >= min_pixels
    with torch.autocast(features.device.type, enabled=False):
        means = features.float().flatten(2) @ (members * enough / pixels.clamp(min=1))
    return means.sum(0).T.contiguous(), enough.sum((0, 1)).float()


def moved_prototypes(prototypes: Tensor, sums: Tensor, counts: Tensor, decay: float) -> Tensor:
    """``eta <- decay * eta + (1 - decay) * mean``, once for each image of ``class_means``.

    Each of the steps heads for the images' average, so that their order does not matter.
    """
    counts = counts[:, None]
    return prototypes.lerp(sums / counts.clamp(min=1), 1 - decay**counts)


def reverse_cross_entropy(logits: Tensor, labels: Tensor, ignore_index: int = 255) -> Tensor:
    """Mean over the labelled pixels of ``-sum_k p_k log y_k``, which is ``9.21 (1 - p_y)``."""
    others = 1 - logits.float().softmax(1)
    total = -F.nll_loss(others, labels, ignore_index=ignore_index, reduction='none').sum()
    return -_LOG_OF_ZERO * total / (labels != ignore_index).sum().clamp(min=1)


def uniform_regulariser(logits: Tensor) -> Tensor:
    """Mean of ``-log p`` over pixels and classes, which keeps every class in use."""
    return -logits.float().log_softmax(1).mean()


def class_mean_kl(teacher: Tensor, student: Tensor, mask: Tensor | None = None) -> Tensor:
    """KL(teacher || student) of (B, K, h, w) logits, or 0 if the (B, h, w) mask is empty.

    ProDA averages over the classes as well as the pixels, so this is 1 / K of the usual KL.
    """
    weights = None if mask is None else mask / mask.float().mean().clamp(min=1e-12)
    return losses.kl_divergence(teacher, student, weights) / student.shape[1]
