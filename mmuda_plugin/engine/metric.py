"""Intersection over union, from one confusion matrix per sample."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from prettytable import PrettyTable
from torch import Tensor


def confusion_matrix(truth: Tensor, predicted: Tensor, classes: int) -> Tensor:
    """(K, K) counts, with the true class as the row. Labels from K upwards are not scored."""
    cells = truth.clamp(max=classes).flatten().long() * classes + predicted.flatten()
    return torch.bincount(cells, minlength=classes**2)[: classes**2].view(classes, classes)


def class_iou(confusion: np.ndarray) -> np.ndarray:
    """(K,) IoU in percent. A class that the ground truth lacks is NaN, whatever was predicted."""
    hits, present = confusion.diagonal(), confusion.sum(1)
    union = present + confusion.sum(0) - hits
    return np.where(present > 0, 100 * hits / union.clip(min=1), np.nan)


class ConfusionMetric(BaseMetric):
    """Reports ``mIoU``, ``accuracy`` and ``IoU.<class>`` in percent, and logs a table of them."""

    default_prefix = ''

    def __init__(self, collect_device: str = 'gpu', **options: Any) -> None:
        # 'gpu' means the process group, on any device. 'cpu' needs a folder that all ranks share.
        super().__init__(collect_device, **options)

    def labels(self, sample: dict) -> tuple[Tensor | None, Tensor]:
        """The true labels of a data sample, if it has any, and the predicted ones."""
        raise NotImplementedError

    def means(self, iou: np.ndarray) -> dict[str, float]:
        """The named averages of the (K,) IoU, which is NaN for a class with no labels."""
        return {'mIoU': float(np.nanmean(iou))}

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        # One matrix per sample lets mmengine cut the repeats that pad a distributed run.
        classes = len(self.dataset_meta['classes'])
        for sample in data_samples:
            truth, predicted = self.labels(sample)
            truth = torch.full_like(predicted, classes) if truth is None else truth
            matrix = confusion_matrix(truth.to(predicted.device), predicted, classes)
            self.results.append(matrix.cpu().numpy())

    def compute_metrics(self, results: list) -> dict[str, float]:
        confusion = np.sum(results, axis=0)
        if not (total := confusion.sum()):
            print_log('No sample has labels, so nothing is scored.', 'current', logging.WARNING)
            return {}
        names, iou = self.dataset_meta['classes'], class_iou(confusion)
        means = self.means(iou)

        table = PrettyTable(['class', 'IoU', '% of labels'], align='r')
        for name, score, count in zip(names, iou, confusion.sum(1), strict=True):
            table.add_row([name, f'{score:.1f}' if count else '-', f'{100 * count / total:.2f}'])
        table.add_rows([[name, f'{mean:.1f}', ''] for name, mean in means.items()])
        print_log(f'\n{table}', logger='current')

        scores = {f'IoU.{name}': float(score) for name, score in zip(names, iou, strict=True)}
        return {**means, 'accuracy': float(100 * confusion.trace() / total), **scores}
