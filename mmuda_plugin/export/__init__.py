"""Write a trained segmentor as a folder that stands alone, and read published checkpoints."""

from .. import compat  # noqa: F401
from .convert import convert
from .folder import export

__all__ = ['convert', 'export']
