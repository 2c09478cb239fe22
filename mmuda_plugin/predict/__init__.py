"""Label new scans and images with a trained model. Each inferencer imports only its own side."""

from importlib import import_module
from typing import Any

from .. import compat  # noqa: F401

_MODULES = {'ScanInferencer': 'scans', 'ImageInferencer': 'images', 'PartlyPredicted': 'results'}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'{__name__}.{_MODULES[name]}'), name)
