"""The model, teacher, objectives and losses, none of which knows a modality."""

from .. import compat  # noqa: F401
from .adaptor import DomainAdaptor
from .objectives import EntropyMinimization, Objective, Supervised
from .step import Batch, Segmentation, Step
from .teacher import Teacher

__all__ = [
    'Batch',
    'DomainAdaptor',
    'EntropyMinimization',
    'Objective',
    'Segmentation',
    'Step',
    'Supervised',
    'Teacher',
]
