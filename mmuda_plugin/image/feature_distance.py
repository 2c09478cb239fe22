"""DAFormer's ImageNet feature distance (Hoyer et al., 2022)."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor

from ..errors import as_list, check_number
from ..uda import Objective, Step


def feature_distance(
    features: Tensor, reference: Tensor, labels: Tensor, classes: Tensor, min_share: float
) -> Tensor:
    """Mean L2 distance of (B, C, h, w) maps, or 0, over the cells that one of ``classes`` fills.

    A class fills a cell if it has at least ``min_share`` of the cell's (B, H, W) labels.
    """
    masks = labels[:, None] == classes[:, None, None]
    shares = F.adaptive_avg_pool2d(masks.float(), (features.shape[2], features.shape[3]))
    selected = shares.amax(1) >= min_share
    distance = torch.linalg.vector_norm(features.float() - reference.float(), dim=1)
    return (distance * selected).sum() / selected.sum().clamp(min=1)


@MODELS.register_module()
class FeatureDistance(Objective):
    """Keeps the encoder's last features of things close to those of its pretrained self.

    Args:
        classes: The classes that ImageNet has too. By default, Cityscapes' things.
    """

    usual_name = 'feature_distance'
    passes = ('source',)
    classes: Tensor

    def __init__(
        self,
        *,
        weight: float = 0.005,
        classes: Sequence[int] = (6, 7, 11, 12, 13, 14, 15, 16, 17, 18),
        min_share: float = 0.75,
    ) -> None:
        super().__init__()
        check_number('FeatureDistance: weight', weight)
        check_number('FeatureDistance: min_share', min_share, 0.5, 1)
        self.weight, self.min_share = weight, min_share
        self.register_buffer('classes', torch.tensor(as_list(classes)), persistent=False)

    def setup(self, student: Any) -> None:
        for number in self.classes.tolist():
            top = student.decode_head.num_classes - 1
            check_number('FeatureDistance: each of classes', number, 0, top, whole=True)
        self.encoder = deepcopy(student.backbone).requires_grad_(False)
        self.train()

    def start_from(self, student: Any) -> None:
        self.encoder.load_state_dict(student.backbone.state_dict())

    def train(self, mode: bool = True) -> 'FeatureDistance':
        """Hold the frozen encoder in eval mode."""
        return super().train(False)

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        batch, student = step.batches[name], step.model.student
        with torch.no_grad():
            seen = getattr(student, 'encoder_input', lambda images: images)(batch.images)
            reference = self.encoder(seen)[-1]
        features = step.student(name).pyramid[-1]
        distance = feature_distance(features, reference, batch.labels, self.classes, self.min_share)
        return {'loss': self.weight * distance}
