"""How often each class occurs, and DAFormer's sampling of the rare ones."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.special import softmax

from ...engine.cache import cached_array
from ...engine.file_checks import map_in_threads
from ...errors import InputError, check_number
from .base import ImageDataset

_CACHE_FORMAT = 2
_REDRAWS = 10


def class_pixels(dataset: ImageDataset) -> np.ndarray:
    """(N, K) pixels of each class in each label file. The result is cached."""
    if not dataset.labelled:
        raise InputError(
            f'{dataset.data_root} has no labels to count. Set `rare_classes` and `cloud` of '
            'train_dataloader.dataset to None, or use a labelled source.'
        )
    paths = dataset.label_files()
    classes = len(dataset.metainfo['classes'])

    def count(path: Path) -> np.ndarray:
        # Four times as fast as NumPy's bincount, which first widens every pixel to 64 bits.
        return np.array(Image.fromarray(dataset.read_labels(path)).histogram()[:classes])

    def measure() -> np.ndarray:
        title = f'Counting the classes in {dataset.data_root}'
        return np.stack(list(map_in_threads(count, paths, title)))

    return cached_array(
        'class-pixels',
        measure,
        version=_CACHE_FORMAT,
        settings=dataset.label_settings,
        files=paths,
        shape=(len(paths), classes),
    )


class RareClassSampler:
    """Draws a class c by ``softmax((1 - share of c) / temperature)``, then a crop that shows it.

    Args:
        min_pixels: An image stands for a class if its label file has more pixels of it than this.
        min_crop_ratio: The augmentation is drawn again, up to 10 times, until more than
            ``min_pixels * min_crop_ratio`` pixels of the class are left.
    """

    def __init__(
        self,
        dataset: ImageDataset,
        *,
        temperature: float = 0.01,
        min_pixels: int = 3000,
        min_crop_ratio: float = 0.5,
    ) -> None:
        check_number('rare_classes.temperature', temperature, 1e-6)
        check_number('rare_classes.min_pixels', min_pixels, whole=True)
        check_number('rare_classes.min_crop_ratio', min_crop_ratio)
        self.dataset, self.min_crop_pixels = dataset, min_pixels * min_crop_ratio
        pixels = class_pixels(dataset)
        self.images = [np.flatnonzero(column > min_pixels) for column in pixels.T]
        self.classes = np.flatnonzero([len(images) for images in self.images])
        if not len(self.classes):
            raise InputError(
                f'No image in {dataset.data_root} has more than {min_pixels} pixels of any class; '
                f'the most is {pixels.max()}. Lower rare_classes.min_pixels.'
            )
        shares = pixels.sum(0)[self.classes] / pixels.sum()
        self.probabilities = softmax((1 - shares) / temperature)

    def effective_images(self) -> float:
        """The number of images that, drawn evenly, would repeat as often as these draws do."""
        chances = np.zeros(len(self.dataset))
        for number, chance in zip(self.classes, self.probabilities, strict=True):
            chances[self.images[number]] += chance / len(self.images[number])
        return float(1 / np.square(chances).sum())

    def __call__(self) -> dict:
        """An augmented view."""
        wanted = np.random.choice(self.classes, p=self.probabilities)
        loaded = self.dataset.load(int(np.random.choice(self.images[wanted])))
        for _ in range(1 + _REDRAWS):
            # Some stock transforms write into the image and the labels.
            copies = {key: loaded[key].copy() for key in ('img', 'gt_seg_map')}
            view = self.dataset.pipeline(loaded | copies)
            shown = np.count_nonzero(view['gt_seg_map'] == int(wanted))
            if shown > self.min_crop_pixels or not self.min_crop_pixels:
                break
        return view
