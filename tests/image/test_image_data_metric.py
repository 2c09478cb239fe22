"""The means of ImageIoU, and scoring through a stock segmentor."""

import json

import numpy as np
import pytest
import torch
from image_helpers import write_image_data
from mmengine.config import Config
from mmengine.runner import Runner

from mmuda_plugin.engine.defaults import complete
from mmuda_plugin.errors import InputError
from mmuda_plugin.image.data import Cityscapes, ImageIoU
from mmuda_plugin.image.data.classes import CLASS_SETS

# GANDA's row for SYNTHIA to Cityscapes.
PAPER = [
    89.1,
    50.6,
    89.7,
    51.4,
    6.7,
    59.4,
    66.8,
    57.7,
    86.7,
    93.8,
    80.6,
    56.9,
    90.7,
    64.8,
    62.6,
    65,
]


def metric(classes, protocol=None):
    built = ImageIoU(protocol=protocol)
    built.dataset_meta = dict(classes=list(CLASS_SETS[classes]))
    return built


def score(built, truth, predicted, **metainfo):
    truth, predicted = (dict(data=torch.as_tensor(labels)) for labels in (truth, predicted))
    built.process(None, [dict(gt_sem_seg=truth, pred_sem_seg=predicted, **metainfo)])
    return built.evaluate(1)


def test_the_papers_means():
    expected = pytest.approx({'mIoU': 67.03, 'mIoU*': 73.46, 's-mIoU': 60.24}, abs=0.005)
    assert metric('synthia16').means(np.array(PAPER)) == expected
    assert (
        metric('cityscapes', 'synthia-16-of-19').means(np.insert(PAPER, [9, 13, 14], 0)) == expected
    )


@pytest.mark.parametrize(
    ('classes', 'small'),
    [
        ('cityscapes', [3, 4, 5, 6, 7, 9, *range(11, 19)]),
        ('camvid', [2, 6, 7, 8, 9, 10]),
        ('camvid10', [2, 6, 7, 8, 9]),
        ('street', [3, 4, 5, 7, 9, 10]),
    ],
)
def test_small_classes(classes, small):
    iou = 2.0 ** np.arange(len(CLASS_SETS[classes]))
    means = metric(classes).means(iou)
    assert means['s-mIoU'] == iou[small].mean()
    assert ('mIoU*' in means) == (classes == 'cityscapes')


def test_protocols_differ_on_terrain():
    of_19 = score(metric('cityscapes', 'synthia-16-of-19'), [0, 9], [0, 0])
    only_16 = score(metric('synthia16'), [0, 255], [0, 0])
    assert (of_19['mIoU'], of_19['protocol']) == (50, 'synthia-16-of-19')
    assert (only_16['mIoU'], only_16['protocol']) == (100, 'synthia-16')
    assert 's-mIoU' not in only_16


def test_faults():
    with pytest.raises(InputError, match="needs classes='cityscapes'"):
        metric('synthia16', 'synthia-16-of-19')
    with pytest.raises(InputError, match='Whole images'):
        score(metric('street'), [0], [0, 0])
    with pytest.raises(InputError, match='undoes only one'):
        score(metric('street'), [0], [0], padding_size=(0, 1, 0, 1), img_padding_size=(0,) * 4)


def test_stock_segmentor_is_scored_at_the_original_size(tmp_path):
    root = write_image_data(tmp_path, count=1) / 'cityscapes'
    pipeline = [dict(type='ResizeView', size=(64, 64)), dict(type='PadView', size=(72, 64))]
    dataset = dict(data_root=str(root), split='val', pipeline=pipeline)
    sample = Cityscapes(**dataset)[0]['data_samples']
    assert (sample.img_shape, sample.padding_size) == ((64, 72), (0, 8, 0, 16))

    model = dict(
        type='EncoderDecoder',
        data_preprocessor=dict(type='SegDataPreProcessor'),
        backbone=dict(type='ResNet', depth=18, stem_channels=4, base_channels=4),
        decode_head=dict(type='FCNHead', in_channels=32, channels=4, num_classes=19),
        test_cfg=dict(mode='whole'),
    )
    loader = dict(sampler=dict(type='DefaultSampler'), dataset=dict(dataset, type='Cityscapes'))
    cfg = dict(model=model, default_scope='mmseg', work_dir=str(tmp_path), log_level='ERROR')
    for stage in 'val', 'test':
        cfg[f'{stage}_cfg'], cfg[f'{stage}_dataloader'] = {}, loader
        cfg[f'{stage}_evaluator'] = dict(type='ImageIoU', protocol='synthia-16-of-19')
    complete(cfg := Config(cfg))
    runner = Runner.from_cfg(cfg)
    for run in runner.val, runner.test:
        scores, report = run(), json.loads((tmp_path / 'metrics.json').read_text())
        assert (report['mIoU*'], report['protocol']) == (scores['mIoU*'], 'synthia-16-of-19')
