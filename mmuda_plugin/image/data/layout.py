"""Tell a folder's images from its masks, depth maps and camera files, and pair them by name."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ...files import holds_predictions
from . import files

SUFFIXES = {
    'image': files.IMAGE_SUFFIXES,
    'mask': (*files.IMAGE_SUFFIXES, '.gif', '.npy'),
    'depth': files.DEPTH_SUFFIXES,
    'camera': ('.json', '.yaml', '.yml', '.txt', '.csv'),
}
UNREAD = ('.heic', '.heif', '.avif', '.jp2', '.ppm', '.pgm', '.dng')
"""Pictures in formats that are not read."""

# What the words of a name say about a file. Of several in one name, the first here decides.
_ROLES = {
    'other': 'instances?|panoptic|segmentationobject|overlays?|disparity|disparities|normals|'
    'invs?|viz|visuali[sz]ations?',
    'depth': 'depths?',
    'mask': 'masks?|labels?|annotations?|annots?|anns?|segmentations?|segs?|semantics?|semseg|'
    'groundtruths?|truths?|gts?',
    'image': 'images?|imgs?|leftimg8bit|rgb|photos?|pictures?',
    'camera': 'cameras?|calibrations?|calibs?|intrinsics?',
}
_PLAIN = 'colou?rs?|maps?|ids?|class|ground|sem|fine|coarse|dir|jpeg|png|npy|anon'
_SPLITS = 'training|train|validation|valid|val|testing|test'
_WORD = '|'.join([*_ROLES.values(), _PLAIN, _SPLITS])
_COMPOUND = re.compile(rf'({_WORD}|\d+)({_WORD})?({_WORD})?({_WORD})?(\d*)')
_MAX_NAMESAKES = 64

Words = tuple[str, ...]


class Contents(NamedTuple):
    """A folder's files.

    Attributes:
        partners: For ``'mask'``, ``'depth'`` and ``'camera'``, each image's possible files, and
            how many words of each one's name are not in the image's.
        chosen: The files that an argument names, for each role that has one.
        left_out: Pictures that are neither images nor any image's mask or depth.
    """

    images: list[Path]
    partners: dict[str, dict[Path, list[tuple[int, Path]]]]
    chosen: dict[str, list[Path]]
    left_out: list[Path]


class _File(NamedTuple):
    """A file, its role, the name that gave it the role, and the other words of its path."""

    path: Path
    role: str
    group: str | None
    folders: Words
    stem: Words


@lru_cache(4096)
def _read_name(name: str) -> tuple[str | None, Words]:
    """The role that a name tells, and its other words: ``trainannot`` is a mask of ``train``."""
    words: list[str] = []
    # A Mac saves an accent apart from its letter.
    for token in re.split(r'[-_.\s]+', unicodedata.normalize('NFC', name).lower()):
        compound = _COMPOUND.fullmatch(token)
        words += filter(None, compound.groups() if compound else [token])
    roles = [next((r for r in _ROLES if re.fullmatch(_ROLES[r], word)), None) for word in words]
    rest = [word for word, role in zip(words, roles, strict=True) if role is None]
    role = next((role for role in _ROLES if role in roles), None)
    return role, tuple(word for word in rest if not re.fullmatch(_PLAIN, word))


def _describe(path: Path, folders: Iterable[str], role: str | None = None) -> _File:
    """Without ``role``, the innermost name that tells one decides. A mask may be called rgb_1."""
    names = [(name, *_read_name(name)) for name in folders]
    own, stem = _read_name(path.stem)
    group = None
    if role is None and path.suffix.lower() in SUFFIXES['camera']:
        role = 'camera'
    elif role is None:
        told = [(name, role) for name, role, _ in names if role and role != 'camera']
        if own and own not in ('camera', 'image'):
            told.append((f'*{own}', own))
        group, role = told[-1] if told else (None, None)
    return _File(path, role or 'image', group, tuple(w for *_, ws in names for w in ws), stem)


def _chosen(root: Path, role: str, pattern: str) -> list[_File]:
    """The files that an argument names: a folder, or a pattern such as ``*/truth/*_a.png``."""
    pattern = os.path.expanduser(pattern).replace('\\', '/')
    if (root / pattern).is_dir():
        paths = files.list_files(root / pattern, SUFFIXES[role])
    else:
        paths = files.list_files(root, SUFFIXES[role], pattern)
    if not paths:
        raise InputError(
            f'{root / pattern} has no {role} files. Give a folder or a pattern, starting from '
            '`data_root`.'
        )
    # Folders that all the files share tell none from another, unless they name a split.
    shared = {name for name in Path(pattern).parts if not re.search(_SPLITS, name.lower())}
    start = 0 if os.path.isabs(pattern) else len(root.parts)
    return [
        _describe(path, [name for name in path.parts[start:-1] if name not in shared], role)
        for path in paths
    ]


def says_colour(path: Path, image: Path) -> bool:
    """Whether the names that a file does not share with its image call it coloured."""
    own = ' '.join(set(path.parts) - set(image.parts)).replace(image.stem, '')
    return bool(re.search('colou?r|rgb', own.lower()))


def _within(short: Words, long: Words) -> bool:
    rest = iter(long)
    return all(word in rest for word in short)


def _named_in(file: Path, images: list[Path]) -> list[Path]:
    """Of images whose words are alike, as img_1's and photo_1's, those that a file names best."""
    named = [image for image in images if image.stem.lower() in file.stem.lower()]
    longest = max((len(image.stem) for image in named), default=0)
    return [image for image in named if len(image.stem) == longest] or images


class _Images:
    """Finds the images that a file belongs to, in a time that does not grow with their number."""

    def __init__(self, images: Iterable[_File]) -> None:
        self.index: dict[Words, dict[Words, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for image in images:
            self.index[image.stem][image.folders].append(image.path)

    def of(self, file: _File) -> tuple[int, list[Path]]:
        """How many words of the file's name were dropped, as the L of a_1_L, and its images."""
        for dropped in range(3):
            stem = file.stem[: len(file.stem) - dropped]
            if dropped and (not stem or file.stem[-dropped].isdigit()):
                break
            namesakes = self.index.get(stem, {})
            if file.folders in namesakes:
                return dropped, _named_in(file.path, namesakes[file.folders])
            if len(namesakes) <= _MAX_NAMESAKES:
                near = [
                    paths
                    for folders, paths in namesakes.items()
                    if _within(folders, file.folders) or _within(file.folders, folders)
                ]
                if len(near) == 1:
                    return dropped, _named_in(file.path, near[0])
        return 0, []


def survey(root: Path, patterns: Mapping[str, str | None]) -> Contents:
    """Sort the files below ``root``. ``patterns`` names a role's files, in place of a guess."""
    chosen = {role: _chosen(root, role, text) for role, text in patterns.items() if text}
    taken = {os.path.abspath(f.path) for role in chosen if role != 'image' for f in chosen[role]}
    suffixes = {suffix for group in SUFFIXES.values() for suffix in group} | set(UNREAD)
    paths = _without_predictions(root, files.list_files(root, suffixes))
    found = [_describe(path, path.parts[len(root.parts) : -1]) for path in paths]
    if 'image' in chosen:
        # Masks beside the images are in the images' folder too.
        beside = {file.path for file in found if file.group in ('*mask', '*depth', '*other')}
        beside = set() if beside >= {file.path for file in chosen['image']} else beside
        own = [file for file in chosen['image'] if file.path not in beside]
        named = {file.path for file in own}
        found = own + [file for file in found if file.role != 'image' and file.path not in named]
    found = [file for file in found if os.path.abspath(file.path) not in taken]
    left_out = [file.path for file in found if file.path.suffix.lower() in UNREAD]
    found = _with_twins([file for file in found if _is_readable(file)])
    found = _with_misnamed_images(found) if 'image' not in chosen else found

    images = [file.path for file in found if file.role == 'image']
    lookup = _Images(file for file in found if file.role == 'image')
    partners: dict = {role: defaultdict(list) for role in ('mask', 'depth', 'camera')}
    others = [file for file in found if file.role != 'image']
    for file in others + [file for role in chosen if role != 'image' for file in chosen[role]]:
        replaced = file.role in chosen and os.path.abspath(file.path) not in taken
        dropped, owners = (0, []) if replaced or file.role == 'other' else lookup.of(file)
        for image in owners:
            partners[file.role][image].append((dropped, file.path))
        if not owners and not replaced and file.role != 'camera':
            left_out.append(file.path)
    listed = {role: [file.path for file in group] for role, group in chosen.items()}
    return Contents(sorted(images, key=str), partners, listed, left_out)


def _without_predictions(root: Path, paths: list[Path]) -> list[Path]:
    def is_inside(folder: Path) -> bool:
        inner = (folder, *folder.parents)[: len(folder.parts) - len(root.parts)]
        return any(map(holds_predictions, inner))

    taken = set(filter(is_inside, {path.parent for path in paths}))
    return [path for path in paths if path.parent not in taken]


def _is_readable(file: _File) -> bool:
    # Depth in another format, such as a picture of it, must still not be taken for an image.
    return file.path.suffix.lower() in SUFFIXES.get(file.role, files.IMAGE_SUFFIXES)


def _with_twins(found: list[_File]) -> list[_File]:
    """Take a.png for the mask of a.jpg, if that is how the first such pair looks."""
    images = [file.path for file in found if file.role == 'image']
    stems = {path.with_suffix('') for path in images if path.suffix.lower() != '.png'}
    twins = {p for p in images if p.suffix.lower() == '.png' and p.with_suffix('') in stems}
    if not twins or files.looks_like_photo(min(twins)):
        return found
    return [file._replace(role='mask') if file.path in twins else file for file in found]


def _with_misnamed_images(found: list[_File]) -> list[_File]:
    """A folder such as seg_01 holds images after all, if its files are no image's and look so."""
    lookup = _Images(file for file in found if file.role == 'image')
    groups: dict[str | None, list[_File]] = defaultdict(list)
    for file in found:
        if file.role in ('mask', 'depth', 'other') and file.group is not None:
            groups[file.group].append(file)
    misnamed = {
        file.path
        for group in groups.values()
        if not any(lookup.of(file)[1] for file in group) and files.looks_like_photo(group[0].path)
        for file in group
        if file.path.suffix.lower() in files.IMAGE_SUFFIXES
    }
    return [file._replace(role='image') if file.path in misnamed else file for file in found]
