"""Pictures of images. Their colours come from ``mmuda_plugin.pictures``."""

import numpy as np
from torch import Tensor


def photo(image: np.ndarray | Tensor) -> np.ndarray:
    """(H, W, 3) RGB from a loaded view's (H, W, 3) BGR array, or a packed (3, H, W) BGR tensor."""
    pixels = image.permute(1, 2, 0).cpu().numpy() if isinstance(image, Tensor) else image
    return np.ascontiguousarray(pixels[..., ::-1], np.uint8)


def overlay(picture: np.ndarray, colours: np.ndarray, opacity: float = 0.5) -> np.ndarray:
    """An RGB picture, seen through colours of the same shape."""
    return np.rint(picture * (1 - opacity) + colours * opacity).astype(np.uint8)
