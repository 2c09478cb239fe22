"""Read images, label maps and depth maps, and say what is wrong with a file."""

import glob
import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ...errors import InputError
from .classes import UNKNOWN

# OpenCV reads this once, when it first meets an EXR file.
os.environ.setdefault('OPENCV_IO_ENABLE_OPENEXR', '1')

IMAGE_SUFFIXES = ('.png', '.jpg', '.jpeg', '.bmp', '.webp', '.tif', '.tiff')
DEPTH_SUFFIXES = ('.png', '.npy', '.exr')
MAX_PIXELS = 64_000_000
"""The largest image or map that is read."""

CENTIMETRE = 0.01
FAR = 2**16 - 1
"""A 16-bit depth that is out of range, such as SYNTHIA's sky."""


def list_files(folder: Path, suffixes: Collection[str], pattern: str = '**/*') -> list[Path]:
    """Matching files in name order. Links to folders are followed, and hidden files skipped."""
    names = sorted(glob.iglob(pattern, root_dir=folder, recursive=True))
    return [folder / name for name in names if os.path.splitext(name)[1].lower() in suffixes]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    # Pillow raises SyntaxError for a broken PNG chunk.
    except (OSError, ValueError, EOFError, SyntaxError, cv2.error) as error:
        raise InputError(
            f'Cannot read {path}: {str(error).strip()}. Replace the file with a sound copy.'
        ) from error


def _too_large(path: Path) -> InputError:
    return InputError(f'{path} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.')


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """The file with only its header read, so that the limit holds before memory is taken."""
    with _reading(path), Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise _too_large(path)
        yield image


def _decode(path: Path, flags: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    array = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if array is None:
        codec = ', or this build of OpenCV reads no EXR' if path.suffix.lower() == '.exr' else ''
        raise ValueError(f'it is damaged or cut short{codec}')
    return array


def _one_channel(array: np.ndarray) -> np.ndarray | None:
    """The (H, W) map of an array that has one channel or repeats it. ``None`` for colours."""
    if array.ndim == 3 and array.shape[0] == 1:
        return array[0]
    if array.ndim == 3 and array.shape[2] <= 4:
        first, *others = np.moveaxis(array[..., :3], 2, 0)
        same = all(np.array_equal(first, other, equal_nan=True) for other in others)
        return first if same else None
    return array if array.ndim == 2 else None


def read_json(path: Path) -> Any:
    with _reading(path):
        return json.loads(path.read_bytes())


def read_image(path: Path) -> np.ndarray:
    """(H, W, 3) uint8 BGR."""
    with _opened(path):
        return _decode(path, cv2.IMREAD_COLOR)


def read_ids(path: Path) -> np.ndarray:
    """(H, W) integers: grey values, palette indices, or the red of a 16-bit colour file."""
    with _opened(path) as image:
        # OpenCV would turn palette indices into colours, and Pillow 16-bit colour into 8-bit.
        if image.mode in ('P', 'L', 'I', 'I;16'):
            return np.array(image)
        array = _decode(path)
    ids = array[..., 2] if array.ndim == 3 and array.dtype == np.uint16 else _one_channel(array)
    if ids is None or ids.dtype.kind != 'u':
        raise InputError(
            f'{path} is a colour picture, not a map of ids. Use the label files as downloaded: '
            'many tools turn palette and 16-bit files into 8-bit colour.'
        )
    return ids


def read_labels(path: Path, table: np.ndarray) -> np.ndarray:
    """(H, W) uint8 class numbers, through a (256,) table whose last entry covers all above."""
    ids = read_ids(path)
    labels = cv2.LUT(ids, table) if ids.dtype == np.uint8 else table.take(ids, mode='clip')
    if (unknown := labels == UNKNOWN).any():
        raise InputError(
            f'{path} has the ids {np.unique(ids[unknown])[:8].tolist()}, which its data set does '
            "not define. Check the data set's `type`, and use label files that were not converted."
        )
    return labels


def read_depth(path: Path, unit: float | None = None) -> np.ndarray:
    """(H, W) float32 metres, with 0 wherever there is no finite, positive depth.

    ``unit`` is metres per stored unit. By default 16-bit files hold centimetres, and floats metres.
    """
    if path.suffix.lower() == '.png':
        with _opened(path):
            array = _decode(path)
    else:
        with _reading(path):
            array = np.load(path, mmap_mode='r') if path.suffix.lower() == '.npy' else _decode(path)
    raw = _one_channel(array) if array.dtype.kind in 'fiu' and array.size else None
    if raw is None:
        raise InputError(
            f'{path} is not a depth map: it holds {array.dtype} of shape {array.shape}. '
            'Store one number per pixel, not a colour picture.'
        )
    if raw.size > MAX_PIXELS:
        raise _too_large(path)
    if unit is None:
        if raw.dtype.kind != 'f' and raw.dtype != np.uint16:
            raise InputError(
                f"{path} holds {raw.dtype}, whose unit is unknown. Set the data set's "
                '`depth_unit` to the metres per stored unit.'
            )
        unit = 1.0 if raw.dtype.kind == 'f' else CENTIMETRE
    with np.errstate(over='ignore'):
        depth = np.asarray(raw, np.float32) * np.float32(unit)
    known = raw != FAR if raw.dtype == np.uint16 else np.isfinite(depth) & (depth > 0)
    return np.where(known, depth, np.float32(0))
