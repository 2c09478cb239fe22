"""Read a class map: one YAML format for both modalities. docs/class-maps.md has its forms."""

import itertools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from .labels import IGNORE, MAX_CLASSES, ClassMap, Colour, default_colour
from .yaml_text import read_yaml

FORMAT_VERSION = 1
IGNORED_NAMES = ('ignore', 'ignored', 'unlabeled', 'unlabelled', 'void')

_CLASS_KEYS = ('classes', 'names', 'labels')
_COLOUR_KEYS = ('colours', 'colors', 'colour', 'color', 'palette')
_IGNORE_KEYS = ('ignore', 'ignored', 'ignore_ids', 'ignore_index', 'ignore_label')
_ID = re.compile(r'([+-]?\d{1,10})(\.0*)?', re.ASCII)
_HEX = re.compile(r'#[0-9a-fA-F]{6}')


@dataclass
class _Class:
    name: str
    values: list[int | Colour] = field(default_factory=list)
    """The ids and colours that stand for it. The first of each kind is the one to write."""


def read_class_map(
    path: str | Path, label_map: str | Path | None = None, *, colour_masks: bool = True
) -> ClassMap:
    """The classes that ``path`` defines.

    Args:
        label_map: A second map with the same names, whose ids and colours are used instead.
        colour_masks: Whether labels may be colours. If so, a map in which every class is three
            numbers up to 255 holds colours, not ids. Otherwise colours are for pictures alone.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f'A class map is the path of a YAML file, not {path!r}.')
    path = Path(path).expanduser()
    document = read_yaml(path)
    try:
        found = _assemble(str(path), *_entries(document, colour_masks), colour_masks)
    except InputError as error:
        raise InputError(f'{path}: {error}') from None
    if label_map is None:
        return found
    return read_class_map(label_map, colour_masks=colour_masks).onto(found)


def _entries(document: Any, colour_masks: bool) -> tuple[list[_Class], list]:
    """The classes, and the names, ids and colours to ignore."""
    if not isinstance(document, dict):
        return _classes(document, colour_masks), []
    keys = {key.lower(): key for key in document}

    def take(*names: str) -> list:
        return [document.pop(keys[name]) for name in names if name in keys]

    if (version := take('format_version')) and _id(version[0]) != FORMAT_VERSION:
        raise InputError(f'format_version is {version[0]}, not {FORMAT_VERSION}. Upgrade mmuda.')
    ignored = [value for part in take(*_IGNORE_KEYS) for value in _to_ignore(part, colour_masks)]
    if 'labels' in keys and keys.keys() & {'learning_map', 'color_map'}:
        return _semantic_kitti({key.lower(): part for key, part in document.items()}), ignored
    palettes = take(*_COLOUR_KEYS)
    if not (listed := take(*_CLASS_KEYS)):
        listed = [document]
    elif len(listed) > 1:
        raise InputError(f'it has more than one of {list(_CLASS_KEYS)}. Keep one.')
    elif unread := [key for key in document if key.lower() not in ('name', 'description')]:
        raise InputError(
            f'nothing reads {unread}. Indent them if they are classes, or else remove them: the '
            'keys are classes, ignore and colours.'
        )
    classes = _classes(listed[0], colour_masks)
    for palette in palettes:
        _paint(classes, palette)
    return classes, ignored


def _classes(part: Any, colour_masks: bool) -> list[_Class]:
    if isinstance(part, list) and part and all(isinstance(item, dict) for item in part):
        pairs = [pair for item in part for pair in _pairs(item)]
    elif isinstance(part, list):
        pairs = [(str(number), name) for number, name in enumerate(part)]
    elif isinstance(part, dict):
        pairs = list(part.items())
    else:
        raise InputError('it lists no classes. Write one a line, as `road: 1`, with the space.')
    if all(_ID.fullmatch(key) or _HEX.fullmatch(key) for key, _ in pairs):
        return [_Class(_name(name, key), _values(key, key)) for key, name in pairs]
    are_colours = colour_masks and all(_colour(value) or _colours(value) for _, value in pairs)
    return [_Class(_name(key, key), _values(value, key, are_colours)) for key, value in pairs]


def _pairs(item: dict) -> list[tuple[str, Any]]:
    """An item of a list is ``road: 1``, or ``{name: road, id: 1}``."""
    if 'name' in item:
        return [(_name(item['name'], 'name'), {k: v for k, v in item.items() if k != 'name'})]
    return list(item.items())


def _name(value: Any, key: object) -> str:
    if not (isinstance(value, str) and value.strip() and value.isprintable()):
        raise InputError(f'{key} needs one name, not {value!r}. Put quotes round one with # or :.')
    return value.strip()


def _id(value: Any) -> int:
    if not (isinstance(value, str) and (match := _ID.fullmatch(value.strip()))):
        raise InputError(f"{value!r} is not an id. Write a whole number, or a colour as '#rrggbb'.")
    return int(match[1])


def _colour(value: Any) -> Colour | None:
    if isinstance(value, str) and _HEX.fullmatch(value):
        value = [str(part) for part in bytes.fromhex(value[1:])]
    is_triple = isinstance(value, list) and len(value) == 3
    if is_triple and all(isinstance(part, str) and _ID.fullmatch(part) for part in value):
        red, green, blue = parts = [_id(part) for part in value]
        return (red, green, blue) if min(parts) >= 0 and max(parts) <= 255 else None
    return None


def _colours(value: Any) -> bool:
    return isinstance(value, list) and all(map(_colour, value))


def _values(part: Any, key: object, are_colours: bool = False) -> list:
    """The ids and colours of one class."""
    if part == '':
        raise InputError(f"{key} has no value. A # starts a comment, so write '#rrggbb' in quotes.")
    if isinstance(part, dict):
        kinds = dict.fromkeys(('id', 'ids'), False) | dict.fromkeys(_COLOUR_KEYS, True)
        if unread := [name for name in part if name.lower() not in kinds]:
            raise InputError(f'{key} has {unread}, but a class takes only ids and colour.')
        if any(isinstance(value, dict) for value in part.values()):
            raise InputError(f'{key} is nested too deeply. Write `{key}: [1, 2]`.')
        return [v for name, value in part.items() for v in _values(value, key, kinds[name.lower()])]
    if are_colours:
        if not (_colour(part) or _colours(part)):
            raise InputError(f"{key} has no valid colour. Write [r, g, b] up to 255, or '#rrggbb'.")
        return [_colour(part)] if _colour(part) else list(map(_colour, part))
    return [_colour(item) or _id(item) for item in (part if isinstance(part, list) else [part])]


def _to_ignore(part: Any, colour_masks: bool) -> list:
    if isinstance(part, dict) or part == '':
        return _values(part, 'ignore')
    # Three numbers may be ids or a colour. Which, is settled by what the classes have.
    if colour_masks and isinstance(part, list) and _colour(part):
        return [list(map(_id, part))]
    return [
        item if isinstance(item, str) and re.match(r'[^\W\d]', item) else _colour(item) or _id(item)
        for item in (part if isinstance(part, list) else [part])
    ]


def _paint(classes: list[_Class], palette: Any) -> None:
    if isinstance(palette, list) and len(palette) == len(classes):
        pairs = list(zip(classes, palette, strict=True))
    elif isinstance(palette, dict):
        known: dict = {key: c for c in classes for key in (c.name.casefold(), *c.values)}
        keys = [_id(key) if _ID.fullmatch(key) else key.casefold() for key in palette]
        if strays := [key for key in keys if key not in known]:
            raise InputError(f'it has colours for {strays}, which are not among its classes.')
        pairs = [(known[key], colour) for key, colour in zip(keys, palette.values(), strict=True)]
    else:
        raise InputError(f'colours must be `name: colour` lines, or a list of {len(classes)}.')
    for entry, colour in pairs:
        entry.values += _values(colour, entry.name, are_colours=True)


def _semantic_kitti(document: dict) -> list[_Class]:
    """The format of semantic-kitti-api. SynLiDAR's file has only its labels and color_map."""

    def section(name: str) -> dict[int, Any]:
        if not isinstance(part := document.get(name, {}), dict):
            raise InputError(f'{name} must have one `id: value` a line.')
        if len(table := {_id(key): value for key, value in part.items()}) < len(part):
            raise InputError(f'{name} has an id twice, in two spellings. Keep one.')
        return table

    names, bgr, inverse = map(section, ('labels', 'color_map', 'learning_map_inv'))
    learning = {raw: _id(number) for raw, number in section('learning_map').items()}
    off = {key: str(value).lower() for key, value in section('learning_ignore').items()}
    if odd := set(off.values()) - {'true', 'yes', 'on', '1', 'false', 'no', 'off', '0'}:
        raise InputError(f'learning_ignore takes True or False, not {sorted(odd)}.')
    members: dict[int, list[int]] = {}
    for raw, number in (learning or {raw: raw for raw in names}).items():
        members.setdefault(number, []).append(raw)
    classes = []
    for number, ids in sorted(members.items()):
        first = _id(inverse[number]) if number in inverse else min(ids)
        if off.get(number) in ('true', 'yes', 'on', '1'):
            name = 'ignore'
        elif first in ids:
            name = _name(names.get(first, ''), f'labels: {first}')
        else:
            raise InputError(
                f'learning_map_inv sends {number} to {first}, but learning_map sends only {ids} '
                f'to {number}. Mend one of them.'
            )
        ids = sorted(ids, key=lambda raw: raw != first)
        colours = [_values(bgr[raw], f'color_map: {raw}', True) for raw in ids if raw in bgr]
        classes.append(_Class(name, [*ids, *(c[::-1] for part in colours for c in part)]))
    return classes


def _assemble(origin: str, entries: list[_Class], ignored: list, colour_masks: bool) -> ClassMap:
    merged: dict[str, _Class] = {}
    for entry in entries:
        merged.setdefault(entry.name.casefold(), _Class(entry.name)).values += entry.values
    has_ids = any(isinstance(value, int) for entry in entries for value in entry.values)
    dropped: set[int | Colour] = set()
    for item in ignored:
        if isinstance(item, list):
            dropped.update(item if has_ids else [tuple(item)])
        elif not isinstance(item, str):
            dropped.add(item)
        elif item.casefold() in merged:
            dropped.update(merged[item.casefold()].values)
        else:
            raise InputError(f'ignore has {item!r}, which is no class. Check the spelling.')
    kind = int if has_ids else tuple
    kept = []
    for key, entry in merged.items():
        telling = [value for value in entry.values if isinstance(value, kind)]
        if key in IGNORED_NAMES or (telling and dropped.issuperset(telling)):
            entry.name = ''
        else:
            kept.append(entry)
    if not 2 <= len(kept) <= MAX_CLASSES:
        raise InputError(f'it has {len(kept)} classes, and needs from 2 to {MAX_CLASSES}.')
    if not (has_ids or colour_masks):
        raise InputError('it has colours but no ids. Write `road: {id: 1, colour: [r, g, b]}`.')

    numbers = {entry.name: number for number, entry in enumerate(kept)} | {'': IGNORE}
    table: dict[Any, int] = dict.fromkeys(dropped, IGNORE)
    shared = set()
    for entry in merged.values():
        for value in entry.values:
            if (
                value in dropped
                or table.setdefault(value, numbers[entry.name]) == numbers[entry.name]
            ):
                continue
            if isinstance(value, kind):
                both = [e.name or 'ignore' for e in merged.values() if value in e.values]
                raise InputError(f'{value} stands for each of {both}. Give it to one of them.')
            # Beside ids, colours may be for pictures alone. A mask could not use this one.
            shared.add(value)
    ids = {value: number for value, number in table.items() if isinstance(value, int)}
    spare = (value for value in itertools.count() if value not in ids or not has_ids)

    def first(entry: _Class, kind: type) -> Any:
        return next((v for v in entry.values if isinstance(v, kind) and v not in dropped), None)

    return ClassMap(
        origin,
        tuple(entry.name for entry in kept),
        tuple(first(entry, tuple) or default_colour(n) for n, entry in enumerate(kept)),
        tuple(next(spare) if first(entry, int) is None else first(entry, int) for entry in kept),
        ids,
        {v: number for v, number in table.items() if isinstance(v, tuple) and v not in shared},
    )
