"""Find the scans in any folder, and the label file of each."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from ..errors import InputError
from ..files import holds_predictions
from .scan_files import reading
from .scan_format import SUFFIXES, suffix_of

LABEL_SUFFIXES = ('.label', '.labels', '.npy', '.bin', '.txt')
MAX_FILES = 2_000_000

_LABEL_FOLDERS = {'labels', 'label', 'annotations', 'gt', 'lidarseg', 'semantic', 'semantics'}
_SCAN_FOLDERS = {'velodyne', 'scans', 'points', 'lidar', 'clouds', 'pointclouds', 'pcd'}
_LABEL_MARK = re.compile(r'[._-](labels?|gt|lidarseg)$', re.IGNORECASE)

Parts = tuple[str, ...]


def walk(root: Path) -> Iterator[Parts]:
    """The relative path of each file, in order, through links and without hidden files."""
    seen: set[str] = set()
    count = 0

    def refuse(error: OSError) -> None:
        with reading(error.filename):
            raise error

    if not root.is_dir():
        raise InputError(
            f'{root} is not a folder. Put the data there, or say where it is with --source-root '
            'or --target-root.'
        )
    for folder, inner, names in os.walk(root, onerror=refuse, followlinks=True):
        is_output = bool(seen) and holds_predictions(folder)
        if (real := os.path.realpath(folder)) in seen or is_output:
            inner.clear()
            continue
        seen.add(real)
        # Beside the scans, SemanticKITTI keeps other files with the same names and suffixes.
        skipped = {'__MACOSX', 'lost+found'}
        skipped |= {'voxels', 'predictions'} if 'velodyne' in inner else set()
        inner[:] = sorted(name for name in inner if name[0] != '.' and name not in skipped)
        if (count := count + len(names)) > MAX_FILES:
            raise InputError(f'{root} has over {MAX_FILES:,} files. Give a folder further down.')
        parts = Path(folder).relative_to(root).parts
        yield from ((*parts, name) for name in sorted(names) if name[0] != '.')


def _stem(name: str) -> str:
    stem = name.rpartition('.')[0]
    return stem[:-4] if name.lower().endswith('.pcd.bin') else stem


def is_label(parts: Parts) -> bool:
    suffix = suffix_of(parts[-1])
    marked = _LABEL_MARK.search(_stem(parts[-1])) or _LABEL_FOLDERS & {*map(str.lower, parts[:-1])}
    return suffix in ('.label', '.labels') or (suffix in LABEL_SUFFIXES and bool(marked))


class FolderLayout:
    """The scans under ``root``. Nothing is opened.

    Args:
        pattern: What a scan's path from the root must match, in any case, such as ``'*.pcd'``.
        label_dir: The folder of label files, absolute or from the root, if it has an unusual name.
    """

    def __init__(self, root: Path, pattern: str = '*', label_dir: str | None = None) -> None:
        self.root = root
        self.label_root = None if label_dir is None else root / Path(label_dir).expanduser()
        inside = None
        if self.label_root is not None:
            inside = Path(os.path.relpath(self.label_root, root)).parts or None
        self._files = list(walk(root))
        self._scans: list[Parts] = []
        stems: dict[Parts, Parts] = {}
        for parts in self._files:
            if suffix_of(parts[-1]) not in SUFFIXES or is_label(parts):
                continue
            is_inside = inside and parts[: len(inside)] == inside
            if is_inside or not fnmatchcase('/'.join(parts).lower(), pattern.lower()):
                continue
            if (twin := stems.setdefault((*parts[:-1], _stem(parts[-1])), parts)) != parts:
                raise InputError(
                    f'{root.joinpath(*twin)} and {parts[-1]} have one name, so they may be one '
                    'scan, or a scan and its labels. Say which are scans with a `pattern` such as '
                    f"'*{suffix_of(twin[-1])}'. If the others are labels, add label_dir='.' too."
                )
            self._scans.append(parts)
        if not self._scans:
            fitting = '' if pattern == '*' else f' that matches {pattern!r}'
            raise InputError(
                f'{root} has no scan{fitting}. Put files in it that end in {", ".join(SUFFIXES)}.'
            )
        self.scans = [root.joinpath(*parts) for parts in self._scans]

    def _label_files(self) -> Iterator[tuple[Parts, Path]]:
        """Each label file, and its path without the folder that marks it as one."""
        outside = self.label_root
        if outside is None and self.root.name.lower() in _SCAN_FOLDERS:
            outside = next(filter(Path.is_dir, [self.root.parent / 'labels']), None)
        if outside is not None:
            if not outside.is_dir():
                raise InputError(f'label_dir leads to {outside}, which is not a folder. Mend it.')
            scans = set(self._scans) if outside == self.root else set()
            for parts in walk(outside):
                if suffix_of(parts[-1]) in LABEL_SUFFIXES and parts not in scans:
                    yield parts, outside.joinpath(*parts)
        if self.label_root is None:
            for parts in filter(is_label, self._files):
                rest = tuple(part for part in parts if part.lower() not in _LABEL_FOLDERS)
                yield rest, self.root.joinpath(*parts)

    def labels(self) -> dict[str, str]:
        """The label file of each scan that has one: beside it, or in a parallel folder."""
        files: dict[Parts, list[Path]] = {}
        for parts, path in self._label_files():
            name = _stem(parts[-1])
            # As 0.label, 0_labels.npy or 0.pcd.label.
            for stem in {
                name,
                _LABEL_MARK.sub('', name),
                _stem(name) if suffix_of(name) in SUFFIXES else name,
            }:
                files.setdefault((*parts[:-1], stem), []).append(path)
        owners: dict[Path, Path] = {}
        for scan, parts in zip(self.scans, self._scans, strict=True):
            key = (*parts[:-1], _stem(parts[-1]))
            # The folder that `labels` stands in for, such as `velodyne`, can be at any depth.
            keys = [key, *(key[:n] + key[n + 1 :] for n in reversed(range(len(key) - 1)))]
            found = next((files[key] for key in keys if key in files), [])
            if len(found) > 1:
                raise InputError(
                    f'Both {found[0]} and {found[1]} could be the labels of {scan}. Remove one, '
                    'or set `label_dir`.'
                )
            if found and owners.setdefault(found[0], scan) != scan:
                raise InputError(
                    f'{found[0]} could be the labels of {owners[found[0]]} or of {scan}. Keep one '
                    "of the scans with a `pattern` such as 'velodyne/*', or mirror their folders."
                )
        return {str(scan): str(label) for label, scan in owners.items()}
