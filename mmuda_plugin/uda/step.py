"""What the objectives of one training step share."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from .teacher import Teacher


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


class Batch(Protocol):
    """One domain's samples, on the device. A modality's data preprocessor makes it."""

    labels: Tensor | None

    def segment(self, segmentor: nn.Module) -> Segmentation:
        """Run ``segmentor``, giving logits that line up with ``labels``."""


class Step:
    """Runs each network on each batch at most once, when an objective first asks.

    Args:
        batches: By pass: ``'source'``, and ``'target'`` if there is one.
        extensions: The objectives' modules that run inside the student.
    """

    def __init__(
        self,
        batches: Mapping[str, Batch],
        student: nn.Module,
        extensions: Mapping[str, nn.Module],
        teacher: Teacher | None,
    ) -> None:
        self.batches = dict(batches)
        self._student, self._extensions, self._teacher = student, extensions, teacher
        self._student_outputs: dict[str, Segmentation] = {}
        self._teacher_outputs: dict[str, Segmentation] = {}

    def student(self, name: str) -> Segmentation:
        """The student's output on batch ``name``."""
        if name not in self._student_outputs:
            self._student_outputs[name] = self._segment(name, self._student, self._extensions)
        return self._student_outputs[name]

    @torch.no_grad()
    def teacher(self, name: str) -> Segmentation:
        """The teacher's output on batch ``name``, for objectives that set ``needs_teacher``."""
        assert self._teacher is not None, 'no objective has set needs_teacher'
        if name not in self._teacher_outputs:
            parts = self._teacher.segmentor, self._teacher.extensions
            self._teacher_outputs[name] = self._segment(name, *parts)
        return self._teacher_outputs[name]

    def release(self, name: str) -> None:
        """Let go of the student's output on batch ``name``, whose terms are all made."""
        self._student_outputs.pop(name, None)

    def _segment(
        self, name: str, segmentor: nn.Module, extensions: Mapping[str, nn.Module] | nn.ModuleDict
    ) -> Segmentation:
        batch = self.batches[name]
        with ExitStack() as stack:
            for extension in extensions.values():
                stack.enter_context(extension.attached(segmentor, batch))  # type: ignore[operator]
            return batch.segment(segmentor)
