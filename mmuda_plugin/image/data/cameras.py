"""Camera files: JSON, OpenCV's and ROS's YAML, and numbers as text."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from ...errors import InputError, as_list, check_number
from .files import MAX_PIXELS, reading
from .views import Intrinsics, scale_intrinsics

MAX_BYTES = 1_000_000
_MAX_NODES = 100_000

# Keys are compared by their letters and digits alone, in lower case.
_PARTS = {
    'fx': ('fx', 'flx'),
    'fy': ('fy', 'fly'),
    'cx': ('cx', 'u0', 'ppx'),
    'cy': ('cy', 'v0', 'ppy'),
}
_MATRIX = re.compile(r'(cam(era)?)?(k|matrix|mtx|intrinsics?(matrix)?)')
_NUMBER = r'[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?'
_SEPARATORS = r'\s,;()\[\]"\''
_COMMA_IS_NO_SEPARATOR = re.compile(r'\d"?[ \t;]+"?\d|"\d+,[\d.]+"|[=:] *\d+,[\d.]+ *$')
_FORMS = (
    'Give fx, fy, cx and cy in pixels, by name or in that order, or the 3x3 camera matrix, or '
    "set the data set's `intrinsics`."
)


class Camera(NamedTuple):
    """Intrinsics, and the (width, height) that they are for if the file says."""

    intrinsics: Intrinsics
    size: tuple[float, float] | None


def checked_intrinsics(name: str, values: Any) -> Intrinsics:
    """Require (fx, fy, cx, cy), with positive focal lengths."""
    if len(values := as_list(values)) != 4:
        raise InputError(f'{name} must be (fx, fy, cx, cy) in pixels, not {values}.')
    for part, value in zip(_PARTS, values, strict=True):
        check_number(f'{name}: {part}', value, 1 if part[0] == 'f' else -MAX_PIXELS)
    fx, fy, cx, cy = map(float, values)
    return fx, fy, cx, cy


def intrinsics_for(path: Path, width: int, height: int) -> Intrinsics:
    """What a camera file gives for an image of this size."""
    intrinsics, size = read_camera(path)
    if size is None or size == (width, height):
        return intrinsics
    sx, sy = width / size[0], height / size[1]
    if abs(sx / sy - 1) > 0.01:
        raise InputError(
            f'{path} is for images of {size[0]:g}x{size[1]:g}, and one of {width}x{height} is not '
            'a scaled copy of that. Give the camera of the cropped or turned images.'
        )
    return scale_intrinsics(intrinsics, sx, sy)


def read_camera(path: Path) -> Camera:
    """The one pinhole camera in a file. Distortion is not read."""
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f'{path} is over the limit of {MAX_BYTES:,} bytes for a camera file.')
        fields = _fields(path)
    found = {
        _from_numbers(path, _numbers(value)) for key, value in fields if _MATRIX.fullmatch(key)
    }
    parts = [_named(fields, names) for names in _PARTS.values()]
    if len(found := found - {None}) > 1 or max(map(len, parts)) > 1:
        raise InputError(f'{path} holds several cameras. Copy the right one to a file of its own.')
    if all(parts):
        found = {tuple(part.pop() for part in parts)}
    if not found:
        lacking = [name for name, part in zip(_PARTS, parts, strict=True) if not part]
        raise InputError(
            f'{path} is not a camera file: it has no matrix, and no number for '
            f'{", ".join(lacking)}. {_FORMS}'
        )
    # ROS also writes the width and height of an unused region, as 0.
    sides = [_named(fields, (f'image{side}', side, side[0])) - {0} for side in ('width', 'height')]
    size = (*sides[0], *sides[1])
    known = list(map(len, sides)) == [1, 1] and min(size) > 0
    return Camera(checked_intrinsics(str(path), found.pop()), (size[0], size[1]) if known else None)


def _fields(path: Path) -> list[tuple[str, Any]]:
    """Every (key, value) of the file, at any depth."""
    content, kind = path.read_bytes(), path.suffix.lower()
    try:
        if kind == '.json':
            tree = json.loads(content)
        elif kind in ('.yaml', '.yml'):
            # OpenCV's first line is not YAML. This loader builds only text, so any tag is harmless.
            content = re.sub(rb'%YAML:1\.\d', b'', content)
            tree = next(yaml.load_all(content, yaml.BaseLoader), None)
        else:
            return _text_fields(path, content.decode('utf-8-sig'))
    except InputError:
        raise
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        cause = ' '.join(str(error).split())
        raise InputError(f'Cannot read {path}: {cause}. Mend it, and save it as UTF-8.') from error
    if isinstance(tree, list) and _numbers(tree):
        return [('k', tree)]
    return [(_key(key), value) for key, value in _walk(tree) if key]


def _key(name: object) -> str:
    # ORB-SLAM writes Camera.fx.
    return re.sub(r'[^a-z\d]', '', str(name).lower().rpartition('.')[2])


def _walk(tree: Any) -> Iterator[tuple[Any, Any]]:
    """Each node and its key. The count is bounded, since YAML's aliases can form a loop."""
    stack: list[tuple[Any, Any]] = [(None, tree)]
    for _ in range(_MAX_NODES):
        if not stack:
            return
        key, node = stack.pop()
        yield key, node
        if len(stack) < _MAX_NODES and isinstance(node, dict):
            stack += reversed(node.items())
        elif len(stack) < _MAX_NODES and isinstance(node, list):
            stack += [(None, item) for item in reversed(node)]


def _numbers(value: Any) -> list[float]:
    """The numbers of a scalar, of rows, or of an OpenCV or ROS matrix. Empty for all else."""
    if isinstance(value, dict):
        value = value.get('data')
    rows = [item for row in as_list(value)[:17] for item in as_list(row)[:17]]
    texts = [str(item) for item in rows if isinstance(item, str | int | float)]
    cells = re.findall(f'[^{_SEPARATORS}]+', ' '.join(texts))
    numeric = all(len(cell) < 64 and re.fullmatch(_NUMBER, cell) for cell in cells)
    return [float(cell) for cell in cells] if numeric else []


def _named(fields: list[tuple[str, Any]], names: tuple[str, ...]) -> set[float]:
    values = [_numbers(value) for key, value in fields if key in names]
    return {numbers[0] for numbers in values if len(numbers) == 1}


def _text_fields(path: Path, text: str) -> list[tuple[str, Any]]:
    """Read ``name = value`` pairs, a header over a row, or bare numbers. Titles are skipped."""
    fields: list[tuple[str, Any]] = []
    bare: list[str] = []
    header: list[str] = []
    for line in text.splitlines():
        content = line.partition('#')[0]
        if re.search(r'\d,\d', content) and _COMMA_IS_NO_SEPARATOR.search(content):
            raise InputError(
                f'{path} has commas inside the numbers of {line.strip()[:80]!r}. Write decimal '
                'points, and no thousands separators.'
            )
        cells = re.findall(f'[^{_SEPARATORS}=:]+', content)
        row = [cell.strip(' "') for cell in re.split(r' *[,;\t] *| +', line.strip('# '))]
        if header and cells and len(row) == len(header):
            fields += zip(header, row, strict=True)
        elif all(set(names) & set(map(_key, row)) for names in _PARTS.values()) and not any(
            map(_numbers, cells)
        ):
            header = list(map(_key, row))
        elif _numbers(content):
            bare += cells
        elif cells and _MATRIX.fullmatch(_key(cells[0])):
            bare += cells[1:] if _numbers(' '.join(cells[1:])) else []
        else:
            fields += zip(map(_key, cells), cells[1:], strict=False)
    return [*fields, ('k', ' '.join(bare))]


def _from_numbers(path: Path, numbers: list[float]) -> tuple[float, ...] | None:
    """Read fx fy cx cy, a 3x3 camera matrix, or a 3x4 or 4x4 matrix that starts with one."""
    if len(numbers) == 4:
        if not 0.8 * numbers[1] <= numbers[0] <= 1.25 * numbers[1]:
            raise InputError(
                f'{path} has the numbers {numbers}, whose first two are too unlike for fx and fy. '
                'Put them in the order fx fy cx cy, or name each, as in fx = 500.'
            )
        return tuple(numbers)
    if len(numbers) not in (9, 12, 16):
        return None
    matrix = np.reshape(numbers, (-1, 3 if len(numbers) == 9 else 4))[:3, :3]
    if not matrix[:2, 2].any():
        matrix = matrix.T  # as MATLAB and Open3D store it
    if matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
        raise InputError(
            f'{path} has a matrix whose rows are not fx 0 cx, 0 fy cy and 0 0 1. {_FORMS}'
        )
    return tuple(matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())
