"""Image data sets, their transforms, the training pair and the metric."""

from .base import ImageDataset
from .datasets import GTA5, SYNTHIA, CamVid, Cityscapes, ImageFolder, MVSSynth
from .metric import ImageIoU
from .pairs import ImagePair
from .transforms import PadView, RandomCropView, RandomFlipView, ResizeView
from .views import pack

__all__ = [
    'GTA5',
    'SYNTHIA',
    'CamVid',
    'Cityscapes',
    'ImageDataset',
    'ImageFolder',
    'ImageIoU',
    'ImagePair',
    'MVSSynth',
    'PadView',
    'RandomCropView',
    'RandomFlipView',
    'ResizeView',
    'pack',
]
