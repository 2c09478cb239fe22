import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmdet3d.evaluation.functional.seg_eval import seg_eval

from mmuda_plugin.lidar import PointIoU


def score(pairs, classes='abc'):
    metric = PointIoU()
    metric.dataset_meta = dict(classes=list(classes))
    for truth, predicted in pairs:
        sample = dict(
            gt_pts_seg=dict(pts_semantic_mask=torch.as_tensor(truth)),
            pred_pts_seg=dict(pts_semantic_mask=torch.as_tensor(predicted)),
        )
        metric.process(None, [sample])
    return metric.evaluate(len(pairs))


def test_by_hand():
    scores = score([([0, 0, 1, 255], [0, 1, 1, 0]), ([0, 1], [0, 2])])
    assert scores['IoU.a'] == pytest.approx(200 / 3)
    assert scores['IoU.b'] == pytest.approx(100 / 3)
    assert np.isnan(scores['IoU.c'])
    assert (scores['mIoU'], scores['accuracy']) == pytest.approx((50, 60))


@given(st.integers(0, 999))
def test_matches_mmdet3d_when_every_class_is_present(seed):
    rng = np.random.default_rng(seed)
    truths = [rng.permutation([0, 1, 2, 255, *rng.integers(3, size=n)]) for n in (5, 40)]
    predictions = [rng.integers(3, size=len(truth)) for truth in truths]
    ours = score(list(zip(truths, predictions, strict=True)))
    stock = seg_eval(truths, predictions, dict(enumerate('abc')), 255, logger='silent')
    assert ours['mIoU'] == pytest.approx(100 * stock['miou'])
