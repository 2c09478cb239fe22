"""The folder of one model's predictions. No result in it is ever replaced.

::

    predictions.json      format_version, the model, its classes, and the input behind each name
    labels/NAME.SUFFIX
    confidence/NAME.SUFFIX
    colour/NAME.SUFFIX
"""

import json
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..files import PREDICTIONS, write_atomically
from .inputs import Input

FORMAT_VERSION = 1


class OutputFolder:
    """Where results go. ``suffixes`` has the file ending of each part, such as ``labels``."""

    def __init__(self, root: str | Path, suffixes: Mapping[str, str]) -> None:
        self.root, self._suffixes = Path(root).expanduser(), suffixes

    def path(self, part: str, item: Input) -> Path:
        return self.root / part / f'{item.name}{self._suffixes[part]}'

    def lacking(self, item: Input, parts: Sequence[str]) -> list[str]:
        """Those of ``parts`` that are still to be written."""
        return [part for part in parts if not os.path.lexists(self.path(part, item))]

    @contextmanager
    def claimed(self, origin: dict, checkpoint: str, items: Sequence[Input]) -> Iterator[None]:
        """Hold the folder for one run, unless another ``origin`` or input has left results."""
        record, lock = self.root / PREDICTIONS, FileLock(self.root / '.lock', timeout=0)
        try:
            if not record.is_file() and any(p.name[0] != '.' for p in self.root.glob('*')):
                raise InputError(
                    f'{self.root} already holds other files. Choose a new folder for the results.'
                )
            self.root.mkdir(parents=True, exist_ok=True)
            held = lock.acquire()
        except OSError as error:
            cause = 'another run is writing there' if isinstance(error, Timeout) else error.strerror
            raise InputError(
                f'Cannot write into the folder {self.root}: {cause}. Choose another.'
            ) from error
        with held:
            origin = json.loads(json.dumps(origin, default=repr))
            inputs = self._earlier_inputs(origin) if record.is_file() else {}
            for item in items:
                inputs[item.name] = self._stamp(item, inputs.get(item.name))
            content = {'format_version': FORMAT_VERSION, 'checkpoint': checkpoint, **origin}
            write_atomically(record, json.dumps(content | {'inputs': inputs}, indent=1).encode())
            yield

    def listing(self, items: Sequence[Input], parts: Sequence[str], failed: Container[str]) -> dict:
        """An inferencer's results, with paths in place of arrays."""
        predictions: list[dict | None] = []
        colours = []
        for item in items:
            paths = {} if item.name in failed else {part: self.path(part, item) for part in parts}
            if 'colour' in parts:
                colours.append(paths.pop('colour', None))
            predictions.append({'name': item.name, **paths} if paths else None)
        return {'predictions': predictions, 'visualization': colours}

    def _earlier_inputs(self, origin: dict) -> dict:
        path = self.root / PREDICTIONS
        try:
            earlier = json.loads(path.read_bytes())
            is_newer = earlier['format_version'] > FORMAT_VERSION
            inputs = {} if is_newer else dict(earlier['inputs'])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f'{path} is damaged, or is not from `mmuda predict`. Choose a new folder for the '
                'results.'
            ) from error
        if is_newer:
            raise InputError(
                f'{path} has format {earlier["format_version"]}, and this release reads up to '
                f'{FORMAT_VERSION}. Choose a new folder for the results, or upgrade.'
            )
        changed = [key for key in origin if earlier.get(key) != origin[key]]
        # A run that failed on every file leaves nothing to mix with.
        if changed and any(next((self.root / p).glob('*'), None) for p in self._suffixes):
            raise InputError(
                f'{self.root} holds the predictions of {earlier.get("checkpoint")}, and this run '
                f'differs in {", ".join(changed)}. Choose a new folder for the results.'
            )
        return {} if changed else inputs

    def _stamp(self, item: Input, earlier: object) -> dict:
        stamp = item.stamp()
        if stamp != earlier:
            for path in (self.path(part, item) for part in self._suffixes):
                if os.path.lexists(path):
                    raise InputError(
                        f'{item} would replace {path}, which comes from another input or from an '
                        'earlier state of this one. Choose a new folder for the results, or delete '
                        'that file.'
                    )
        return stamp
