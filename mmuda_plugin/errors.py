"""Errors that the user can mend, and the checks that raise them."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """A fault in a config or a file. The command line prints it without a traceback."""


class WeightsError(InputError):
    """Weights that do not fit a model. Whoever knows their file adds its name."""


def check_number(
    name: str, value: object, low: float = 0, high: float = math.inf, *, whole: bool = False
) -> None:
    """Require a finite number from ``low`` to ``high``, both included."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and math.isfinite(value)):  # type: ignore[operator,arg-type]
        span = f'of at least {low}' if high == math.inf else f'from {low} to {high}'
        kind = 'a whole number' if whole else 'a number'
        raise InputError(f'{name} must be {kind} {span}, not {value!r}.')


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Require one of ``choices``."""
    if value not in list(choices):
        raise InputError(f'{name} must be one of {", ".join(map(repr, choices))}, not {value!r}.')


def as_list(value: object) -> list:
    """``--cfg-options key=a`` gives one value where ``key=a,b`` gives a list. Accept both."""
    return list(value) if isinstance(value, list | tuple | range) else [value]
