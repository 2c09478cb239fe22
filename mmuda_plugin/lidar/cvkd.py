"""Cross-view knowledge distillation (CVKD-UDA, arXiv 2607.10087)."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal

import torch
from mmengine.registry import HOOKS, MODELS
from mmengine.runner import Runner
from torch import Tensor, nn

from ..engine.hooks import TeacherHook, unwrapped_model
from ..errors import InputError, as_list, check_choice, check_number
from ..uda import Objective, Step, losses
from .adapter import CompressedViewAdapters

Views = tuple[Tensor, Tensor]
"""(N, K) logits of the standard view and of the up-sampled compressed view."""


def cross_view_loss(student: Views, teacher: Views, *, student_first: bool = False) -> Tensor:
    """Eq. 5-6: each student view imitates the teacher's other view. In nats per voxel.

    The divergence is ``KL(teacher || student)``, or with ``student_first`` the reverse.
    """
    pairs = [(own, other.detach()) for own, other in zip(student, teacher[::-1], strict=True)]
    first, second = (losses.kl_divergence(*(p if student_first else p[::-1])) for p in pairs)
    return first + second


@MODELS.register_module()
class CrossViewDistillation(Objective):
    """The terms that CVKD-UDA has on the compressed view: Eq. 5-6, and its half of Eq. 9.

    Args:
        weight: Lambda in Eq. 8.
        ce_weight: Of the cross-entropy on the source's compressed view.
        domains: Where to distil (Table X).
        adapter: The config of the adapter, or ``None`` for none (Table III).
        adapter_before: The backbone's modules that get an adapter (Table IV).
        auxiliary_head: Whether a second classifier imitates the teacher, or the main one does.
        use_teacher: If false, the targets are the student's own main predictions (Table VI).
        pairing: ``'same'`` has each view imitate itself: Table III's SVKD.
        kl_first: Whose distribution is the first argument of the divergence.
        kl_classes: Whether the divergence is averaged or summed over the classes.
    """

    usual_name = 'cross_view'

    def __init__(
        self,
        *,
        weight: float = 0.05,
        ce_weight: float = 1.0,
        domains: Sequence[str] = ('source', 'target'),
        adapter: Mapping | None = MappingProxyType({'type': 'DAdapter'}),
        adapter_before: Sequence[str] = ('block8',),
        auxiliary_head: bool = True,
        use_teacher: bool = True,
        pairing: Literal['cross', 'same'] = 'cross',
        kl_first: Literal['teacher', 'student'] = 'teacher',
        kl_classes: Literal['mean', 'sum'] = 'mean',
    ) -> None:
        super().__init__()
        check_number('CrossViewDistillation: weight', weight)
        check_number('CrossViewDistillation: ce_weight', ce_weight)
        for name, values, choices in (
            ('domains', as_list(domains) or [domains], ('source', 'target')),
            ('auxiliary_head', [auxiliary_head], (True, False)),
            ('use_teacher', [use_teacher], (True, False)),
            ('pairing', [pairing], ('cross', 'same')),
            ('kl_first', [kl_first], ('teacher', 'student')),
            ('kl_classes', [kl_classes], ('mean', 'sum')),
        ):
            for value in values:
                check_choice(f'CrossViewDistillation: {name}', value, choices)
        self.weight, self.ce_weight = weight, ce_weight
        self.passes, self.needs_teacher = tuple(as_list(domains)), use_teacher
        self.pairing, self.kl_first, self.kl_classes = pairing, kl_first, kl_classes
        self._adapter = None if adapter is None else dict(adapter)
        self._adapter_before, self._auxiliary_head = as_list(adapter_before), auxiliary_head
        self.adapters: nn.Module | None = None
        self.head: nn.Linear | None = None
        self.last_target: Views | None = None

    def setup(self, student: Any) -> None:
        main = student.decode_head
        self.ignore_index = main.ignore_index
        if self._auxiliary_head:
            self.head = nn.Linear(main.channels, main.num_classes)
        if self._adapter is not None:
            places = self._adapter_before
            self.adapters = CompressedViewAdapters(student.backbone, places, self._adapter)

    @property
    def extension(self) -> nn.Module | None:
        return self.adapters

    def prepare(self, batches: Mapping[str, Any]) -> None:
        for name in self.passes:
            if batches[name].scans[0].compressed is None:
                raise InputError(
                    'CrossViewDistillation needs two views of each scan. Add to the config: '
                    "train_dataloader = dict(dataset=dict(voxelize=dict(type='DualVoxelize')))"
                )
            batches[name].with_compressed = True

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        batch = step.batches[name]
        # The teacher goes first, while the student holds no activations.
        taught = step.teacher(name) if self.needs_teacher else step.student(name)
        output = step.student(name)

        def views(standard: Tensor, compressed: Tensor) -> Views:
            # The heads work voxel by voxel, so up-sampling their few logits gives the same result
            # as up-sampling the many features that go in.
            return standard, compressed.index_select(0, batch.parents)

        imitation = main = views(output.logits, output.compressed.logits)
        if self.head is not None:
            imitation = views(self.head(output.features), self.head(output.compressed.features))
        targets = views(taught.logits, taught.compressed.logits)
        targets = targets if self.pairing == 'cross' else targets[::-1]
        divergence = cross_view_loss(imitation, targets, student_first=self.kl_first == 'student')
        classes = output.logits.shape[1] if self.kl_classes == 'mean' else 1

        terms = {f'loss_kl_{name}': self.weight / classes * divergence}
        if name == 'source':
            ce = losses.cross_entropy(main[1], batch.labels, self.ignore_index)
            terms['loss_ce'] = self.ce_weight * ce
        else:
            self.last_target = main[0].detach(), main[1].detach()
        return terms


@HOOKS.register_module()
class CVKDHook(TeacherHook):
    """Updates the teacher, and logs two label-free signs of progress on the target.

    ``agreement`` is the share of voxels on which the student's two views agree, and
    ``target_entropy`` the mean entropy of its standard view, in nats. Both are from every
    ``interval``-th batch.
    """

    def __init__(self, interval: int = 10) -> None:
        check_number('CVKDHook: interval', interval, 1, whole=True)
        self.interval = interval

    @torch.no_grad()
    def after_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        if runner.iter and not self.every_n_train_iters(runner, self.interval):
            return
        hub = runner.message_hub
        for objective in unwrapped_model(runner).objectives.values():
            if not isinstance(objective, CrossViewDistillation):
                continue
            if objective.last_target is None:
                # It is off by now, and the log would go on printing its last values.
                hub.log_scalars.pop('train/agreement', None)
                hub.log_scalars.pop('train/target_entropy', None)
                continue
            (standard, compressed), objective.last_target = objective.last_target, None
            agreement = (standard.argmax(1) == compressed.argmax(1)).float().mean()
            hub.update_scalar('train/agreement', agreement)
            hub.update_scalar('train/target_entropy', losses.entropy(standard))
