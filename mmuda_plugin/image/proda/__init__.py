"""ProDA (Zhang et al., CVPR 2021): a warm-up, prototypical denoising, then distillation."""

from .denoising import PrototypeDenoising
from .discriminator import OutputDiscriminator
from .distillation import ProDADistillation
from .stage import ProDAHook
from .strong import StrongView
from .whole import KeepWholeImage

__all__ = [
    'KeepWholeImage',
    'OutputDiscriminator',
    'ProDADistillation',
    'ProDAHook',
    'PrototypeDenoising',
    'StrongView',
]
