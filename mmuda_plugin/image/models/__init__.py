"""The networks of the image methods. Importing this package registers them."""

from ...compat import swin_weights
from .corda import CorDAHead, CorDASegmentor
from .daformer import DAFormerHead
from .deeplab import DeepLabV2Head, ProDAHead
from .hrda import HRDA
from .mit import MiT

swin_weights.patch()

__all__ = [
    'HRDA',
    'CorDAHead',
    'CorDASegmentor',
    'DAFormerHead',
    'DeepLabV2Head',
    'MiT',
    'ProDAHead',
]
