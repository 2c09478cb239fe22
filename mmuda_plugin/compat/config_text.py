"""A Runner formats its config with yapf four times, and again for every checkpoint."""

from functools import lru_cache
from typing import Any

from mmengine.config import config

_stock_format = config.FormatCode


@lru_cache(maxsize=4)
def _formatted(text: str, style: tuple, **options: Any) -> tuple[str, bool]:
    return _stock_format(text, style_config=dict(style), **options)


def _format(text: str, style_config: dict, **options: Any) -> tuple[str, bool]:
    return _formatted(text, tuple(style_config.items()), **options)


def patch() -> None:
    """Format each text once."""
    config.FormatCode = _format
