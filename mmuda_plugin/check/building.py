"""Build as much of a data set as its files allow."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmengine.registry import DATASETS

from ..errors import InputError

_MAX_MISSING = 1000
_EXTRAS = 'depth', 'depth_unit', 'pseudo_labels'


class _Lenient:
    """A base for an image data set, which then notes each missing map and goes on."""

    labelled: bool | None
    missing: dict[str, str]

    def label_path(self, folder: Path, name: str) -> Path:
        find = super().label_path  # type: ignore[misc]
        return self._noting(find, folder, name) if self.labelled else find(folder, name)

    def depth_path(self, folder: Path, name: str) -> Path:
        return self._noting(super().depth_path, folder, name)  # type: ignore[misc]

    def _noting(self, find: Callable[[Path, str], Path], folder: Path, name: str) -> Path:
        try:
            if not (path := find(folder, name)).is_file():
                raise InputError(f'{path} is missing. Add it, or remove its image.')
            return path
        except InputError as error:
            if len(self.missing) >= _MAX_MISSING:
                raise
            self.missing[name] = str(error)
        # Any file will do in its place, as this sample is never loaded.
        return Path(__file__)


def build(settings: dict, report: Callable[[InputError], None]) -> Any:
    """The data set, if need be without its depth or labels. Why they were left out is reported.

    The data set may have ``missing``: by name, the faults of samples that must not be loaded.
    """
    try:
        return DATASETS.build(settings)
    except InputError as error:
        fault = error
    plain = {key: value for key, value in settings.items() if key not in _EXTRAS}
    for attempt in settings, plain, plain | {'labelled': False}:
        kind = DATASETS.get(attempt['type'])
        if hasattr(kind, 'depth_path'):
            kind = type(kind.__name__, (_Lenient, kind), {'missing': {}})
        with suppress(InputError):
            dataset = kind(**{key: value for key, value in attempt.items() if key != 'type'})
            if attempt is not settings:
                report(fault)
            return dataset
    raise fault
