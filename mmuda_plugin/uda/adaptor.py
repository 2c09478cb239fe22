"""The one model that every method trains."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from copy import copy, deepcopy
from typing import Any

import torch
from mmengine.logging import MessageHub
from mmengine.model import BaseModel
from mmengine.optim import OptimWrapper
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..compat.partial_backward import backward_part
from ..errors import InputError
from .objective_configs import build_objectives, check_together, read_spans
from .objectives import Objective
from .preprocessor import DomainPreprocessor
from .statistics import statistics_momentum
from .step import PASSES, Batch, Step
from .teacher import Teacher
from .weights import FORMAT_VERSION, fit_weights


@MODELS.register_module()
class DomainAdaptor(BaseModel):
    """Trains a segmentor on a dict of objectives. Inference runs the segmentor alone.

    Args:
        student: The config of an ordinary segmentor.
        objectives: Configs by name. ``None`` switches an inherited one off. Each may have
            ``during=(start, end)``, the part of the run in which it is on, as shares of its length.
        teacher: Options of the :class:`Teacher`, which exists only if an objective needs it.
        data_preprocessor: For a student that has none. The Runner passes on a config's variable of
            this name, which mmseg's configs have.

    Attributes:
        watcher: If set, it is shown the step after each pass, and must leave it as it is.
    """

    watcher: Callable[[Step], None] | None = None

    def __init__(
        self,
        *,
        student: dict,
        objectives: Mapping[str, dict | None],
        teacher: dict | None = None,
        data_preprocessor: dict | None = None,
    ) -> None:
        if data_preprocessor is not None:
            student = {'data_preprocessor': data_preprocessor, **student}
        # Some of the hosts' constructors change the lists that they are given.
        segmentor = MODELS.build(deepcopy(student))
        super().__init__(data_preprocessor=DomainPreprocessor(segmentor))
        self.student = segmentor
        built, self.spans = build_objectives(objectives), read_spans(objectives)
        check_together(built, self.spans, objectives)
        for objective in built.values():
            objective.setup(self.student)
        self.objectives: Any = nn.ModuleDict(built)
        # Whatever meets one of these needs removes it.
        self.unmet_needs = {
            need: line for objective in built.values() for need, line in objective.needs.items()
        }
        if any(objective.optimizer for objective in built.values()):
            line = "optim_wrapper = dict(constructor='ObjectiveOptimizers')"
            self.unmet_needs['their own optimisers'] = line
        self.teacher: Teacher | None = None
        if any(objective.needs_teacher for objective in self.objectives.values()):
            self.teacher = Teacher(self.student, self.extensions, **(teacher or {}))
            line = "default_hooks = dict(teacher=dict(type='TeacherHook'))"
            self.unmet_needs['teacher updates'] = line
        self.register_buffer('format_version', torch.tensor(FORMAT_VERSION))

    @property
    def extensions(self) -> dict[str, nn.Module]:
        """The objectives' parts that run inside the student in training."""
        parts = {name: objective.extension for name, objective in self.objectives.items()}
        return {name: part for name, part in parts.items() if part is not None}

    def init_weights(self) -> None:
        if not self.is_init:
            super().init_weights()
            for objective in self.objectives.values():
                objective.start_from(self.student)

    def forward(self, inputs: Any, data_samples: Any = None, mode: str = 'tensor') -> Any:
        """In ``'loss'`` mode, return all terms of all passes. Other modes are the student's."""
        if mode == 'loss':
            return {key: term for terms in self._passes(inputs) for key, term in terms.items()}
        return self.student(inputs, data_samples, mode=mode)

    def train_step(self, data: Any, optim_wrapper: OptimWrapper) -> dict[str, Tensor]:
        """Back-propagate pass by pass, so that only one pass's activations are ever held."""
        return self.update(self.accumulate(data, optim_wrapper), optim_wrapper)

    def accumulate(self, data: Any, optim_wrapper: OptimWrapper) -> dict[str, Tensor]:
        """Add an iteration's gradients to the weights', and return its terms."""
        passes = self._passes(self.data_preprocessor(data, True)['inputs'])
        logged: dict[str, Tensor] = {}
        while True:
            with optim_wrapper.optim_context(self):
                terms = next(passes, None)
            if terms is None:
                break
            if any('loss' in key for key in terms):
                backward_part(optim_wrapper, self.parse_losses(terms)[0])
            logged |= {key: term.detach() for key, term in terms.items()}
        return logged

    def update(self, terms: dict[str, Tensor], optim_wrapper: OptimWrapper) -> dict[str, Tensor]:
        """Count the iteration and, if its terms are finite, take the optimiser step that is due."""
        # The one place where the host waits for the device. The log would wait once for each term.
        values = torch.stack([term.float().mean() for term in terms.values()])
        total, logged = self.parse_losses(dict(zip(terms, values.cpu(), strict=True)))
        if not total.isfinite():
            faulty = [key for key, term in logged.items() if key != 'loss' and not term.isfinite()]
            raise FloatingPointError(
                f'{", ".join(faulty)} became NaN or infinite. Lower the learning rate or the '
                "objective's weight, and resume from the last checkpoint."
            )
        optim_wrapper.update_params(values.new_zeros((), requires_grad=True))
        return logged

    def _passes(self, batches: Mapping[str, Batch]) -> Iterator[dict[str, Tensor]]:
        """Yield the terms of all objectives, one pass at a time."""
        step = Step(batches, self)
        active = step.active
        _unlog(self.objectives.keys() - active.keys())
        self._prepare(batches, active)
        if not step.iteration and len(active) < len(self.objectives):
            # What an objective will need later is checked now, on batches that are then dropped.
            self._prepare({name: copy(batch) for name, batch in batches.items()}, self.objectives)
        # A host adds the batches, such as a mix, that other objectives read.
        hosts_first = sorted(active.items(), key=lambda pair: not pair[1].makes_pseudo_labels)
        is_held = any(objective.owns_statistics for objective in active.values())
        for name in PASSES:
            with statistics_momentum(self.student, 0.0) if is_held else nullcontext():
                terms = {
                    f'{label}.{key}': term
                    for label, objective in hosts_first
                    if name in objective.passes
                    for key, term in objective(step, name).items()
                }
            if self.watcher is not None:
                self.watcher(step)
            step.release(name)
            if terms:
                yield terms

    def _prepare(self, batches: Mapping[str, Batch], objectives: Mapping[str, Objective]) -> None:
        for label, objective in objectives.items():
            if 'target' not in batches and set(objective.passes) != {'source'}:
                raise InputError(
                    f'The objective {label!r} needs target data. Add to the config: '
                    'train_dataloader = dict(dataset=dict(target=_base_.target_dataset))'
                )
            objective.prepare(batches)
        # Without a Runner, the caller sees to these.
        if self.unmet_needs and MessageHub.get_current_instance().get_info('loop_stage') == 'train':
            need, line = next(iter(self.unmet_needs.items()))
            raise InputError(f'The objectives need {need}. Add to the config: {line}')

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        keys = [key for key in state_dict if key.startswith(prefix)]
        saved = {key.removeprefix(prefix): state_dict.pop(key) for key in keys}
        # A head that is built around an ordinary one also takes that one's checkpoint.
        if hasattr(self.student.decode_head, 'complete_checkpoint'):
            saved = self.student.decode_head.complete_checkpoint(saved)
        fitted = fit_weights(saved, self.state_dict())
        state_dict.update({prefix + key: value for key, value in fitted.items()})
        super()._load_from_state_dict(state_dict, prefix, *args)


def _unlog(names: set[str]) -> None:
    """mmengine's log would go on printing the last terms of objectives that are now off."""
    scalars = MessageHub.get_current_instance().log_scalars
    for key in [key for key in scalars if key.removeprefix('train/').partition('.')[0] in names]:
        del scalars[key]
