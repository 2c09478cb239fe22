"""Class-balanced thresholds (after Zou et al., 2018), kept up to date as the teacher learns."""

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

_BINS, _DECAY = 200, 0.95


class ClassQuantiles(nn.Module):
    """A fading histogram of each class's confidences, over the batches of all ranks."""

    counts: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer('counts', torch.zeros(classes, _BINS))

    def update(self, labels: Tensor, confidence: Tensor, valid: Tensor | None = None) -> None:
        """Count labels and their confidences, of one shape. Labels that are no class are not."""
        classes = len(self.counts)
        counted = (labels < classes) if valid is None else (labels < classes) * valid
        bins = (confidence * _BINS).long().clamp(max=_BINS - 1)
        cells = labels.clamp(max=classes - 1) * _BINS + bins
        counts = self.counts.new_zeros(self.counts.numel())
        counts.index_add_(0, cells.flatten(), counted.flatten().float())
        all_reduce(counts)
        self.counts.mul_(_DECAY).add_(counts.view_as(self.counts))

    def forward(self, share: float) -> Tensor:
        """(K,) the highest confidence that ``share`` of each class's labels reach."""
        reaching = self.counts.flip(1).cumsum(1).flip(1)
        return ((reaching >= share * reaching[:, :1]).sum(1) - 1) / _BINS
