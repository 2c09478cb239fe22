"""Build as much of a data set as its files allow."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mmengine.registry import DATASETS

from ..errors import InputError

_EXTRAS = 'depth', 'depth_unit', 'pseudo_labels'


def build(settings: dict, report: Callable[[InputError], None]) -> Any:
    """The data set, if need be without its depth or labels. Why they were left out is reported."""
    try:
        return DATASETS.build(settings)
    except InputError as error:
        fault = error
    plain = {key: value for key, value in settings.items() if key not in _EXTRAS}
    for attempt in plain, plain | {'labelled': False}:
        with suppress(InputError):
            dataset = DATASETS.build(attempt)
            report(fault)
            return dataset
    raise fault
