"""``mmuda demo``: adaptation between two simulated sensors, with no download."""

from .. import compat  # noqa: F401
