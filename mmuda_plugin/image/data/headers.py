"""What the first and last bytes of an image file tell, without decoding it."""

import os
import struct
from pathlib import Path

_ENDINGS = {'PNG': b'IEND\xaeB`\x82', 'JPEG': b'\xff\xd9'}
_SIZE_FIELDS = {'BMP': (2, 0), 'WEBP': (4, 8)}
"""Where the header gives the file's size, and how many bytes that leaves out."""
_EXR_WINDOW = b'dataWindow\0box2i\0\x10\0\0\0'


def _head(path: Path, count: int) -> bytes:
    with open(path, 'rb') as file:
        return file.read(count)


def ends_properly(path: Path, kind: str | None) -> bool:
    """Whether a file of Pillow's format ``kind`` is surely not cut short.

    False is no verdict: cameras append data to sound files, and TIFF has no mark at its end.
    """
    if kind in _SIZE_FIELDS:
        start, extra = _SIZE_FIELDS[kind]
        size = int.from_bytes(_head(path, start + 4)[start:], 'little')
        return size + extra == os.path.getsize(path)
    if kind not in _ENDINGS:
        return False
    with open(path, 'rb') as file:
        file.seek(-len(_ENDINGS[kind]), os.SEEK_END)
        return file.read() == _ENDINGS[kind]


def png_bits(path: Path) -> int:
    """The bits per channel of a PNG file. Pillow's mode hides them for a colour file."""
    return _head(path, 25)[-1]


def exr_pixels(path: Path) -> int:
    """The pixels of an EXR file, which Pillow cannot open."""
    window = _head(path, 2**16).partition(_EXR_WINDOW)[2][:16]
    if len(window) < 16:
        raise ValueError('it has no EXR header')
    left, top, right, bottom = struct.unpack('<4i', window)
    return (right - left + 1) * (bottom - top + 1)
