"""What ``mmuda init`` shares between the modalities: a short config, and its class map."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import __version__
from ..errors import InputError
from .class_map import FORMAT_VERSION
from .labels import MAX_CLASSES, Colour

_WIDTH = 100


class Variable(str):
    """Code in a starter's settings, such as an earlier one's name. Other strings stay text."""


@dataclass
class Starter:
    """What a side's ``starter(source, target, *, classes, draft, small)`` returns.

    It gets absolute paths, and writes nothing. ``classes`` is the source's class map. If that is
    ``None``, it sets ``draft`` to a :func:`draft_class_map`, and its settings name the path that
    it was given as ``draft``, where the command saves it.

    Attributes:
        base: A shipped config, as ``'small/recommended_scan-folders.py'``.
        settings: The config's assignments, in order. A key may be ``'a = b'``, to set both.
        comments: A line of fixed text to go above some of the settings.
        notes: What was found or assumed, to be printed.
    """

    base: str
    settings: dict[str, Any]
    comments: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    draft: str | None = None

    def config_text(self) -> str:
        lines = [f'# Written by `mmuda init`, version {__version__}. Edit it freely.']
        lines += [f'_base_ = {literal(f"mmuda_plugin::{self.base}")}', '']
        for name, value in self.settings.items():
            lines += [f'# {self.comments[name]}'] if name in self.comments else []
            lines.append(_source(f'{name} = ', value, ''))
        return '\n'.join(lines) + '\n'


def literal(value: Any) -> str:
    """A value as a config's code."""
    if isinstance(value, Variable):
        return str(value)
    if isinstance(value, str | Path):
        # mmengine fills in {{ }} templates before Python sees the quotes.
        return repr(str(value)).replace('{', r'\x7b')
    if isinstance(value, dict):
        if all(key.isidentifier() for key in value):
            return f'dict({", ".join(f"{key}={literal(item)}" for key, item in value.items())})'
        return f'dict({literal(list(value.items()))})'
    if isinstance(value, list | tuple):
        items = ', '.join(map(literal, value))
        return f'({items})' if isinstance(value, tuple) and len(value) > 1 else f'[{items}]'
    return repr(value.item() if hasattr(value, 'item') else value)


def _source(start: str, value: Any, indent: str) -> str:
    line = f'{indent}{start}{literal(value)}'
    if len(line) < _WIDTH or not isinstance(value, dict) or not all(map(str.isidentifier, value)):
        return line
    items = [f'{_source(f"{key}=", item, indent + "    ")},' for key, item in value.items()]
    return '\n'.join([f'{indent}{start}dict(', *items, f'{indent})'])


def find_class_map(folder: Path) -> Path | None:
    """The YAML file at the top of a folder that is named like a class map, if there is one."""
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in ('.yaml', '.yml'))
    named = re.compile(r'(?!\.).*(class|label|annotation|semantic|categor)', re.IGNORECASE)
    found = [path for path in files if named.match(path.stem)]
    found = [path for path in found if path.stem.lower() == 'classes'] or found
    if len(found) > 1:
        raise InputError(
            f'{folder} has several class maps: {[path.name for path in found]}. Call the right '
            'one classes.yaml.'
        )
    return found[0] if found else None


def draft_class_map(values: Iterable[int | Colour]) -> tuple[str, int]:
    """A map with a class for each id or RGB colour found, and the number of its classes.

    The usual marks of no class are ignored: negative ids, and 255 or 65,535 if it stands apart.
    """
    found: list[Any] = sorted(set(values))
    ids = [value for value in found if isinstance(value, int)]
    marks = {mark for mark in (255, 65_535) if sum(abs(value - mark) < 8 for value in ids) == 1}
    ignored = [value for value in ids if value < 0 or value in marks]
    kept = sorted(set(found) - set(ignored))
    if not 2 <= len(kept) <= MAX_CLASSES:
        raise InputError(
            f"The source's labels have {len(kept)} different values, such as {kept[:5]}, and a "
            f'draft needs from 2 to {MAX_CLASSES}. Check the labels, or give --classes.'
        )
    lines = [
        "# Drafted from the source's labels. Rename the classes, merge some as `car: [1, 2]`, and",
        '# move what means no class to `ignore`. Then set num_classes in the config.',
        f'format_version: {FORMAT_VERSION}',
        'classes:',
    ]
    for value in kept:
        code = str(value) if isinstance(value, int) else bytes(value).hex()
        lines.append(f'  class_{code}: ' + (code if isinstance(value, int) else f"'#{code}'"))
    return '\n'.join([*lines, f'ignore: {ignored}', '']), len(kept)
