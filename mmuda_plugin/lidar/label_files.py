"""The raw ids of a scan's points, from a file of their own or from a field of the scan."""

import os

import numpy as np

from ..errors import InputError
from .scan_files import reading
from .scan_format import Fields, suffix_of

LABEL_FIELDS = (
    *('label', 'labels', 'class', 'semantic', 'semantics', 'semantic_label', 'sem_class', 'objtag'),
    *('scalar_label', 'scalar_class', 'scalar_classification'),
)
_MAX_BYTES_PER_POINT = 64


def label_field(fields: Fields, scan: str, wanted: str | None) -> str | None:
    """The name of the field that holds the labels, if one does."""
    if wanted is not None:
        return wanted.lower() if wanted.lower() in fields else None
    if len(found := [name for name in LABEL_FIELDS if name in fields]) > 1:
        raise InputError(f'{scan} could have its labels in any of {found}. Set `label_field`.')
    # Every LAS file has this one, so it comes last.
    return next((name for name in (*found, 'classification') if name in fields), None)


def whole_numbers(values: np.ndarray, path: str) -> np.ndarray:
    """Ids as int64. Some tools store them as floats."""
    if values.dtype.kind == 'f':
        if not ((np.abs(values) < 2**53) & (values == np.round(values))).all():
            raise InputError(f'{path} has labels that are not whole numbers. Save one id a point.')
    elif values.dtype.kind not in 'iub':
        raise InputError(f'{path} holds {values.dtype}, not ids. Save one whole number a point.')
    return values.astype(np.int64)


def _four_byte_ids(raw: np.ndarray) -> np.ndarray:
    """The low 16 bits, as the high ones are instance ids. Those of a float32 id would all be 0."""
    floats = raw.view('<f4')
    with np.errstate(invalid='ignore'):
        # Read as a float32, an integer id is a tiny fraction.
        are_floats = (floats >= 1).any() and not (floats % 1 > 0).any()
    return floats if are_floats else raw & 0xFFFF


def read_label_file(path: str, scan: str, points: int) -> np.ndarray:
    """The ids in the label file of a scan that has ``points`` points."""
    suffix = suffix_of(path)
    with reading(path):
        size = os.path.getsize(path)
        try:
            if size > _MAX_BYTES_PER_POINT * points + 4096:
                raise ValueError(f'it is far too large for the {points:,} points of {scan}')
            if suffix == '.npy':
                raw = np.array(np.lib.format.open_memmap(path, 'r')).ravel()
            elif suffix == '.label' or (suffix == '.bin' and size != points):
                if size % 4:
                    raise ValueError(f'it is not a uint32 for each of {points:,} points')
                raw = _four_byte_ids(np.fromfile(path, '<u4'))
            elif suffix == '.bin' or not size:
                raw = np.fromfile(path, np.uint8)
            else:
                raw = np.loadtxt(path, ndmin=1, encoding='utf-8-sig').ravel()
        except (ValueError, EOFError) as error:
            raise InputError(
                f'{path} cannot be read as labels: {str(error)[:200].rstrip(".")}. Save one id a '
                'point, with no heading.'
            ) from error
    if len(raw) != points:
        kind = 'or the labels are not uint32, ' if suffix in ('.label', '.bin') else ''
        raise InputError(
            f'{scan} has {points:,} points, but {path} has {len(raw):,} labels. One is cut short, '
            f'{kind}or `columns` is wrong, or they are not a pair: copy or save both again.'
        )
    return raw
