"""What the objectives of one training step share."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from mmengine.logging import MessageHub
from torch import Tensor, nn

from ..errors import InputError

PASSES = 'source', 'target', 'mixed', 'reversed', 'strong', 'masked', 'joint'
"""The passes of a step, in order. ``'joint'`` has no batch: it is for terms on both domains."""


class Prediction(NamedTuple):
    """Logits that a segmentation loss covers, their weight in it, and the labels they cover.

    ``window`` has slices of the labels' last axes, such as rows and columns. Empty means all.
    """

    weight: float
    logits: Tensor
    window: tuple[slice, ...] = ()


@dataclass
class Segmentation:
    """A forward pass: the (N, C, ...) input of the classifier, and its (N, K, ...) logits."""

    features: Tensor
    logits: Tensor

    @property
    def dense_logits(self) -> Tensor:
        """The logits at the resolution of the labels."""
        return self.logits

    def predictions(self) -> Iterator[Prediction]:
        """All that a segmentation loss covers, at the resolution of the labels."""
        yield Prediction(1.0, self.dense_logits)


class PseudoLabels(NamedTuple):
    """Labels for the target batch, and how far each is trusted, from 0 to 1."""

    labels: Tensor
    weights: Tensor


class Batch:
    """One domain's samples, on the device. Its tensors have one value per voxel or pixel.

    Attributes:
        labels: The source's labels, or those of a mix.
        weights: How much each label counts.
        class_weights: (K,). An objective may set them for all losses on ``labels``.
        stored: The target's stored pseudo labels and their confidence.
        valid: Where pseudo labels may be used.
    """

    labels: Tensor | None = None
    weights: Tensor | None = None
    class_weights: Tensor | None = None
    stored: tuple[Tensor, Tensor] | None = None
    valid: Tensor | None = None

    def plain(self) -> 'Batch':
        """The batch as inference would see it, without what objectives have asked of it."""
        return self

    def segment(self, segmentor: Any) -> Segmentation:
        """Run ``segmentor``."""
        raise NotImplementedError


class Step:
    """Runs each network on each batch at most once, when an objective first asks.

    Attributes:
        batches: By pass: ``'source'``, ``'target'`` if there is one, and those that objectives add.
        notes: Where an objective keeps things between its passes, under itself as the key.
        iteration: How many iterations the run has done. Without a Runner, 0.
        progress: The same, as a share of the whole run.
        active: By name, the objectives that are on at this point of the run.
    """

    def __init__(self, batches: Mapping[str, Batch], model: Any) -> None:
        self.batches: dict[str, Any] = dict(batches)
        self.notes: dict[object, Any] = {}
        self.model = model
        hub = MessageHub.get_current_instance()
        training = hub.get_info('loop_stage') == 'train'
        self.iteration: int = hub.get_info('iter', 0) if training else 0
        self.progress: float = self.iteration / (hub.get_info('max_iters') or 1)
        self.active = {
            name: objective
            for name, objective in model.objectives.items()
            if model.spans[name][0] <= self.progress < model.spans[name][1]
        }
        self._student_outputs: dict[str, Any] = {}
        self._teacher_outputs: dict[str, Any] = {}

    def student(self, name: str) -> Any:
        """The student's :class:`Segmentation` of batch ``name``."""
        if name not in self._student_outputs:
            parts = self.model.student, self.model.extensions
            self._student_outputs[name] = self._segment(name, *parts)
        return self._student_outputs[name]

    @torch.no_grad()
    def teacher(self, name: str) -> Any:
        """The teacher's, for objectives that set ``needs_teacher``."""
        if name not in self._teacher_outputs:
            parts = self.model.teacher.segmentor, self.model.teacher.extensions
            self._teacher_outputs[name] = self._segment(name, *parts)
        return self._teacher_outputs[name]

    @cached_property
    def pseudo_labels(self) -> PseudoLabels:
        """The target's labels, from the first host that is on or, with none, the first host."""
        with torch.no_grad():
            for objective in *self.active.values(), *self.model.objectives.values():
                if objective.makes_pseudo_labels:
                    return objective.pseudo_labels(self)
        raise InputError(
            'An objective needs pseudo labels, and none makes them. Add to the config: '
            "model = dict(objectives=dict(self_training=dict(type='SelfTraining')))"
        )

    def at_hand(self, name: str) -> dict[str, Any]:
        """What is already known of batch ``name``, by the name of its method. Nothing is run."""
        known = {
            'pseudo_labels': vars(self).get('pseudo_labels') if name == 'target' else None,
            'teacher': self._teacher_outputs.get(name),
            'student': self._student_outputs.get(name),
        }
        return {key: value for key, value in known.items() if value is not None}

    def release(self, name: str) -> None:
        """Let go of the student's output on batch ``name``, whose terms are all made."""
        self._student_outputs.pop(name, None)

    def _segment(self, name: str, segmentor: nn.Module, extensions: Any) -> Segmentation:
        batch = self.batches[name]
        with ExitStack() as stack:
            for extension in extensions.values():
                stack.enter_context(extension.attached(segmentor, batch))
            return batch.segment(segmentor)
