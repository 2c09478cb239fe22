"""The image side, on mmsegmentation. Importing it registers its components."""

from .. import compat  # noqa: F401
from . import class_mix, corda, data, feature_distance, ganda, models, patch_mask, proda  # noqa: F401
