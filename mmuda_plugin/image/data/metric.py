"""The score of image segmentation."""

from collections.abc import Collection
from typing import Any

import numpy as np
from mmengine.logging import print_log
from mmengine.registry import METRICS
from torch import Tensor

from ...engine import ConfusionMetric
from ...errors import InputError, check_choice
from .classes import CLASS_SETS, SMALL, SYNTHIA_13

_PROTOCOLS = {
    'all-classes': (None, 'every class is scored and averaged'),
    'synthia-16-of-19': ('cityscapes', "19 classes are scored, and SYNTHIA's 16 are averaged"),
    'synthia-16': ('synthia16', 'pixels of terrain, truck and train are ignored'),
}
"""The class set that each protocol needs, and what it does."""


@METRICS.register_module()
class ImageIoU(ConfusionMetric):
    """IoU over pixels, with ``mIoU*`` over SYNTHIA's 13 classes and ``s-mIoU`` over the small ones.

    Args:
        protocol: ``'synthia-16-of-19'`` is DAFormer's and HRDA's: a pixel of terrain, truck or
            train counts against the class predicted there. ``'synthia-16'`` is ProDA's, which
            ignores it. By default, that for 16 classes and ``'all-classes'`` for any other set.
    """

    def __init__(self, *, protocol: str | None = None, **arguments: Any) -> None:
        check_choice('ImageIoU: protocol', protocol, (None, *_PROTOCOLS))
        super().__init__(**arguments)
        self._protocol = protocol

    @property
    def protocol(self) -> str:
        """The protocol in force, checked against the data set's classes."""
        names = list(self.dataset_meta['classes'])
        default = 'synthia-16' if names == list(CLASS_SETS['synthia16']) else 'all-classes'
        protocol = self._protocol or default
        if (needed := _PROTOCOLS[protocol][0]) and names != list(CLASS_SETS[needed]):
            raise InputError(
                f'ImageIoU: protocol={protocol!r} needs classes={needed!r}, but the data set has '
                f'{len(names)} other classes. Set the protocol of both evaluators to {default!r}.'
            )
        return protocol

    @ConfusionMetric.dataset_meta.setter
    def dataset_meta(self, metainfo: dict) -> None:
        self._dataset_meta = metainfo
        # The loop sets this as it is built: fail then, not after the training.
        _ = self.protocol

    def labels(self, sample: dict) -> tuple[Tensor | None, Tensor]:
        truth, predicted = sample.get('gt_sem_seg', {}).get('data'), sample['pred_sem_seg']['data']
        if truth is not None and truth.shape != predicted.shape:
            raise InputError(
                f'{sample.get("img_path")} has labels of shape {tuple(truth.shape)} and a '
                f'prediction of {tuple(predicted.shape)}. Whole images are scored: keep only '
                "ResizeView, with no ratio_range, and PadView in the scored data set's `pipeline`."
            )
        if 'padding_size' in sample and 'img_padding_size' in sample:
            raise InputError(
                "Both PadView and the data preprocessor's test_cfg pad the scored images, and "
                "mmseg undoes only one. Take PadView out of the scored data set's `pipeline`."
            )
        return truth, predicted

    def logits(self, sample: dict) -> Tensor | None:
        return sample.get('seg_logits', {}).get('data')

    def means(self, iou: np.ndarray) -> dict[str, float]:
        names = self.dataset_meta['classes']
        averaged = set(names if self.protocol == 'all-classes' else CLASS_SETS['synthia16'])
        groups: dict[str, Collection[str]] = {
            'mIoU': averaged,
            'mIoU*': SYNTHIA_13 if averaged >= SYNTHIA_13 else (),
            # Which of a user's own classes are small is not known.
            's-mIoU': averaged & SMALL if list(names) in map(list, CLASS_SETS.values()) else (),
        }
        chosen = {key: iou[[name in group for name in names]] for key, group in groups.items()}
        return {key: float(np.nanmean(part)) for key, part in chosen.items() if (part >= 0).any()}

    def compute_metrics(self, results: list) -> dict[str, Any]:
        if 'accuracy' not in (scores := super().compute_metrics(results)):
            return scores
        print_log(f'Protocol {self.protocol}: {_PROTOCOLS[self.protocol][1]}.', 'current')
        return {**scores, 'protocol': self.protocol}
