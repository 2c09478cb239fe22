"""The image side, on mmsegmentation. Importing it registers its components."""

from .. import compat  # noqa: F401
from . import (  # noqa: F401
    adversarial,
    class_mix,
    corda,
    dada,
    data,
    feature_distance,
    ganda,
    models,
    patch_mask,
    pictures,
    proda,
)
