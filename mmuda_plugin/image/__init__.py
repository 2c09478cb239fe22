"""The image side, on mmsegmentation. Importing it registers its components."""

from .. import compat  # noqa: F401
