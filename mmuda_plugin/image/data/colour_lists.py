"""The lists of class colours that CVAT and CamVid come with, read as class maps."""

import re
from pathlib import Path

from ...engine.class_map import IGNORED_NAMES
from ...engine.labels import IGNORE, MAX_CLASSES, ClassMap, Colour
from ...engine.yaml_text import MAX_BYTES, read_bytes
from ...errors import InputError

SUFFIXES = ('.txt', '.csv')
_USUAL_NAMES = 'labelmap.txt', 'label_colors.txt', 'class_dict.csv'

_GAP = r'[\s,;"]+'
_BYTE = r'25[0-5]|2[0-4]\d|[01]?\d?\d'
_RGB = f'(?P<r>{_BYTE}){_GAP}(?P<g>{_BYTE}){_GAP}(?P<b>{_BYTE})'
_NAME = r'(?P<name>[^\s,;:"](?:[^\t,;:"]*[^\s,;:"])?)'
_LINES = re.compile(rf'{_NAME}(?::\s*|{_GAP}){_RGB}(:.*)?'), re.compile(f'{_RGB}{_GAP}{_NAME}')


def find_colour_list(folder: Path) -> Path | None:
    """The list at the top of a folder, if it has the name that its tool gives it."""
    return min((p for p in folder.iterdir() if p.name.lower() in _USUAL_NAMES), default=None)


def read_colour_list(path: Path) -> ClassMap:
    """Lines such as ``road:128,64,128::``, ``128 64 128 road`` and ``road,128,64,128``."""
    numbers: dict[str, int] = dict.fromkeys(IGNORED_NAMES, IGNORE)
    palette: dict[str, Colour] = {}
    colours: dict[Colour, int] = {}
    text = read_bytes(path, MAX_BYTES).decode('utf-8-sig', 'replace')
    for row, line in enumerate(text.splitlines(), 1):
        line = line.strip(' \t,;"')
        is_heading = not colours and not re.search(r'\d\W+\d', line)
        if not line or line.startswith('#') or is_heading:
            continue
        match = _LINES[0].fullmatch(line) or _LINES[1].fullmatch(line)
        if not match or '\N{REPLACEMENT CHARACTER}' in line:
            raise InputError(
                f'{path}, line {row}: {line[:80]!r} is not a name and an RGB colour in UTF-8. '
                'Write `road,128,64,128`, or give a .yaml class map.'
            )
        name, colour = match['name'], (int(match['r']), int(match['g']), int(match['b']))
        if name.casefold() not in numbers:
            numbers[name.casefold()], palette[name] = len(palette), colour
        if colours.setdefault(colour, number := numbers[name.casefold()]) != number:
            raise InputError(f"{path}, line {row}: {name} has another class's colour. Change one.")
    if not 2 <= len(palette) <= MAX_CLASSES:
        raise InputError(
            f'{path} has {len(palette)} classes with a colour, and needs from 2 to {MAX_CLASSES}. '
            'Write one a line, in UTF-8, as `road,128,64,128`, or give a .yaml class map.'
        )
    ids = tuple(range(len(palette)))
    return ClassMap(str(path), tuple(palette), tuple(palette.values()), ids, {}, colours)
