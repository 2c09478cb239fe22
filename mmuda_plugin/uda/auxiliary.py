"""A second classifier for training, and MRNet's agreement of the two."""

from collections.abc import Mapping
from typing import Any

from mmengine.registry import MODELS
from torch import Tensor

from ..errors import InputError, check_number
from . import losses
from .objectives import Objective
from .step import Batch, Step


class AuxiliaryHead(Objective):
    """A second classifier, trained on the source's labels. A modality supplies its layers.

    It is no part of the student, whose checkpoint therefore fits every other method.
    """

    usual_name = 'auxiliary'
    passes = ('source',)

    def __init__(self, *, weight: float = 0.1) -> None:
        super().__init__()
        check_number(f'{type(self).__name__}: weight', weight)
        self.weight = weight

    def setup(self, student: Any) -> None:
        self.ignore_index = student.decode_head.ignore_index

    def prepare(self, batches: Mapping[str, Batch]) -> None:
        if batches['source'].labels is None:
            raise InputError('The source has no labels. Set model.objectives.auxiliary=None.')

    def classify(self, output: Any, batch: Any) -> Tensor:
        """Its logits at the resolution of the labels, from the student's pass over ``batch``."""
        raise NotImplementedError

    def logits(self, step: Step, name: str) -> Tensor:
        """``classify`` for the pass ``name``, computed once and kept until the next pass asks."""
        if name not in step.notes.get(self, ()):
            step.notes[self] = {name: self.classify(step.student(name), step.batches[name])}
        return step.notes[self][name]

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        batch = step.batches[name]
        loss = losses.cross_entropy(
            self.logits(step, name),
            batch.labels,
            self.ignore_index,
            class_weights=batch.class_weights,
        )
        return {'loss_ce': self.weight * loss}


def auxiliary_head(step: Step, reader: Objective) -> Any:
    """The model's one :class:`AuxiliaryHead`, which ``reader`` needs."""
    heads = [part for part in step.model.objectives.values() if isinstance(part, AuxiliaryHead)]
    if len(heads) != 1:
        raise InputError(
            f'{type(reader).__name__} reads one auxiliary head, and the model has {len(heads)}. '
            "Set model.objectives.auxiliary to dict(type='VoxelAuxiliaryHead') for LiDAR, or to "
            "dict(type='ImageAuxiliaryHead') for images."
        )
    return heads[0]


def agreement_loss(main: Tensor, auxiliary: Tensor, auxiliary_share: float) -> Tensor:
    """``KL(q || softmax m) + KL(q || softmax a)``, with a constant ``q = softmax(m + share a)``.

    m and a are (N, K, ...) logits.
    """
    both = (main + auxiliary_share * auxiliary).detach()
    return losses.kl_divergence(both, main) + losses.kl_divergence(both, auxiliary)


@MODELS.register_module()
class HeadAgreement(Objective):
    """MRNet's memory regularisation: on the target, each head imitates the two together.

    Args:
        auxiliary_share: The auxiliary logits' weight in the joint prediction.
        start: The share of the run before which the term is zero.
    """

    usual_name = 'agreement'
    passes = ('target',)

    def __init__(
        self, *, weight: float = 0.1, auxiliary_share: float = 0.5, start: float = 0.15
    ) -> None:
        super().__init__()
        check_number('HeadAgreement: weight', weight)
        check_number('HeadAgreement: auxiliary_share', auxiliary_share)
        check_number('HeadAgreement: start', start, 0, 1)
        self.weight, self.auxiliary_share, self.start = weight, auxiliary_share, start

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        head = auxiliary_head(step, self)
        if step.progress < self.start:
            return {'loss_kl': idle_term(head)}
        both = step.student(name).dense_logits, head.logits(step, name)
        return {'loss_kl': self.weight * agreement_loss(*both, self.auxiliary_share)}


def idle_term(owner: Objective) -> Tensor:
    """A zero on ``owner``'s device that runs no network, and that can be back-propagated alone."""
    return next(owner.parameters()).new_zeros((), requires_grad=True)
