"""What the network made of an input, and the error for the inputs that it never saw."""

from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .inputs import Input

_SHOWN_FAILURES = 10


class Segmented(NamedTuple):
    """An input's points or pixels, with the class number of each and its probability."""

    item: Input
    raw: np.ndarray
    numbers: np.ndarray
    confidence: np.ndarray | None


class PartlyPredicted(InputError):
    """Some inputs could not be labelled. It is raised after all the others are done.

    Attributes:
        failures: The cause for each such input, by name.
        results: What the call would have returned, with ``None`` for those inputs.
    """

    failures: dict[str, str]
    results: dict

    @classmethod
    def of(cls, failures: dict[str, str], results: dict) -> 'PartlyPredicted':
        failures, count = dict(sorted(failures.items())), len(results['predictions'])
        lines = list(failures.values())[:_SHOWN_FAILURES]
        if more := len(failures) - len(lines):
            lines.append(f'And {more:,} more.')
        if count > 1:
            done = sum(entry is not None for entry in results['predictions'])
            lines.insert(
                0, f'{done:,} of {count:,} inputs were labelled. Mend these and run again:'
            )
        error = cls('\n'.join(lines))
        error.failures, error.results = failures, results
        return error
