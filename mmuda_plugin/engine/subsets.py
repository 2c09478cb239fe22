"""The ``indices`` argument of a data set."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError, as_list, check_number


def subset(
    paths: list[Path], indices: int | Sequence[int] | None, root: str, kind: str
) -> list[Path]:
    """The files that a count or a list of positions picks. ``kind`` names one, as ``'scan'``.

    mmengine would pick them later, after labels were demanded for the files left out.
    """
    if indices is None:
        return paths
    if indices == 0 or not as_list(indices):
        raise InputError(f'indices={indices} leaves no {kind} of {root}. Omit it.')
    count = len(paths)
    name = f'indices, for the {count} {kind}s of {root},'
    if isinstance(indices, int):
        check_number(name, indices, -count, count, whole=True)
        return paths[:indices] if indices > 0 else paths[indices:]
    for index in as_list(indices):
        check_number(name, index, -count, count - 1, whole=True)
    return [paths[index] for index in indices]
