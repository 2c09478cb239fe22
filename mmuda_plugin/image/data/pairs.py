"""The training data set for images."""

from collections.abc import Mapping

from mmengine.registry import DATASETS, TRANSFORMS

from ...engine import DomainPair
from ...errors import InputError, check_choice
from .base import ImageDataset
from .statistics import RareClassSampler, class_pixels
from .views import pack, with_valid


@DATASETS.register_module()
class ImagePair(DomainPair):
    """Augments and packs the images of both domains, in the loader's workers.

    Args:
        source: The config of a labelled image data set.
        target: The config of an image data set whose labels and measured depth are never opened.
        rare_classes: The arguments of a ``RareClassSampler``, which then picks the source's images.
        cloud: A transform that comes last in both domains. With it, the source's samples carry
            ``class_pixels``, the (K,) pixel counts of the whole source.
    """

    def __init__(
        self,
        *,
        source: dict,
        target: dict | None = None,
        rare_classes: dict | None = None,
        cloud: dict | None = None,
    ) -> None:
        super().__init__(source=source, target=target)
        for name, dataset in self.domains.items():
            if not isinstance(dataset, ImageDataset):
                raise InputError(
                    f'The {name} of an ImagePair is a {type(dataset).__name__}. Use one of '
                    'ImageFolder, Cityscapes, GTA5 and the other image data sets.'
                )
        self.cloud = None if cloud is None else TRANSFORMS.build(cloud)
        self.rare_classes = None
        if rare_classes is not None:
            if not isinstance(rare_classes, Mapping):
                raise InputError(f'rare_classes must be a dict or None, not {rare_classes!r}.')
            for key in rare_classes:
                check_choice(
                    'A key of rare_classes', key, RareClassSampler.__init__.__kwdefaults__ or ()
                )
            self.rare_classes = RareClassSampler(self.domains['source'], **rare_classes)
        self.class_pixels = None if cloud is None else class_pixels(self.domains['source']).sum(0)

    def sample(self, domain: str, index: int) -> dict:
        dataset = self.domains[domain]
        if domain == 'source' and self.rare_classes is not None:
            view = with_valid(self.rare_classes())
        else:
            view = with_valid(dataset.pipeline(dataset.load(index)))
        if self.cloud is not None:
            if domain == 'source':
                view['class_pixels'] = self.class_pixels
            view = self.cloud(view)
        return pack(view)
