"""The LiDAR side, on mmdet3d. Importing it registers its components."""

from .. import compat  # noqa: F401
from . import auxiliary, clan, discriminators, pcan, pictures  # noqa: F401
from .adapter import DAdapter
from .augment import RandomLinearMap, RandomSectors, RandomYaw
from .cvkd import CrossViewDistillation, CVKDHook
from .datasets import ScanDataset, SemanticKITTI, SemanticPOSS, SynLiDAR
from .folder import ScanFolder
from .masking import VoxelMask
from .metric import PointIoU
from .minkunet import MinkUNet34
from .mixers import CoSMix, LaserMix, PolarMix
from .nuscenes import NuScenesLidarseg
from .pairs import ScanPair
from .preprocessor import VoxelPreprocessor
from .random_views import RandomDualVoxelize
from .sac import SparsityConsistency
from .translator import DensityTranslator
from .voxelize import DualVoxelize, SingleVoxelize

__all__ = [
    'CVKDHook',
    'CoSMix',
    'CrossViewDistillation',
    'DAdapter',
    'DensityTranslator',
    'DualVoxelize',
    'LaserMix',
    'MinkUNet34',
    'NuScenesLidarseg',
    'PointIoU',
    'PolarMix',
    'RandomDualVoxelize',
    'RandomLinearMap',
    'RandomSectors',
    'RandomYaw',
    'ScanDataset',
    'ScanFolder',
    'ScanPair',
    'SemanticKITTI',
    'SemanticPOSS',
    'SingleVoxelize',
    'SparsityConsistency',
    'SynLiDAR',
    'VoxelMask',
    'VoxelPreprocessor',
]
