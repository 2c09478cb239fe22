"""The strong view: a flip, RandAugment and a cut-out, on top of the weak view and on its device.

An operation takes a (3, H, W) image from 0 to 1, or its size, and a strength of up to 1.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import check_number
from ..batch import ImageBatch
from ..photometric import adjust_colours
from .warp import scale_and_shift, warp

_GREY = 127 / 255
_LEVELS = 10


def _bytes(image: Tensor) -> Tensor:
    return (255 * image).round().clamp(0, 255)


def _factor(strength: float) -> float:
    """FixMatch's factors are all below 1, which is the image as it is."""
    return 0.05 + 0.9 * strength


def _scaled(which: int) -> Callable[[Tensor, float], Tensor]:
    """The operation that scales the brightness (0), the contrast (1) or the saturation (2)."""

    def operation(image: Tensor, strength: float) -> Tensor:
        amounts = torch.tensor([[1.0], [1.0], [1.0], [0.0]])
        amounts[which] = _factor(strength)
        return adjust_colours(image[None], *amounts)[0]

    return operation


def _autocontrast(image: Tensor, _: float) -> Tensor:
    low, high = image.amin((1, 2), keepdim=True), image.amax((1, 2), keepdim=True)
    return torch.where(high > low, (image - low) / (high - low), image)


def _equalise(image: Tensor, _: float) -> Tensor:
    values = _bytes(image).long().flatten(1)
    counts = values.new_zeros(3, 256).scatter_add_(1, values, torch.ones_like(values))
    darker = (counts.cumsum(1) - counts).gather(1, values).view_as(image)
    most = darker.amax((1, 2), keepdim=True)
    return torch.where(most > 0, darker / most, image)


def _posterise(image: Tensor, strength: float) -> Tensor:
    step = 2 ** (4 - int(4 * strength))
    return (_bytes(image) / step).floor() * step / 255


def _sharpness(image: Tensor, strength: float) -> Tensor:
    # Pillow's smoothing: a 3x3 box, in which the centre counts five times.
    box = F.avg_pool2d(F.pad(image, [1] * 4, mode='replicate'), 3, stride=1)
    return ((9 * box + 4 * image) / 13).lerp(image, _factor(strength))


def _solarise(image: Tensor, strength: float) -> Tensor:
    return torch.where(_bytes(image) >= 256 - int(256 * strength), 1 - image, image)


def _linear(a: float, b: float, c: float, d: float) -> Tensor:
    return torch.tensor([[a, b, 0], [c, d, 0], [0, 0, 1]], dtype=torch.float64)


def _rotate(size: Sequence[int], strength: float) -> Tensor:
    cos, sin = math.cos(math.radians(30 * strength)), math.sin(math.radians(30 * strength))
    centre = scale_and_shift(1, 1, (size[1] - 1) / 2, (size[0] - 1) / 2)
    return centre @ _linear(cos, -sin, sin, cos) @ centre.inverse()


COLOUR: dict[str, Callable[[Tensor, float], Tensor]] = {
    'autocontrast': _autocontrast,
    'brightness': _scaled(0),
    'colour': _scaled(2),
    'contrast': _scaled(1),
    'equalise': _equalise,
    'identity': lambda image, _: image,
    'posterise': _posterise,
    'sharpness': _sharpness,
    'solarise': _solarise,
}
GEOMETRY: dict[str, Callable[[Sequence[int], float], Tensor]] = {
    'rotate': _rotate,
    'shear_x': lambda _, strength: _linear(1, 0.3 * strength, 0, 1),
    'shear_y': lambda _, strength: _linear(1, 0, 0.3 * strength, 1),
    'translate_x': lambda size, strength: scale_and_shift(1, 1, int(0.3 * strength * size[1]), 0),
    'translate_y': lambda size, strength: scale_and_shift(1, 1, 0, int(0.3 * strength * size[0])),
}
"""These give a matrix for ``warp``, and take a strength of either sign."""


@dataclass
class Strong:
    """A strong view of a batch.

    Attributes:
        batch: Its ``valid`` marks the pixels that show a valid pixel of the weak view.
        to_weak: (B, 3, 3) matrices for ``warp``.
    """

    batch: ImageBatch
    to_weak: Tensor

    def follow(self, maps: Tensor, align_corners: bool = False, mode: str = 'bilinear') -> Tensor:
        """Move (B, C, h, w) maps of the weak view to this one, at their own resolution."""
        size, shape = self.batch.images.shape[2:], maps.shape[2:]
        return warp(
            maps, self.to_weak, size, size, shape=shape, align_corners=align_corners, mode=mode
        )

    def labels(self, labels: Tensor, ignore_index: int) -> Tensor:
        """Move (B, H, W) labels of the weak view. Removed pixels are ignored."""
        assert self.batch.valid is not None
        moved = self.follow(labels[:, None], mode='nearest')[:, 0].long()
        return moved.where(self.batch.valid, ignore_index)


def _chance(probability: float) -> bool:
    return bool(torch.rand(()) < probability)


def _below(count: int) -> int:
    return int(torch.randint(count, ()))


@MODELS.register_module()
class StrongView(nn.Module):
    """Makes ProDA's strong view of a batch. Everything is drawn per image.

    Args:
        operations: The number of draws from the 14 operations, with replacement.
        prob: The chance that a drawn operation is applied.
        max_level: Its level is drawn from 1 to this, out of 10.
        cutout: The side of the grey square, as a share of the image's short side.
    """

    def __init__(
        self,
        *,
        flip_prob: float = 0.5,
        operations: int = 2,
        prob: float = 0.5,
        max_level: int = 9,
        cutout: float = 1 / 3,
    ) -> None:
        super().__init__()
        for name, value in dict(flip_prob=flip_prob, prob=prob, cutout=cutout).items():
            check_number(f'StrongView: {name}', value, 0, 1)
        check_number('StrongView: operations', operations, whole=True)
        check_number('StrongView: max_level', max_level, 1, _LEVELS, whole=True)
        self.flip_prob, self.operations, self.prob = flip_prob, operations, prob
        self.max_level, self.cutout = max_level, cutout

    @torch.no_grad()
    def forward(self, weak: ImageBatch) -> Strong:
        images, matrices = zip(*map(self._draw, weak.colours()), strict=True)
        colours, to_weak, size = torch.stack(images), torch.stack(matrices), weak.images.shape[2:]
        # One resampling for all operations. Zero padding of the offset from grey fills with grey.
        colours = _GREY + warp(colours - _GREY, to_weak, size, size, padding_mode='zeros')
        valid = torch.ones_like(colours[:, :1]) if weak.valid is None else weak.valid[:, None]
        valid = warp(valid, to_weak, size, size, mode='nearest', padding_mode='zeros')[:, 0] > 0
        side = int(self.cutout * min(size))
        for image, mask in zip(colours, valid, strict=True):
            top, left = (max(_below(length) - side // 2, 0) for length in size)
            square = ..., slice(top, top + side), slice(left, left + side)
            image[square], mask[square] = _GREY, False
        colours = colours.contiguous(memory_format=torch.channels_last)
        return Strong(weak.with_colours(colours, valid=valid, stored=None), to_weak)

    def _draw(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Change an image's colours, and give the matrix that is to move it."""
        size, names = image.shape[1:], [*COLOUR, *GEOMETRY]
        flip = _chance(self.flip_prob)
        matrix = scale_and_shift(-1, 1, size[1] - 1, 0) if flip else scale_and_shift(1, 1, 0, 0)
        for _ in range(self.operations):
            name, strength = names[_below(len(names))], (1 + _below(self.max_level)) / _LEVELS
            if not _chance(self.prob):
                continue
            if name in COLOUR:
                image = COLOUR[name](image, strength)
            else:
                matrix = matrix @ GEOMETRY[name](size, strength if _chance(0.5) else -strength)
        return image, matrix
