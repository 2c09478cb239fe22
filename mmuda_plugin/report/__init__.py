"""``mmuda report``: one HTML page that compares runs."""

from .. import compat  # noqa: F401
from .page import write_report

__all__ = ['write_report']
