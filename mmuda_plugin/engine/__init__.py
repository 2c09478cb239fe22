"""Hooks, sampling and the metric, for the standard ``Runner``."""

from .. import compat  # noqa: F401
from .hooks import TeacherHook
from .metric import ConfusionMetric
from .optimizers import ObjectiveOptimizers
from .pairs import DomainPair, PairSampler
from .schedule import WarmupPolyLR

__all__ = [
    'ConfusionMetric',
    'DomainPair',
    'ObjectiveOptimizers',
    'PairSampler',
    'TeacherHook',
    'WarmupPolyLR',
]
