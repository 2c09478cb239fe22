"""Adversarial alignment of the two domains."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from mmengine.registry import MODELS
from torch import Tensor
from torch.func import functional_call

from ..errors import InputError, as_list, check_number
from .auxiliary import auxiliary_head, idle_term
from .discriminators import SOURCE, TARGET, Discriminator, PredictionDiscriminator
from .objectives import Objective
from .step import Segmentation, Step

_MAIN_ALONE = 1, 0
_ADAM = MappingProxyType(dict(type='Adam', lr=1e-4, betas=(0.9, 0.99)))


@MODELS.register_module()
class AdversarialAlignment(Objective):
    """Trains a discriminator, and the student to make it take the target for the source.

    GANDA Eq. 2 and 3. Each loss reaches its own side's weights alone, so one backward pass and one
    step give what the usual two alternating steps do.

    Args:
        weight: Mu in GANDA's Eq. 6.
        optimizer: The discriminator's. It follows the same schedule as the student's. Without a
            type, its settings change the default's.
        heads: The discriminator reads the main and the auxiliary logits, summed with these weights.
        source_heads: The weights on the source, if they differ.
        start: The share of the run before which neither side trains, and the target is not run.
    """

    usual_name = 'adversarial'
    passes = ('source', 'target')

    def __init__(
        self,
        *,
        discriminator: dict,
        weight: float = 0.001,
        optimizer: Mapping = _ADAM,
        heads: Sequence[float] = _MAIN_ALONE,
        source_heads: Sequence[float] | None = None,
        start: float = 0.0,
    ) -> None:
        super().__init__()
        kind = type(self).__name__
        check_number(f'{kind}: weight', weight)
        check_number(f'{kind}: start', start, 0, 1)
        self.weight, self.start = weight, start
        self.optimizer = dict(optimizer) if 'type' in optimizer else {**_ADAM, **optimizer}
        self.discriminator: Discriminator = MODELS.build(discriminator)
        self.heads = {'target': self._shares('heads', heads)}
        self.heads['source'] = self._shares(
            'source_heads', heads if source_heads is None else source_heads
        )

    def _shares(self, key: str, given: Sequence[float]) -> tuple[float, ...]:
        name, shares = f'{type(self).__name__}: {key}', tuple(as_list(given))
        for share in shares:
            check_number(f'{name}: each weight', share)
        if len(shares) != 2 or not any(shares):
            raise InputError(f'{name} must be (main, auxiliary), not both 0. It is {given!r}.')
        if shares != _MAIN_ALONE and not isinstance(self.discriminator, PredictionDiscriminator):
            raise InputError(
                f'{name} chooses among predictions, and {type(self.discriminator).__name__} '
                'reads none. Leave it out.'
            )
        return shares

    def setup(self, student: Any) -> None:
        self.discriminator.setup(student)

    def target_weights(self, step: Step) -> tuple[Tensor | None, Tensor | None]:
        """How much each target element counts for the discriminator, and for the student.

        ``None`` is a plain mean. The student also learns through its weights.
        """
        return None, None

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        main, other = self.heads[name]
        # Looked for first, so that a missing head is an error at once, whatever the start.
        head = auxiliary_head(step, self) if other else None
        if step.progress < self.start:
            return {'loss_fool': idle_term(self)} if name == 'target' else {}
        output, batch = step.student(name), step.batches[name]
        if (main, other) != _MAIN_ALONE:
            mixed: Any = main * output.dense_logits if main else 0
            mixed = mixed + other * head.logits(step, name) if head else mixed
            output = Segmentation(output.features, mixed)
        judge = self.discriminator
        seen, logits = judge.read(output), output.logits.detach()
        if name == 'source':
            return {'loss_d_source': judge(seen.detach(), logits, SOURCE, batch) / 2}
        own, students = self.target_weights(step)
        own = None if own is None else own.detach()
        frozen = {key: value.detach() for key, value in judge.named_parameters()}
        fooling = functional_call(judge, frozen, (seen, logits, SOURCE, batch, students))
        return {
            'loss_d_target': judge(seen.detach(), logits, TARGET, batch, own) / 2,
            'loss_fool': self.weight * fooling,
        }
