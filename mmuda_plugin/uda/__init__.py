"""The model, teacher, objectives and losses, none of which knows a modality."""

from .. import compat  # noqa: F401
from .adaptor import DomainAdaptor
from .adversarial import AdversarialAlignment, Discriminator
from .masked import MaskedConsistency
from .objectives import EntropyMinimization, Objective, Supervised
from .preprocessor import batch_maker
from .self_training import SelfTraining
from .statistics import TargetStatistics
from .step import Batch, Prediction, PseudoLabels, Segmentation, Step
from .teacher import Teacher

__all__ = [
    'AdversarialAlignment',
    'Batch',
    'Discriminator',
    'DomainAdaptor',
    'EntropyMinimization',
    'MaskedConsistency',
    'Objective',
    'Prediction',
    'PseudoLabels',
    'Segmentation',
    'SelfTraining',
    'Step',
    'Supervised',
    'TargetStatistics',
    'Teacher',
    'batch_maker',
]
