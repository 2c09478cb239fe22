"""The base of all objectives, and those that need nothing but logits and labels."""

from collections.abc import Mapping
from typing import Any, ClassVar

from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import check_number
from . import losses
from .step import Batch, Step


class Objective(nn.Module):
    """Turns a step's shared results into named terms, and owns its training-only parts.

    Attributes:
        usual_name: Its key in ``model.objectives`` in the shipped configs.
        passes: The batches that it has terms on.
        needs_teacher: Whether it calls ``step.teacher``.
    """

    usual_name: ClassVar[str | None] = None
    passes: tuple[str, ...] = ()
    needs_teacher = False

    def setup(self, student: Any) -> None:
        """Build the parts whose sizes depend on the student, without keeping the student."""

    @property
    def extension(self) -> nn.Module | None:
        """A part that runs inside the networks, and that the teacher therefore averages too.

        Its ``attached(segmentor, batch)`` context is entered around every training pass.
        """
        return None

    def prepare(self, batches: Mapping[str, Batch]) -> None:
        """Ask the batches for what it needs. If they lack it, name the config line to add."""

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        """The weighted terms on batch ``name``. Keys without ``loss`` in them are only logged."""
        raise NotImplementedError


@MODELS.register_module()
class Supervised(Objective):
    """Cross-entropy on the source labels."""

    usual_name = 'supervised'
    passes = ('source',)

    def __init__(self, *, weight: float = 1.0) -> None:
        super().__init__()
        check_number('Supervised: weight', weight)
        self.weight = weight

    def setup(self, student: Any) -> None:
        self.ignore_index = student.decode_head.ignore_index

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        labels = step.batches[name].labels
        assert labels is not None
        loss = losses.cross_entropy(step.student(name).logits, labels, self.ignore_index)
        return {'loss_ce': self.weight * loss}


@MODELS.register_module()
class EntropyMinimization(Objective):
    """Confident predictions on the target. ``weight`` is beta in CVKD-UDA's Eq. 8."""

    usual_name = 'entropy'
    passes = ('target',)

    def __init__(self, *, weight: float = 0.01) -> None:
        super().__init__()
        check_number('EntropyMinimization: weight', weight)
        self.weight = weight

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        return {'loss_entropy': self.weight * losses.entropy(step.student(name).logits)}
