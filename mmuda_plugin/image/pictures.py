"""Pictures of images. Their colours come from ``mmuda_plugin.pictures``."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from ..engine.picture_hook import DEPTH_HEADS, batch_canvas
from ..pictures import Canvas
from .batch import ImageBatch
from .ganda.depth import GANDADepthHead

DEPTH_HEADS[GANDADepthHead] = Tensor.exp


def photo(image: np.ndarray | Tensor) -> np.ndarray:
    """(H, W, 3) RGB from a loaded view's (H, W, 3) BGR array, or a packed (3, H, W) BGR tensor."""
    pixels = image.permute(1, 2, 0).cpu().numpy() if isinstance(image, Tensor) else image
    return np.ascontiguousarray(pixels[..., ::-1], np.uint8)


def overlay(picture: np.ndarray, colours: np.ndarray, opacity: float = 0.5) -> np.ndarray:
    """An RGB picture, seen through colours of the same shape."""
    return np.rint(picture * (1 - opacity) + colours * opacity).astype(np.uint8)


class ImageCanvas(Canvas):
    """An (H, W, 3) RGB picture, and its (H, W) depth if it has any."""

    def __init__(self, picture: np.ndarray, depth: np.ndarray | None = None) -> None:
        self.picture, self.depth = picture, depth

    def input(self) -> np.ndarray:
        return self.picture

    def draw(self, colours: np.ndarray) -> np.ndarray:
        return colours

    def first(self, values: Tensor) -> np.ndarray:
        return values[0].cpu().numpy()

    def predicted(self, logits: Tensor) -> np.ndarray:
        dense = F.interpolate(logits[:1].float(), self.picture.shape[:2], mode='bilinear')
        return super().predicted(dense)


@batch_canvas.register
def _first_image(batch: ImageBatch) -> ImageCanvas:
    colours = (batch.colours()[0].float() * 255).round().clamp(0, 255).byte()
    depth = batch.maps('gt_depth_map')
    return ImageCanvas(
        colours.permute(1, 2, 0).cpu().numpy(), None if depth is None else depth[0].cpu().numpy()
    )
