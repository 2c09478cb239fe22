"""Colour jitter and blur of a whole batch, on its device. Images are (B, 3, H, W), from 0 to 1."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_LUMA = 0.299, 0.587, 0.114
_BLUR_RADIUS = 5


def adjust_colours(
    images: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor, hue: Tensor
) -> Tensor:
    """Apply three (B,) factors, then turn the colours about the grey axis by (B,) whole turns."""

    def per_image(values: Tensor) -> Tensor:
        return values.to(images, non_blocking=True).view(-1, 1, 1, 1)

    def grey(images: Tensor) -> Tensor:
        return sum(share * images[:, channel, None] for channel, share in enumerate(_LUMA))  # type: ignore[return-value]

    images = (images * per_image(brightness)).clamp(0, 1)
    images = grey(images).mean((2, 3), keepdim=True).lerp(images, per_image(contrast)).clamp(0, 1)
    images = grey(images).lerp(images, per_image(saturation)).clamp(0, 1)
    # Rodrigues' formula. A third of a turn takes red to green, as it does in HSV.
    angle, centre = per_image(2 * math.pi * hue), images.mean(1, keepdim=True)
    across = (images.roll(1, 1) - images.roll(-1, 1)) / math.sqrt(3)
    return (centre + (images - centre) * angle.cos() + across * angle.sin()).clamp(0, 1)


def gaussian_blur(images: Tensor, sigma: Tensor) -> Tensor:
    """Blur each image by its own (B,) sigma, in pixels. Eleven taps suffice up to 1.2."""
    offsets = torch.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1)
    taps = (-0.5 * (offsets[:, None] / sigma) ** 2).softmax(0).to(images, non_blocking=True)
    blurred = F.pad(images, [_BLUR_RADIUS] * 4, mode='reflect')
    # Unlike a convolution, these sums keep their precision under autocast.
    for axis in 2, 3:
        padded, size = blurred, images.shape[axis]
        blurred = torch.zeros_like(padded.narrow(axis, 0, size))
        for start, tap in enumerate(taps[..., None, None, None]):
            blurred.addcmul_(padded.narrow(axis, start, size), tap)
    return blurred


def distort(images: Tensor, jitter: float, jitter_prob: float, blur_prob: float) -> Tensor:
    """DACS's strong augmentation. Whether is drawn per batch, and how much per image."""
    if torch.rand(()) < jitter_prob:
        amounts = jitter * (2 * torch.rand(4, len(images)) - 1)
        images = adjust_colours(images, 1 + amounts[0], 1 + amounts[1], 1 + amounts[2], amounts[3])
    if torch.rand(()) < blur_prob:
        images = gaussian_blur(images, 0.15 + torch.rand(len(images)))
    return images
