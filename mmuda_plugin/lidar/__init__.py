"""The LiDAR side, on mmdet3d. Importing it registers its components."""

from .. import compat  # noqa: F401
from . import auxiliary, clan, discriminators, pcan  # noqa: F401
from .adapter import DAdapter
from .augment import RandomLinearMap, RandomSectors, RandomYaw
from .cvkd import CrossViewDistillation, CVKDHook
from .datasets import ScanDataset, SemanticKITTI, SemanticPOSS, SynLiDAR
from .metric import PointIoU
from .minkunet import MinkUNet34
from .pairs import ScanPair
from .preprocessor import VoxelPreprocessor
from .translator import DensityTranslator
from .voxelize import DualVoxelize, SingleVoxelize

__all__ = [
    'CVKDHook',
    'CrossViewDistillation',
    'DAdapter',
    'DensityTranslator',
    'DualVoxelize',
    'MinkUNet34',
    'PointIoU',
    'RandomLinearMap',
    'RandomSectors',
    'RandomYaw',
    'ScanDataset',
    'ScanPair',
    'SemanticKITTI',
    'SemanticPOSS',
    'SingleVoxelize',
    'SynLiDAR',
    'VoxelPreprocessor',
]
