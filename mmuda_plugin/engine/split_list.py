"""A split list: a text file that names some of a folder's samples, one a line."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from mmengine.logging import print_log

from ..errors import InputError
from .yaml_text import read_bytes

MAX_BYTES = 2**27

_FILE_NAME = re.compile(r'[/\\]|\.[a-zA-Z]{3,4}\b')


def read_split_list(path: str | Path) -> list[tuple[int, str]]:
    """The number and text of each line that is neither empty nor a ``#`` comment."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f'A split list is the path of a text file, not {path!r}.')
    text = read_bytes(Path(path).expanduser(), MAX_BYTES).decode('utf-8-sig', 'replace')
    if '\0' in text or '\ufffd' in text:
        raise InputError(f'{path} is not UTF-8 text. Save it as that.')
    lines = enumerate((line.strip().strip(',;').strip() for line in text.splitlines()), 1)
    return [(number, line) for number, line in lines if line.strip('"') and line[0] != '#']


def pick_split(path: str | Path, files: Sequence[Path], root: str | Path) -> list[Path]:
    """Those of ``files``, all under ``root``, that the list names, in their own order.

    A line is a file's name or the end of its path, with or without the suffix, or a whole path,
    or a folder. More columns, such as the label's path, may follow.
    """
    index = _Index([file.relative_to(root).as_posix() for file in files])
    picked: set[int] = set()
    opening: set[int] = set()
    faults: list[str] = []
    for number, line in read_split_list(path):
        first, *others = re.split('[,;\t|]', line)
        cells = (line, first, line.split()[0], *filter(_FILE_NAME.search, others))
        found, is_folder = next(filter(lambda hit: hit[0], map(index.find, cells)), ([], False))
        if len(found) > 1 and not is_folder:
            twins = [index.names[place] for place in found[:2]]
            raise InputError(
                f'{path}, line {number}: {line!r} fits {twins}. Give more of its path.'
            )
        may_head = not (picked or faults) and _is_heading(first)
        if found:
            (opening if may_head and is_folder and not opening else picked).update(found)
        elif may_head and not opening:
            print_log(f'{path}: taking {line!r} for a heading.', 'current', logging.WARNING)
        else:
            faults.append(f'{line[:200]!r} (line {number})')
    # A heading such as `images` may be the name of the folder that the other lines choose from.
    if not (picked and picked <= opening):
        picked |= opening
    if faults:
        raise InputError(
            f'{root} lacks {len(faults)} of the samples in {path}: {", ".join(faults[:5])}. Write '
            'one name or path a line.'
        )
    if not picked:
        raise InputError(f'{path} names none of the samples in {root}. Write one name a line.')
    return [files[place] for place in sorted(picked)]


def _is_heading(text: str) -> bool:
    return not _FILE_NAME.search(text) and (' ' in text.strip() or not re.search(r'\d', text))


def _parts(name: str) -> list[str]:
    """Spreadsheets drop leading zeros, and Windows minds neither case nor the kind of slash."""
    parts = [part for part in re.split(r'[/\\]', name.casefold()) if part not in ('', '.')]
    return [part.lstrip('0') or '0' if part.isdigit() else part for part in parts]


class _Index:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.endings: dict[str, list[int]] = {}
        self.folders: dict[str, list[int]] = {}
        self.whole: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            for parts in {tuple(_parts(form)) for form in (name, os.path.splitext(name)[0])}:
                self.whole.setdefault('/'.join(parts), []).append(place)
                for start in range(len(parts)):
                    self.endings.setdefault('/'.join(parts[start:]), []).append(place)
            # Folders keep their zeros, or a lost frame 8 would stand for all of sequence 08.
            folders = name.casefold().split('/')[:-1]
            spans = ((a, b) for b in range(len(folders) + 1) for a in range(b))
            for folder in {'/'.join(folders[a:b]) for a, b in spans}:
                self.folders.setdefault(folder, []).append(place)

    def find(self, text: str) -> tuple[list[int], bool]:
        """The files that a text names, and whether it names them by their folder."""
        text = text.strip().strip('"\'').strip()
        folder = text.casefold().replace('\\', '/').removeprefix('./').strip('/')
        if folder in self.folders:
            return self.folders[folder], True
        key = '/'.join(parts := _parts(text))
        longer = (self.whole.get('/'.join(parts[start:])) for start in range(1, len(parts)))
        found = self.whole.get(key) or self.endings.get(key) or next(filter(None, longer), [])
        if len(found) > 1:
            names = ((place, self.names[place]) for place in found)
            exact = [place for place, name in names if text in (name, os.path.splitext(name)[0])]
            return exact or found, False
        return found, False
