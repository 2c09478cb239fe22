"""Geometric transforms that keep an image, its maps and its camera in step. Sizes are (w, h)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from mmengine.dataset import Compose
from mmengine.registry import TRANSFORMS

from ...errors import InputError, as_list, check_choice, check_number
from . import views
from .classes import IGNORE
from .files import MAX_PIXELS

_CROP_REDRAWS = 10


class ViewTransform:
    """The base of transforms that may move pixels, because they do so through ``views``."""

    augments = True
    """False if the result is the whole image, the right way round, and the same every time."""

    def _size(self, size: Sequence[int]) -> tuple[int, int]:
        name = f'{type(self).__name__}: size'
        if len(sides := as_list(size)) != 2:
            raise InputError(f'{name} must be (width, height), not {size!r}.')
        for side in sides:
            check_number(name, side, 1, whole=True)
        if sides[0] * sides[1] > MAX_PIXELS:
            raise InputError(f'{name} {size} is over the limit of {MAX_PIXELS:,} pixels.')
        return sides[0], sides[1]


@TRANSFORMS.register_module()
class ResizeView(ViewTransform):
    """Resize to ``size`` or, with ``keep_ratio``, to the largest size that fits into it.

    ``ratio_range=(low, high)`` multiplies ``size`` by a uniform random factor.
    """

    def __init__(
        self,
        size: Sequence[int],
        *,
        keep_ratio: bool = True,
        ratio_range: Sequence[float] | None = None,
    ) -> None:
        check_choice('ResizeView: keep_ratio', keep_ratio, (True, False))
        if ratio_range is not None:
            if len(as_list(ratio_range)) != 2:
                raise InputError(f'ResizeView: ratio_range must be (low, high), not {ratio_range}.')
            check_number('ResizeView: the low end of ratio_range', ratio_range[0], 0.01)
            check_number('ResizeView: the high end of ratio_range', ratio_range[1], ratio_range[0])
        self.size, self.keep_ratio, self.ratio_range = self._size(size), keep_ratio, ratio_range
        self.augments = ratio_range is not None

    def __call__(self, view: dict) -> dict:
        old = np.array(view['img'].shape[1::-1])
        scale = self.size / old
        if self.ratio_range is not None:
            scale *= np.random.uniform(self.ratio_range[0], self.ratio_range[1])
        new = (old * (scale.min() if self.keep_ratio else scale) + 0.5).astype(int).clip(min=1)
        return view if (new == old).all() else views.resize(view, *new.tolist())


@TRANSFORMS.register_module()
class RandomCropView(ViewTransform):
    """Cut out a random window of ``size``, and pad it if the image is smaller.

    The window is drawn again, up to 10 times, while one class has ``max_class_share`` or more of
    its labelled pixels. At 1, or with no labels, the first is kept.
    """

    def __init__(self, size: Sequence[int], *, max_class_share: float = 1.0) -> None:
        check_number('RandomCropView: max_class_share', max_class_share, 0, 1)
        self.size, self.max_class_share = self._size(size), max_class_share

    def __call__(self, view: dict) -> dict:
        height, width = view['img'].shape[:2]
        for _ in range(1 + _CROP_REDRAWS):
            left = int(np.random.randint(max(width - self.size[0], 0) + 1))
            top = int(np.random.randint(max(height - self.size[1], 0) + 1))
            window = views.crop(view, left, top, *self.size)
            if self._is_varied(window.get('gt_seg_map')):
                break
        return views.pad(window, *self.size)

    def _is_varied(self, labels: np.ndarray | None) -> bool:
        if labels is None or self.max_class_share == 1:
            return True
        counts = np.bincount(labels.ravel())[:IGNORE]
        return bool(counts.max() < self.max_class_share * counts.sum())


@TRANSFORMS.register_module()
class RandomFlipView(ViewTransform):
    """With chance ``prob``, mirror left and right."""

    def __init__(self, prob: float = 0.5) -> None:
        check_number('RandomFlipView: prob', prob, 0, 1)
        self.prob = prob

    def __call__(self, view: dict) -> dict:
        return views.flip(view) if np.random.rand() < self.prob else view


@TRANSFORMS.register_module()
class PadView(ViewTransform):
    """Pad on the right and at the bottom, up to at least ``size``."""

    augments = False

    def __init__(self, size: Sequence[int]) -> None:
        self.size = self._size(size)

    def __call__(self, view: dict) -> dict:
        return views.pad(view, *self.size)


# A flip or a rotation keeps the shape, so it can only be told by its class.
_STOCK_GEOMETRY = {
    *('Resize', 'RandomResize', 'RandomChoiceResize', 'ResizeToMultiple', 'ResizeShortestEdge'),
    *('RandomCrop', 'CenterCrop', 'Pad', 'RandomFlip', 'RandomRotate', 'RandomRotFlip'),
    *('RandomMosaic', 'RandomDepthMix', 'SegRescale', 'MultiScaleFlipAug', 'TestTimeAug', 'Albu'),
    *('GeomTransform', 'RandomAffine', 'RandomShift'),
}
_STOCK_FILES = {'LoadImageFromFile', 'LoadAnnotations', 'LoadDepthAnnotation', 'PackSegInputs'}
_USE_VIEWS = 'Use ResizeView, RandomCropView, RandomFlipView or PadView in the `pipeline`.'


def _nested(transform: Any) -> Iterator[Any]:
    """A transform, and all that it wraps, as mmcv's ``RandomApply`` and ``RandomChoice`` do."""
    yield transform
    for inner in transform if isinstance(transform, Iterable) else ():
        yield from _nested(inner)


class ViewPipeline(Compose):
    """Transforms in sequence, of which only a :class:`ViewTransform` may move pixels."""

    def __init__(self, transforms: Sequence[Any]) -> None:
        super().__init__(transforms)
        for transform in (inner for outer in self.transforms for inner in _nested(outer)):
            name, bases = type(transform).__name__, {c.__name__ for c in type(transform).__mro__}
            if bases & _STOCK_FILES:
                raise InputError(
                    f'The data set loads and packs images itself. Take {name} out of `pipeline`.'
                )
            if bases & _STOCK_GEOMETRY:
                raise InputError(
                    f'{name} would move the image without its depth and intrinsics. {_USE_VIEWS}'
                )
        ours = [
            [t for t in _nested(step) if isinstance(t, ViewTransform)] for step in self.transforms
        ]
        self._may_resize = [bool(found) for found in ours]
        self.augments = any(transform.augments for found in ours for transform in found)

    def __call__(self, view: dict) -> dict:
        for transform, may_resize in zip(self.transforms, self._may_resize, strict=True):
            shape = view['img'].shape[:2]
            view = transform(view)
            if not may_resize and view['img'].shape[:2] != shape:
                raise InputError(
                    f'{type(transform).__name__} changed the size of the image without its depth '
                    f'and intrinsics. {_USE_VIEWS}'
                )
        return view
