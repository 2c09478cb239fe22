"""The folder that ``mmuda pseudo-label`` writes, and folders of depth maps from other tools.

::

    manifest.json           format_version, classes, checkpoint, complete
    labels/NAME.png         uint8 class numbers
    confidence/NAME.png     uint8, with 255 for 1.0
    depth/NAME.png          uint16 centimetres, with 0 for none
"""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import cv2
import numpy as np

from ...errors import InputError
from ...files import write_atomically
from . import files
from .classes import IGNORE

FORMAT_VERSION = 1
MANIFEST = 'manifest.json'

Parts = tuple[str, ...]


def _write_png(path: str | Path, array: np.ndarray) -> None:
    if array.ndim != 2:
        raise ValueError(f'{path} takes a map of shape (H, W), not {array.shape}.')
    write_atomically(Path(path), cv2.imencode('.png', array)[1].tobytes())


def write_labels(path: str | Path, array: np.ndarray) -> None:
    """Store (H, W) class numbers."""
    _write_png(path, np.asarray(array).astype(np.uint8))


def write_confidence(path: str | Path, array: np.ndarray) -> None:
    """Store (H, W) probabilities, from 0 to 1."""
    _write_png(path, np.rint(255 * np.nan_to_num(array).clip(0, 1)).astype(np.uint8))


def write_depth(path: str | Path, array: np.ndarray) -> None:
    """Store (H, W) metres. What is not from 1 cm to 655.34 m is stored as no depth."""
    steps = np.rint(np.asarray(array, np.float64) / files.CENTIMETRE)
    _write_png(path, np.where((steps > 0) & (steps < files.FAR), steps, 0).astype(np.uint16))


def read_labels(path: Path, classes: int) -> np.ndarray:
    """(H, W) uint8 class numbers."""
    labels = files.read_ids(path)
    if ((labels >= classes) & (labels != IGNORE)).any():
        raise InputError(
            f'{path} has class numbers beyond the {classes} classes of its manifest. '
            f'{_remedy("DIR")} to make new ones.'
        )
    return labels.astype(np.uint8, copy=False)


def read_confidence(path: Path) -> np.ndarray:
    """(H, W) float32, from 0 to 1."""
    return files.read_ids(path).astype(np.float32) / np.float32(255)


def _remedy(folder: Path | str) -> str:
    return f'Run `mmuda pseudo-label CONFIG CHECKPOINT --out {folder}`'


def read_manifest(folder: Path) -> dict:
    """The manifest of a finished folder that this release can read."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f'{folder} has no {MANIFEST}, so no pseudo labels. {_remedy(folder)}.')
    try:
        manifest = files.read_json(path)
    except InputError:
        manifest = None
    if not isinstance(manifest, dict) or not isinstance(manifest.get('format_version'), int):
        raise InputError(f'{path} is damaged. {_remedy(folder)} after emptying the folder.')
    if manifest['format_version'] > FORMAT_VERSION:
        raise InputError(
            f'{path} has format {manifest["format_version"]}, and this release reads up to '
            f'{FORMAT_VERSION}. {_remedy(folder)} after emptying the folder, or upgrade.'
        )
    if not manifest.get('complete'):
        raise InputError(f'{folder} is unfinished. {_remedy(folder)} again to continue.')
    return manifest


def find_pseudo_labels(folder: Path, images: Sequence[dict], classes: Sequence[str]) -> None:
    """Add ``pseudo_label_path`` and ``confidence_path`` to each of ``images``."""
    if (found := read_manifest(folder).get('classes')) != list(classes):
        raise InputError(
            f'{folder} has the classes {found}, but the data set has {list(classes)}. '
            f'{_remedy("DIR")} with a model of those classes, or change `classes`.'
        )
    remedy = f'{_remedy(folder)} on these images.'
    for key, part in ('pseudo_label_path', 'labels'), ('confidence_path', 'confidence'):
        _match(key, images, folder / part, ['.png'], remedy)


def find_depth(folder: Path, images: Sequence[dict]) -> None:
    """Add ``depth_path`` to each of ``images``. A folder with no manifest is a plain one."""
    remedy = f'{_remedy(folder)} on these images with a depth head, or add one map for each image.'
    if (folder / MANIFEST).is_file():
        read_manifest(folder)
        folder = folder / 'depth'
    _match('depth_path', images, folder, files.DEPTH_SUFFIXES, remedy)


def _match(
    key: str, images: Sequence[dict], folder: Path, suffixes: Collection[str], remedy: str
) -> None:
    """Give each image the map whose path in ``folder`` is the longest ending of its own."""
    maps: dict[Parts, list[Path]] = defaultdict(list)
    for path in files.list_files(folder, suffixes):
        maps[(*path.parts[len(folder.parts) : -1], path.stem)].append(path)
    found = []
    for image in images:
        parts = Path(os.path.abspath(image['img_path'])).with_suffix('').parts
        endings = (parts[start:] for start in range(len(parts)))
        found.append(next((maps[ending] for ending in endings if ending in maps), []))
    if not any(found):
        # The maps' paths start above the data set's folder, which may have been renamed since.
        by_ending: dict[Parts, list[Path]] = defaultdict(list)
        for parts, paths in maps.items():
            for start in range(len(parts)):
                by_ending[parts[start:]] += paths
        found = [by_ending[Path(image['name']).parts] for image in images]

    if lacking := [image for image, paths in zip(images, found, strict=True) if not paths]:
        raise InputError(
            f'{folder} has no map for {len(lacking)} of the {len(images)} images, such as '
            f'{lacking[0]["img_path"]}. {remedy}'
        )
    owners: dict[Path, str] = {}
    for image, (path, *others) in zip(images, found, strict=True):
        if others:
            raise InputError(
                f'Both {path} and {others[0]} could be the map of {image["img_path"]}. {remedy}'
            )
        if owners.setdefault(path, image['img_path']) != image['img_path']:
            raise InputError(
                f'{path} could be the map of both {owners[path]} and {image["img_path"]}. {remedy}'
            )
        image[key] = str(path)
