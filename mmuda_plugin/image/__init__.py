"""The image side, on mmsegmentation. Importing it registers its components."""

from .. import compat  # noqa: F401
from . import class_mix, data, feature_distance, ganda, models, proda  # noqa: F401
