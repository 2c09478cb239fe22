"""GANDA (Liao et al., 2023): depth-aware, then geometry-aware adaptation."""

from .cloud import SampleCloud
from .depth import DepthEstimation, GANDADepthHead
from .discriminator import ClassWiseDiscriminator
from .geometry import GeometryAware, SGCLoss
from .point_branch import GeometricAdaptation, PointBranch

__all__ = [
    'ClassWiseDiscriminator',
    'DepthEstimation',
    'GANDADepthHead',
    'GeometricAdaptation',
    'GeometryAware',
    'PointBranch',
    'SGCLoss',
    'SampleCloud',
]
