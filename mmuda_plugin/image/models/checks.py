"""Checks of the heads' arguments and inputs."""

from collections.abc import Sequence

from torch import Tensor

from ...errors import InputError, as_list, check_number


def positive_list(name: str, values: object) -> list[int]:
    """Require one or more whole numbers from 1 up."""
    numbers = as_list(values)
    if not numbers:
        raise InputError(f'{name} is empty. Give at least one value.')
    for number in numbers:
        check_number(name, number, 1, whole=True)
    return numbers


def select_levels(
    head: str, pyramid: Sequence[Tensor], indices: Sequence[int], widths: Sequence[int]
) -> list[Tensor]:
    """Pick the (B, C, H, W) maps at ``indices``, and require that they have these ``widths``."""
    levels = [pyramid[index] for index in indices if -len(pyramid) <= index < len(pyramid)]
    if [level.shape[1] for level in levels] != list(widths):
        raise InputError(
            f'{head} expects widths {list(widths)} at in_index {list(indices)}, but the encoder '
            f'gives {[level.shape[1] for level in pyramid]}. Set in_channels and in_index to match.'
        )
    return levels
