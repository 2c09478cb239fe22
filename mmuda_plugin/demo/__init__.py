"""``mmuda demo``: adaptation between two simulated sensors, with no download."""

from .. import compat  # noqa: F401
from .lidar import run_demo

__all__ = ['run_demo']
