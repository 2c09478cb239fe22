"""The score of LiDAR segmentation."""

from mmengine.registry import METRICS
from torch import Tensor

from ..engine import ConfusionMetric


@METRICS.register_module()
class PointIoU(ConfusionMetric):
    """IoU over points, each of which takes its voxel's prediction."""

    def labels(self, sample: dict) -> tuple[Tensor | None, Tensor]:
        truth = sample.get('gt_pts_seg', {}).get('pts_semantic_mask')
        return truth, sample['pred_pts_seg']['pts_semantic_mask']

    def logits(self, sample: dict) -> Tensor | None:
        return sample.get('pts_seg_logits', {}).get('pts_seg_logits')
