"""Adversarial alignment of the two domains."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.func import functional_call

from ..errors import check_number
from .objectives import Objective
from .step import Step

SOURCE, TARGET = 0, 1


class Discriminator(nn.Module):
    """Tells the domains apart. A modality supplies it."""

    def setup(self, student: Any) -> None:
        """Build the layers, whose widths depend on the student."""

    def read(self, output: Any) -> Tensor:
        """What it sees of a pass, and what the student learns through."""
        raise NotImplementedError

    def forward(self, seen: Tensor, logits: Tensor, domain: int) -> Tensor:
        """Its loss, if ``seen`` is from ``domain``. ``logits`` are the pass's, detached."""
        raise NotImplementedError


@MODELS.register_module()
class AdversarialAlignment(Objective):
    """Trains a discriminator, and the student to make it take the target for the source.

    GANDA Eq. 2 and 3. Each loss reaches its own side's weights alone, so one backward pass and one
    step give what the usual two alternating steps do.

    Args:
        weight: Mu in GANDA's Eq. 6.
        optimizer: The discriminator's. It follows the same schedule as the student's.
    """

    usual_name = 'adversarial'
    passes = ('source', 'target')

    def __init__(
        self,
        *,
        discriminator: dict,
        weight: float = 0.001,
        optimizer: Mapping = MappingProxyType(dict(type='Adam', lr=1e-4, betas=(0.9, 0.99))),
    ) -> None:
        super().__init__()
        check_number('AdversarialAlignment: weight', weight)
        self.weight, self.optimizer = weight, dict(optimizer)
        self.discriminator = MODELS.build(discriminator)

    def setup(self, student: Any) -> None:
        self.discriminator.setup(student)

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        output = step.student(name)
        seen, logits = self.discriminator.read(output), output.logits.detach()
        domain = SOURCE if name == 'source' else TARGET
        terms = {f'loss_d_{name}': self.discriminator(seen.detach(), logits, domain) / 2}
        if name == 'target':
            frozen = {key: value.detach() for key, value in self.discriminator.named_parameters()}
            fooling = functional_call(self.discriminator, frozen, (seen, logits, SOURCE))
            terms['loss_fool'] = self.weight * fooling
        return terms
