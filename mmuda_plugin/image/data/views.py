"""A view: an image with its maps and its camera, as the dict that transforms pass on.

``img`` is (H, W, 3) uint8 BGR, and each of ``MAPS`` that is present is (H, W). ``intrinsics`` is
(fx, fy, cx, cy) with integer pixel centres, or ``None``. ``to_original`` is (sx, sy, tx, ty):
column u shows column ``sx * u + tx`` of the file. The functions here leave their argument as it is.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from ...errors import InputError
from .classes import IGNORE

Intrinsics = tuple[float, float, float, float]
IDENTITY = (1.0, 1.0, 0.0, 0.0)

# ImageNet's mean, which normalises to the zero that mmseg pads with.
_PAD_COLOUR = (104, 116, 124)


class Map(NamedTuple):
    """A map's field and type in a data sample, and its value on padding."""

    field: str
    dtype: Any
    padding: int


MAPS = {
    'gt_seg_map': Map('gt_sem_seg', np.int64, IGNORE),
    'depth': Map('gt_depth_map', np.float32, 0),
    'pseudo_labels': Map('pseudo_sem_seg', np.int64, IGNORE),
    'confidence': Map('pseudo_confidence', np.float32, 0),
    'valid': Map('valid', np.bool_, False),
}
_METAINFO = (
    *('img_path', 'name', 'ori_shape', 'intrinsics', 'to_original'),
    *('num_classes', 'class_pixels'),
)


def resize_map(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Give each new pixel the value under its centre. OpenCV's nearest is half a pixel off."""
    for axis, (old, new) in enumerate(zip(array.shape, shape, strict=True)):
        if old != new:
            array = array.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return array


def scale_intrinsics(intrinsics: Intrinsics, sx: float, sy: float) -> Intrinsics:
    """The camera of an image that is resized by these factors."""
    fx, fy, cx, cy = intrinsics
    return fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5


def _maps(view: dict) -> dict[str, np.ndarray]:
    maps = {key: view[key] for key in MAPS if view.get(key) is not None}
    for key, array in maps.items():
        if array.shape != view['img'].shape[:2]:
            raise InputError(
                f'{view.get("img_path")}: {key} has the shape {array.shape}, but the image has '
                f'{view["img"].shape[:2]}. A transform must change the image and all its maps.'
            )
    return maps


def _moved(view: dict, img: np.ndarray, maps: dict, to_old: tuple[float, ...]) -> dict:
    """The new view, whose pixel (u, v) was at (ax * u + bx, ay * v + by) in the old one."""
    ax, ay, bx, by = to_old
    sx, sy, tx, ty = view.get('to_original', IDENTITY)
    view = {**view, **maps, 'img': img, 'img_shape': img.shape[:2]}
    view['to_original'] = sx * ax, sy * ay, sx * bx + tx, sy * by + ty
    if view.get('intrinsics') is not None:
        fx, fy, cx, cy = view['intrinsics']
        # A flip keeps fx positive: it shows the mirrored scene through an ordinary camera.
        view['intrinsics'] = fx / abs(ax), fy / ay, (cx - bx) / ax, (cy - by) / ay
    return view


def resize(view: dict, width: int, height: int) -> dict:
    """Resize the image bilinearly, and the maps by nearest neighbour."""
    ay, ax = view['img'].shape[0] / height, view['img'].shape[1] / width
    maps = {key: resize_map(array, (height, width)) for key, array in _maps(view).items()}
    img = cv2.resize(view['img'], (width, height), interpolation=cv2.INTER_LINEAR)
    return _moved(view, img, maps, (ax, ay, (ax - 1) / 2, (ay - 1) / 2))


def crop(view: dict, left: int, top: int, width: int, height: int) -> dict:
    """Cut out a window, or as much of it as the image has."""
    window = np.s_[top : top + height, left : left + width]
    maps = {key: array[window] for key, array in _maps(view).items()}
    return _moved(view, view['img'][window], maps, (1, 1, left, top))


def flip(view: dict) -> dict:
    """Mirror left and right."""
    maps = {key: array[:, ::-1].copy() for key, array in _maps(view).items()}
    return _moved(view, cv2.flip(view['img'], 1), maps, (-1, 1, view['img'].shape[1] - 1, 0))


def with_valid(view: dict) -> dict:
    """The view with a ``valid`` map, which is all true if it had none."""
    if view.get('valid') is not None:
        return view
    return {**view, 'valid': np.ones(view['img'].shape[:2], bool)}


def pad(view: dict, width: int, height: int) -> dict:
    """Add invalid pixels on the right and at the bottom, up to at least this size."""
    bottom, right = max(height - view['img'].shape[0], 0), max(width - view['img'].shape[1], 0)
    if not (bottom or right):
        return view
    maps = {
        key: np.pad(array, ((0, bottom), (0, right)), constant_values=MAPS[key].padding)
        for key, array in _maps(with_valid(view)).items()
    }
    img = cv2.copyMakeBorder(
        view['img'], 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=_PAD_COLOUR
    )
    return _moved(view, img, maps, IDENTITY)


def pixel_data(key: str, array: np.ndarray) -> PixelData:
    """One of ``MAPS`` as a (1, H, W) field of a data sample."""
    return PixelData(data=torch.from_numpy(np.ascontiguousarray(array, MAPS[key].dtype)[None]))


def pack(view: dict) -> dict:
    """What mmseg's data preprocessor takes: a (3, H, W) uint8 BGR tensor, and its data sample."""
    metainfo = {key: view[key] for key in _METAINFO if key in view}
    sample = SegDataSample(metainfo={**metainfo, 'img_shape': view['img'].shape[:2]})
    sample.set_data({MAPS[key].field: pixel_data(key, array) for key, array in _maps(view).items()})
    sample.set_data(view.get('extras', {}))
    inputs = torch.from_numpy(np.ascontiguousarray(view['img'].transpose(2, 0, 1)))
    return {'inputs': inputs, 'data_samples': sample}
