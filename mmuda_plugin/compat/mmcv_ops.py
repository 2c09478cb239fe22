"""mmdet3d and mmseg import mmcv's compiled operators at start-up, though we run none of them."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import NoReturn

_NAME = 'mmcv._ext'


class _MissingOperators(ModuleType):
    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith('__'):
            raise AttributeError(name)

        def operator(*args: object, **kwargs: object) -> NoReturn:
            raise RuntimeError(
                f'{name} is a compiled mmcv operator, and mmcv-lite has none. To use it, run: '
                'pip uninstall mmcv-lite && mim install mmcv==2.1.0'
            )

        return operator


def patch() -> None:
    """On mmcv-lite, stand in for the operators with ones that raise only when called."""
    if find_spec('mmcv') is None:
        raise ModuleNotFoundError(
            'mmuda_plugin needs mmcv, and none is installed. Run: pip install mmcv-lite==2.1.0',
            name='mmcv',
        )
    if find_spec(_NAME) is None:
        sys.modules[_NAME] = _MissingOperators(_NAME)
        sys.modules[_NAME].__spec__ = ModuleSpec(_NAME, loader=None)
