"""What the ids or colours in a data set's label files mean."""

import colorsys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import InputError

IGNORE = 255
"""The class number of a point or pixel that belongs to no class."""
MAX_CLASSES = 254

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class ClassMap:
    """The classes of a data set, and the values that stand for them in its label files.

    Attributes:
        origin: The file that it came from, for messages.
        palette: An RGB colour for each class.
        label_ids: The id to write for each class. A map of colours alone has 0, 1, 2 and so on.
        ids: The class number, or ``IGNORE``, of each known id.
        colours: The same for each known RGB colour.
    """

    origin: str
    classes: tuple[str, ...]
    palette: tuple[Colour, ...]
    label_ids: tuple[int, ...]
    ids: Mapping[int, int]
    colours: Mapping[Colour, int]

    @property
    def metainfo(self) -> dict:
        return {key: list(getattr(self, key)) for key in ('classes', 'palette', 'label_ids')}

    def from_ids(self, raw: np.ndarray, path: str | Path) -> np.ndarray:
        """The uint8 class numbers of the integers read from ``path``. An unknown id is an error."""
        labels, unknown = _look_up(raw, self.ids)
        if unknown:
            raise self._lacks(path, f'label ids {unknown}')
        return labels

    def from_colours(self, rgb: np.ndarray, path: str | Path) -> np.ndarray:
        """The same for (..., 3) RGB values."""
        table = {r << 16 | g << 8 | b: number for (r, g, b), number in self.colours.items()}
        red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
        labels, unknown = _look_up(red << 16 | green << 8 | blue, table)
        if unknown:
            raise self._lacks(path, f'colours {[f"#{value:06x}" for value in unknown]}')
        return labels

    def _lacks(self, path: str | Path, values: str) -> InputError:
        return InputError(
            f'{path} has the {values}, which {self.origin} lacks. Give each a class there, or '
            'list it under `ignore`.'
        )

    def onto(self, other: 'ClassMap') -> 'ClassMap':
        """This map's ids and colours, with the names, order and palette of ``other``."""
        own, wanted = ([name.casefold() for name in side.classes] for side in (self, other))
        if odd := sorted(set(own) ^ set(wanted)):
            raise InputError(
                f'{self.origin} and {other.origin} must name the same classes, but only one has '
                f'{odd}. Rename those, list them under `ignore`, or add them as `NAME: []`.'
            )
        moved = {number: wanted.index(name) for number, name in enumerate(own)} | {IGNORE: IGNORE}
        return replace(
            other,
            origin=self.origin,
            label_ids=tuple(self.label_ids[own.index(name)] for name in wanted),
            ids={value: moved[number] for value, number in self.ids.items()},
            colours={value: moved[number] for value, number in self.colours.items()},
        )


def _look_up(raw: np.ndarray, table: Mapping[int, int]) -> tuple[np.ndarray, list[int]]:
    """The table's entry for each value, and a few of the values that it lacks."""
    keys = np.array(sorted(table), np.int64)
    if not len(keys):
        return np.zeros(raw.shape, np.uint8), np.unique(raw)[:8].tolist()
    places = np.searchsorted(keys, raw).clip(max=len(keys) - 1)
    numbers = np.array([table[key] for key in keys.tolist()], np.uint8)
    return numbers.take(places), np.unique(raw[keys.take(places) != raw])[:8].tolist()


def default_colour(number: int) -> Colour:
    """Steps of the golden angle keep any number of hues apart."""
    shade = colorsys.hsv_to_rgb((0.58 + number * 0.381966) % 1, 0.75, (0.95, 0.7)[number // 5 % 2])
    red, green, blue = (round(255 * part) for part in shade)
    return red, green, blue
