"""What discriminators read and how they are scored. A modality supplies their layers."""

import math
from typing import Any, Literal

import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import check_choice, check_number
from .step import Batch

SOURCE, TARGET = 0, 1


def self_information(logits: Tensor) -> Tensor:
    """ADVENT's ``-p log p / log K`` of (N, K, ...) logits. Over the classes, it sums to 0 to 1."""
    log_p = logits.float().log_softmax(1)
    return log_p.exp() * log_p / -math.log(logits.shape[1])


def _mean(terms: Tensor, weights: Tensor | None) -> Tensor:
    return (terms if weights is None else terms * weights).mean()


def domain_loss(
    scores: Tensor, domain: int, criterion: str, weights: Tensor | None = None
) -> Tensor:
    """Mean of ``w (D - domain)^2``, or of w times the binary cross-entropy of the logit D.

    The scores D and the weights w are (N, ...).
    """
    scores = scores.float()
    if criterion == 'least_squares':
        return _mean((scores - domain).square(), weights)
    return _mean(F.softplus(scores if domain == SOURCE else -scores), weights)


def class_wise_loss(
    scores: Tensor, code: Tensor, domain: int, weights: Tensor | None = None
) -> Tensor:
    """Mean of ``-w sum_k b_k log P(class k, domain)``, for an (N, K, ...) class code b.

    ``scores`` are (N, 2K, ...) logits under one softmax, with the source's classes first.
    """
    return -_mean((code * scores.float().log_softmax(1).chunk(2, 1)[domain]).sum(1), weights)


class Discriminator(nn.Module):
    """Tells the domains apart."""

    def setup(self, student: Any) -> None:
        """Build the layers, whose widths depend on the student."""

    def read(self, output: Any) -> Tensor:
        """What it sees of a pass, and what the student learns through."""
        raise NotImplementedError

    def scores(self, seen: Tensor, logits: Tensor, batch: Any) -> Tensor:
        """Run the layers. The batch says where the elements are, if the tensors do not."""
        raise NotImplementedError

    def loss(self, scores: Tensor, logits: Tensor, domain: int, weights: Tensor | None) -> Tensor:
        """How far the scores are from saying ``domain``."""
        raise NotImplementedError

    def forward(
        self,
        seen: Tensor,
        logits: Tensor,
        domain: int,
        batch: Batch | None = None,
        weights: Tensor | None = None,
    ) -> Tensor:
        """Its loss, if ``seen`` is from ``domain``. ``logits`` are the pass's, detached."""
        return self.loss(self.scores(seen, logits, batch), logits, domain, weights)


class PredictionDiscriminator(Discriminator):
    """Gives each place of the predictions one score: 0 for the source, and 1 for the target.

    Args:
        reads: AdaptSegNet's ``'softmax'``, or ADVENT's ``'entropy'``: the ``self_information``.
        criterion: ``'least_squares'``, or ``'bce'``, which takes the score for a logit.
    """

    def __init__(
        self,
        *,
        reads: Literal['softmax', 'entropy'] = 'softmax',
        criterion: Literal['least_squares', 'bce'] = 'least_squares',
    ) -> None:
        super().__init__()
        check_choice(f'{type(self).__name__}: reads', reads, ('softmax', 'entropy'))
        check_choice(f'{type(self).__name__}: criterion', criterion, ('least_squares', 'bce'))
        self.reads, self.criterion = reads, criterion

    def read(self, output: Any) -> Tensor:
        logits = output.dense_logits
        return logits.softmax(1) if self.reads == 'softmax' else self_information(logits)

    def loss(self, scores: Tensor, logits: Tensor, domain: int, weights: Tensor | None) -> Tensor:
        return domain_loss(scores[:, 0], domain, self.criterion, weights)


class FeatureDiscriminator(Discriminator):
    """Tells class and domain at once from features, as FADA's does (Wang et al., 2020).

    Args:
        channels: The width of the first layer. The second has half of it.
        temperature: The class code is the softmax of the student's logits over this,
        max_code: capped at this.
    """

    def __init__(
        self, *, channels: int = 256, temperature: float = 1.0, max_code: float = 0.9
    ) -> None:
        super().__init__()
        check_number(f'{type(self).__name__}: channels', channels, 2, whole=True)
        check_number(f'{type(self).__name__}: temperature', temperature, 1e-6)
        check_number(f'{type(self).__name__}: max_code', max_code, 0, 1)
        self.channels, self.temperature, self.max_code = channels, temperature, max_code

    def loss(self, scores: Tensor, logits: Tensor, domain: int, weights: Tensor | None) -> Tensor:
        code = (logits.float() / self.temperature).softmax(1).clamp(max=self.max_code)
        return class_wise_loss(scores, code, domain, weights)
