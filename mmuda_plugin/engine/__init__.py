"""Hooks, sampling and the metric, for the standard ``Runner``."""

from .. import compat  # noqa: F401
from .class_count import ClassCountHook
from .distributed import AdaptorDataParallel
from .hooks import TeacherHook
from .label_free import LabelFreeHook
from .loop import ResumableTrainLoop
from .metric import ConfusionMetric
from .optimizers import ObjectiveOptimizers
from .pairs import DomainPair, PairSampler
from .picture_hook import PictureHook
from .schedule import WarmupPolyLR
from .work_dir import WorkDirHook

__all__ = [
    'AdaptorDataParallel',
    'ClassCountHook',
    'ConfusionMetric',
    'DomainPair',
    'LabelFreeHook',
    'ObjectiveOptimizers',
    'PairSampler',
    'PictureHook',
    'ResumableTrainLoop',
    'TeacherHook',
    'WarmupPolyLR',
    'WorkDirHook',
]
