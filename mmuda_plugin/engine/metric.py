"""Intersection over union, from one confusion matrix per sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from prettytable import PrettyTable
from torch import Tensor

from .label_free import label_free_score, prediction_sums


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
    """Reports ``mIoU``, ``accuracy`` and ``IoU.<class>`` in percent, and logs a table of them.

    With or without labels, it reports ``label_free`` and each class's ``share`` of the predictions.
    """

    default_prefix = ''

    def __init__(self, collect_device: str = 'gpu', **options: Any) -> None:
        # 'gpu' means the process group, on any device. 'cpu' needs a folder that all ranks share.
        super().__init__(collect_device, **options)

    def labels(self, sample: dict) -> tuple[Tensor | None, Tensor]:
        """The true labels of a data sample, if it has any, and the predicted ones."""
        raise NotImplementedError

    def logits(self, sample: dict) -> Tensor | None:
        """The (K, ...) logits of a data sample, if it has any."""
        return None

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
            logits = self.logits(sample)
            if logits is None or len(logits) != classes:
                logits = torch.zeros(classes, 0)
            sums = prediction_sums(logits)
            self.results.append((matrix.cpu().numpy(), sums.cpu().double().numpy()))

    def compute_metrics(self, results: list) -> dict[str, float]:
        confusion, sums = (np.sum(part, axis=0) for part in zip(*results, strict=True))
        names, scores, columns = self.dataset_meta['classes'], {}, {}
        if total := confusion.sum():
            columns['IoU'] = iou = class_iou(confusion)
            columns['% of labels'] = 100 * confusion.sum(1) / total
            scores = self.means(iou) | {'accuracy': float(100 * confusion.trace() / total)}
        if sums[0].any():
            columns['% predicted'] = sums[0] / sums[0].sum() * 100
            scores['label_free'] = label_free_score(sums)
        _log_table(names, columns, scores)
        for key, column in ('IoU', 'IoU'), ('share', '% predicted'):
            values = zip(names, columns.get(column, ()), strict=False)
            scores |= {f'{key}.{name}': float(value) for name, value in values}
        return scores


def _log_table(names: Sequence[str], columns: dict[str, np.ndarray], scores: dict) -> None:
    table = PrettyTable(['class', *columns], align='r')
    for name, *values in zip(names, *columns.values(), strict=True):
        table.add_row([name, *('-' if np.isnan(value) else f'{value:.2f}' for value in values)])
    means = (f'{key} {value:.{3 if key == "label_free" else 1}f}' for key, value in scores.items())
    print_log(f'\n{table}\n{", ".join(means)}', logger='current')
