"""The base of all objectives, and those that need nothing but logits and labels."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import InputError, check_choice, check_number
from . import losses
from .dice import soft_dice
from .step import Batch, PseudoLabels, Step


class Objective(nn.Module):
    """Turns a step's shared results into named terms, and owns its training-only parts.

    Attributes:
        usual_name: Its key in ``model.objectives`` in the shipped configs.
        passes: Those of ``step.PASSES`` that it has terms in.
        own_passes: Those among them whose batch it makes, such as a mix.
        needs_teacher: Whether it calls ``step.teacher``.
        makes_pseudo_labels: Whether it is a host, which defines ``pseudo_labels``.
        owns_statistics: Whether the student's running statistics are held for it to set.
        needs: What else the engine must do for it, each with the config line that sees to it.
        optimizer: The config of an optimiser for its own parameters, if not the model's.
    """

    usual_name: ClassVar[str | None] = None
    passes: tuple[str, ...] = ()
    own_passes: tuple[str, ...] = ()
    needs_teacher = False
    makes_pseudo_labels = False
    owns_statistics = False
    needs: ClassVar[Mapping[str, str]] = {}
    optimizer: dict | None = None

    def setup(self, student: Any) -> None:
        """Build the parts whose sizes depend on the student, without keeping the student."""

    def start_from(self, student: Any) -> None:
        """See the student once it has its initial weights, before ``load_from`` is read."""

    @property
    def extension(self) -> nn.Module | None:
        """A part that runs inside the networks, and that the teacher therefore averages too.

        Its ``attached(segmentor, batch)`` context is entered around every training pass.
        """
        return None

    def prepare(self, batches: Mapping[str, Batch]) -> None:
        """Ask the batches for what it needs. If they lack it, name the config line to add."""

    def pseudo_labels(self, step: Step) -> PseudoLabels:
        """Label the target batch. Everyone reads the result from ``step.pseudo_labels``."""
        raise NotImplementedError

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        """The weighted terms of pass ``name``. Keys without ``loss`` in them are only logged."""
        raise NotImplementedError


@MODELS.register_module()
class Supervised(Objective):
    """Cross-entropy on the source labels.

    Args:
        mean_over: ``'all'`` counts unlabelled elements in the mean too, as DAFormer does.
        dice: The weight of a soft Dice loss beside it, in which small classes count as much as
            large ones.
    """

    usual_name = 'supervised'
    passes = ('source',)

    def __init__(
        self,
        *,
        weight: float = 1.0,
        mean_over: Literal['labelled', 'all'] = 'labelled',
        dice: float = 0.0,
    ) -> None:
        super().__init__()
        check_number('Supervised: weight', weight)
        check_choice('Supervised: mean_over', mean_over, ('labelled', 'all'))
        check_number('Supervised: dice', dice)
        self.weight, self.mean_over, self.dice = weight, mean_over, dice

    def setup(self, student: Any) -> None:
        self.ignore_index = student.decode_head.ignore_index

    def prepare(self, batches: Mapping[str, Batch]) -> None:
        if batches['source'].labels is None:
            raise InputError('The source has no labels. Set model.objectives.supervised=None.')

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        batch, output = step.batches[name], step.student(name)
        loss = losses.segmentation_loss(
            output,
            batch.labels,
            ignore_index=self.ignore_index,
            class_weights=batch.class_weights,
            mean_over=self.mean_over,
        )
        terms = {'loss_ce': self.weight * loss}
        if self.dice:
            everywhere = batch.labels.new_ones(()).expand_as(batch.labels)
            loss = soft_dice(output.dense_logits, batch.labels, everywhere, self.ignore_index)
            terms['loss_dice'] = self.dice * loss
        return terms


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
