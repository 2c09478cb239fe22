"""Read images, label maps and depth maps, and say what is wrong with a file."""

import glob
import json
import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ...errors import InputError, check_number
from . import headers
from .classes import UNKNOWN

# OpenCV reads this once, when it first meets an EXR file.
os.environ.setdefault('OPENCV_IO_ENABLE_OPENEXR', '1')

IMAGE_SUFFIXES = ('.png', '.jpg', '.jpeg', '.bmp', '.webp', '.tif', '.tiff')
DEPTH_SUFFIXES = ('.png', '.npy', '.exr')
MAX_PIXELS = 64_000_000
"""The largest image or map that is read."""
MAX_FILES = 2_000_000

CENTIMETRE = 0.01
_UNITS = {'m': 1.0, 'cm': CENTIMETRE, 'mm': 0.001}
FAR = 2**16 - 1
"""A 16-bit depth that is out of range, such as SYNTHIA's sky."""
MAX_DEPTH = 10_000.0
"""Metres from which a depth is taken to mean none, as renderers write a huge one for the sky."""

_EXIF_ORIENTATION = 0x0112
_SWAPPING_TURNS: dict[int, Any] = {
    5: np.transpose,
    6: lambda array: np.rot90(array, -1),
    7: lambda array: np.rot90(array, 2).T,
    8: np.rot90,
}
_WIDE_SPAN = 2**14
_FLAT = 0.85


def list_files(folder: Path, suffixes: Collection[str], pattern: str = '**/*') -> list[Path]:
    """Matching files in name order. Links to folders are followed, and hidden files skipped."""
    names = sorted(islice(glob.iglob(pattern, root_dir=folder, recursive=True), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise InputError(f'{folder} has over {MAX_FILES:,} files. Give a folder further down.')
    return [folder / name for name in names if os.path.splitext(name)[1].lower() in suffixes]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(path) from error
    # Pillow raises SyntaxError for a broken PNG chunk, and NumPy TokenError for a broken header.
    except (OSError, ValueError, EOFError, SyntaxError, TokenError, cv2.error) as error:
        cause = getattr(error, 'strerror', None) or str(error).strip().rstrip('.')
        if isinstance(error, Image.UnidentifiedImageError):
            cause = 'it is empty, damaged or not an image'
        raise InputError(
            f'Cannot read {path}: {cause}. Replace the file with a sound copy.'
        ) from error


def _too_large(path: Path) -> InputError:
    return InputError(f'{path} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.')


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The file with only its header read, so that the limit holds before memory is taken."""
    with reading(path), Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise _too_large(path)
        if image.format in ('PNG', 'JPEG') and not headers.ends_properly(path, image.format):
            # Pillow says that a file is cut short, where OpenCV's decoders print or fill it in.
            with Image.open(path) as whole:
                whole.load()
        yield image


def decode(path: Path, flags: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    array = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if array is None:
        codec = ', or this build of OpenCV reads no EXR' if path.suffix.lower() == '.exr' else ''
        raise ValueError(f'it is damaged or cut short{codec}')
    return array


def one_channel(array: np.ndarray) -> np.ndarray | None:
    """The (H, W) map of an array that has one channel or repeats it. ``None`` for colours."""
    if array.ndim == 3 and array.shape[2] <= 4:
        first, *others = np.moveaxis(array[..., :3], 2, 0)
        same = all(np.array_equal(first, other, equal_nan=True) for other in others)
        return first if same else None
    return array if array.ndim == 2 else None


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_image(path: Path) -> np.ndarray:
    """(H, W, 3) uint8 BGR, turned as its EXIF data says."""
    with opened(path) as file:
        if file.format == 'TIFF' and file.mode in ('F', 'I'):
            image = np.dstack([np.asarray(file)] * 3)
        else:
            image = decode(path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if image.dtype == np.uint8:
        return image
    if image.dtype == np.uint16 and np.ptp(image) >= _WIDE_SPAN:
        return (image >> 8).astype(np.uint8)
    # The high byte of a 12-bit sensor's image, or of a thermal one, is nearly uniform.
    finite = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    return cv2.normalize(finite, finite, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)


def turned_like(path: Path, array: np.ndarray) -> np.ndarray:
    """A map of an image's stored pixels, turned as the image is if that swaps its sides."""
    with opened(path) as image:
        turn = _SWAPPING_TURNS.get(image.getexif().get(_EXIF_ORIENTATION, 1))
    return array if turn is None else np.ascontiguousarray(turn(array))


def looks_like_photo(path: Path) -> bool:
    """Whether a file is an 8-bit picture that is not made of flat patches, as a mask is."""
    with suppress(InputError), opened(path) as image:
        if image.mode not in ('I', 'I;16', 'F'):
            pixels = np.asarray(image.convert('RGBA'))
            return bool((pixels == np.roll(pixels, 1, 1)).all(2).mean() < _FLAT)
    return False


def check_image(path: Path) -> tuple[int, ...]:
    """The (H, W) that ``read_image`` gives. It decodes only if the file's ends leave a doubt."""
    with opened(path) as image:
        turned = 'exif' in image.info and image.getexif().get(_EXIF_ORIENTATION) in _SWAPPING_TURNS
        if headers.ends_properly(path, image.format) and not turned:
            return image.height, image.width
    return read_image(path).shape[:2]


def read_ids(path: Path) -> np.ndarray:
    """(H, W) integers: grey values, palette indices, or the red of a 16-bit colour file."""
    with opened(path) as image:
        # OpenCV would turn palette indices into colours, and Pillow 16-bit colour into 8-bit.
        if image.mode in ('P', 'L', 'I', 'I;16'):
            return np.array(image)
        array = decode(path)
    ids = array[..., 2] if array.ndim == 3 and array.dtype == np.uint16 else one_channel(array)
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


def metres_per_unit(unit: Any) -> float:
    """The ``depth_unit`` argument as a number."""
    if isinstance(unit, str | None):
        if unit not in _UNITS:
            raise InputError(
                f"depth_unit must be 'm', 'cm', 'mm' or the metres per stored unit, not {unit!r}. "
                'Depth files do not say which they hold.'
            )
        return _UNITS[unit]
    check_number('depth_unit', unit, 1e-9)
    return float(unit)


def _stored_depth(path: Path) -> np.ndarray:
    """A depth file's array. That of a ``.npy`` file is only mapped."""
    if path.suffix.lower() == '.png':
        with opened(path):
            return decode(path)
    with reading(path):
        if path.suffix.lower() == '.exr':
            if headers.exr_pixels(path) > MAX_PIXELS:
                raise _too_large(path)
            return decode(path)
    return read_array(path)


def read_array(path: Path) -> np.ndarray:
    """A ``.npy`` map, which is only mapped into memory."""
    with reading(path):
        array = np.lib.format.open_memmap(path, 'r')
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if math.prod(array.shape[:2]) > MAX_PIXELS:
        raise _too_large(path)
    return array


def check_depth(path: Path, unit: float | None = None) -> None:
    """Refuse what ``read_depth`` would, without decoding a whole 16-bit PNG or a float array."""
    if path.suffix.lower() == '.png':
        with opened(path) as image:
            if headers.ends_properly(path, image.format) and headers.png_bits(path) == 16:
                return
    elif path.suffix.lower() == '.npy':
        array = _stored_depth(path)
        if array.ndim == 2 and array.dtype.kind == 'f' and array.size:
            return
    read_depth(path, unit)


def read_depth(path: Path, unit: float | None = None) -> np.ndarray:
    """(H, W) float32 metres, with 0 wherever there is no depth between 0 and ``MAX_DEPTH``.

    ``unit`` is metres per stored unit. By default 16-bit files hold centimetres, and floats metres.
    """
    array = _stored_depth(path)
    raw = one_channel(array) if array.dtype.kind in 'fiu' and array.size else None
    if raw is None:
        raise InputError(
            f'{path} is not a depth map: it holds {array.dtype} of shape {array.shape}. '
            'Store one number per pixel, not a colour picture.'
        )
    if unit is None:
        if raw.dtype.kind != 'f' and raw.dtype != np.uint16:
            raise InputError(
                f"{path} holds {raw.dtype}, whose unit is unknown. Set the data set's "
                '`depth_unit` to the metres per stored unit.'
            )
        unit = 1.0 if raw.dtype.kind == 'f' else CENTIMETRE
    with np.errstate(over='ignore', invalid='ignore'):
        depth = np.asarray(raw, np.float32) * np.float32(unit)
    known = (depth > 0) & (depth < MAX_DEPTH)
    if raw.dtype == np.uint16:
        known &= raw != FAR
    return np.where(known, depth, np.float32(0))
