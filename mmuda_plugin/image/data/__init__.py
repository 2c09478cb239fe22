"""Image data sets, their transforms, the training pair and the metric."""

from .adverse import ACDC, DarkZurich
from .base import ImageDataset
from .datasets import GTA5, SYNTHIA, CamVid, Cityscapes, MVSSynth
from .folder import ImageFolder
from .metric import ImageIoU
from .pairs import ImagePair
from .transforms import PadView, RandomCropView, RandomFlipView, ResizeView
from .views import pack

__all__ = [
    'ACDC',
    'GTA5',
    'SYNTHIA',
    'CamVid',
    'Cityscapes',
    'DarkZurich',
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
