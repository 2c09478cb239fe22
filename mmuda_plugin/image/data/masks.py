"""Read index, palette and colour masks through a class map."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...engine.file_checks import map_in_threads
from ...engine.labels import MAX_CLASSES, ClassMap, Colour
from ...errors import InputError
from . import files
from .classes import UNKNOWN

_LOSSY = ('.jpg', '.jpeg')
_GREYS = np.arange(256).repeat(3).reshape(256, 3)


class Mask(NamedTuple):
    """A file's (H, W) ids, with their (256, 3) palette if any, and its (H, W, 3) RGB if any."""

    ids: np.ndarray | None
    palette: np.ndarray | None = None
    rgb: np.ndarray | None = None


def read_mask(path: Path) -> Mask:
    """The values in a file, under each reading that it allows. Transparency is not read."""
    if path.suffix.lower() == '.npy':
        return Mask(_whole_numbers(path, files.read_array(path)))
    with files.opened(path) as image:
        if image.mode == 'P':
            palette = np.zeros((256, 3), np.uint8)
            colours = np.reshape(image.getpalette() or [], (-1, 3))
            palette[: len(colours)] = colours
            return Mask(np.array(image), palette)
        if image.mode in ('1', 'L', 'I', 'I;16', 'I;16B', 'F'):
            return Mask(_whole_numbers(path, np.array(image)))
        array = files.decode(path)
    if array.ndim == 2 or array.dtype != np.uint8:
        return Mask(files.read_ids(path))
    rgb = array[..., 2::-1]
    if rgb[..., 1:].any():
        return Mask(files.one_channel(rgb), _GREYS, rgb)
    # CARLA keeps the id in the red channel.
    return Mask(rgb[..., 0], _GREYS * (1, 0, 0), rgb)


def _whole_numbers(path: Path, array: np.ndarray) -> np.ndarray:
    ids = files.one_channel(array) if array.dtype.kind in 'biuf' and array.size else None
    if ids is None or (ids.dtype.kind == 'f' and not (np.abs(ids) < 2**31).all()):
        raise InputError(
            f'{path} holds {array.dtype} of shape {array.shape}. Store one id for each pixel.'
        )
    if ids.dtype.kind == 'f' and (ids % 1).any():
        raise InputError(f'{path} has fractions. Store ids, and resize them by nearest neighbour.')
    return ids.astype(np.uint8 if ids.dtype in (np.bool_, np.uint8) else np.int64)


def _used(ids: np.ndarray) -> np.ndarray:
    if ids.dtype != np.uint8:
        return np.unique(ids)
    return np.flatnonzero(cv2.calcHist([np.ascontiguousarray(ids)], [0], None, [256], [0, 256]))


class MaskReader:
    """Turns mask files into (H, W) uint8 class numbers."""

    def __init__(self, class_map: ClassMap) -> None:
        self.map = class_map
        self.table = np.array([class_map.ids.get(id_, UNKNOWN) for id_ in range(256)], np.uint8)

    def __call__(self, path: Path) -> np.ndarray:
        mask = read_mask(path)
        try:
            return self._classes(mask, path)
        except InputError as error:
            if path.suffix.lower() not in _LOSSY:
                raise
            raise InputError(f'{error} JPEG blurs labels: export the masks as PNG.') from None

    def _classes(self, mask: Mask, path: Path) -> np.ndarray:
        ids, palette, rgb = mask
        if ids is not None and ids.dtype == np.uint8:
            if palette is None and not self.map.ids:
                palette = _GREYS
            if palette is not None and self.map.colours:
                # Tools that shrink PNG files renumber the palette, so colours come first.
                rows = [self.map.colours.get(tuple(row), UNKNOWN) for row in palette.tolist()]
                by_colour = np.array(rows, np.uint8)
                if (labels := _look_up(ids, by_colour)) is not None:
                    return labels
                # One stray colour must not turn their numbers into ids. Black tells nothing.
                used = _used(ids)
                known = used[(by_colour[used] != UNKNOWN) & palette[used].any(1)]
                if not self.map.ids or (by_colour[known] != self.table[known]).any():
                    return self.map.from_colours(palette[ids], path)
            if (labels := _look_up(ids, self.table)) is not None:
                return labels
        if rgb is not None and (ids is None or self.map.colours):
            return self.map.from_colours(rgb, path)
        assert ids is not None
        return self.map.from_ids(ids, path)


def _look_up(ids: np.ndarray, table: np.ndarray) -> np.ndarray | None:
    labels = cv2.LUT(np.ascontiguousarray(ids), table)
    return None if (labels == UNKNOWN).any() else labels


def _values(path: Path) -> set[tuple[int | None, Colour | None]]:
    """Each (id, colour) of a file. One of the two may be ``None``."""
    ids, palette, rgb = read_mask(path)
    if rgb is not None:
        packed = np.unique(rgb.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32))
        colours = [(v >> 16, v >> 8 & 255, v & 255) for v in packed[: 4 * MAX_CLASSES].tolist()]
        return {(c[0] if c[0] == c[1] == c[2] else None, c) for c in colours}
    assert ids is not None
    used = _used(ids)[: 4 * MAX_CLASSES].tolist()
    return {(id_, None if palette is None else tuple(palette[id_].tolist())) for id_ in used}


def mask_values(paths: Sequence[Path]) -> set[int] | set[Colour]:
    """The ids in all these files, or their colours if the files agree on no ids."""
    pairs: set = set()
    for path, found in zip(paths, map_in_threads(_values, paths, 'Reading the masks'), strict=True):
        if len(found) > MAX_CLASSES + 1:
            raise InputError(
                f'{path} has over {MAX_CLASSES} different values, so it is no mask, or a blurred '
                'one. Export the masks as PNG, and resize them only by nearest neighbour.'
            )
        pairs |= found
    painted = [id_ for id_, colour in pairs if colour is not None]
    if None not in painted and len(set(painted)) == len(painted):
        return {id_ for id_, _ in pairs}
    return {colour or (min(id_, 255),) * 3 for id_, colour in pairs}
