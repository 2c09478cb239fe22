"""Whole runs on the standard Runner."""

import json
import shutil
from copy import deepcopy

import numpy as np
import pytest
import torch
from helpers import SOURCE_ONLY, same_state, tiny_config
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.registry import MODELS

from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config
from mmuda_plugin.errors import InputError


class Snapshot(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if not hasattr(self, 'model'):
            self.model = deepcopy(runner.model)


def final_state(cfg):
    return runs.train(cfg).model.state_dict()


def test_target_labels_change_no_weight(simulated, tmp_path):
    data = shutil.copytree(simulated, tmp_path / 'data')
    measure = {f'train_dataloader.dataset.translator.{s}_table': None for s in ('source', 'target')}
    original = final_state(tiny_config(data, tmp_path / 'original', measure))
    for path in data.glob('semantickitti/sequences/*/labels/*'):
        np.random.default_rng(0).permutation(np.fromfile(path, '<u4')).tofile(path)
    assert same_state(original, final_state(tiny_config(data, tmp_path / 'scrambled', measure)))
    for folder in data.glob('semantickitti/sequences/*/labels'):
        shutil.rmtree(folder)
    assert same_state(original, final_state(tiny_config(data, tmp_path / 'deleted', measure)))

    for path in data.glob('synlidar/*/labels/*'):
        np.random.default_rng(0).permutation(np.fromfile(path, '<u4')).tofile(path)
    assert not same_state(original, final_state(tiny_config(data, tmp_path / 'control', measure)))


def test_loader_workers_change_no_weight(simulated, tmp_path):
    alone = final_state(tiny_config(simulated, tmp_path / 'a'))
    forked = final_state(
        tiny_config(simulated, tmp_path / 'b', {'train_dataloader.num_workers': 2})
    )
    assert same_state(alone, forked)


def test_teacher_follows_optimiser_steps(simulated, tmp_path):
    options = {'train_cfg.max_iters': 4, 'optim_wrapper.accumulative_counts': 2}
    runner = runs.train(tiny_config(simulated, tmp_path, options))
    assert runner.model.teacher.updates == 2
    assert 0 <= runner.message_hub.get_scalar('train/agreement').current() <= 1
    assert 0 < runner.message_hub.get_scalar('train/target_entropy').current() <= np.log(19)


def test_teacher_is_copied_after_load_from(simulated, tmp_path):
    warm = runs.train(tiny_config(simulated, tmp_path / 'warm', path=SOURCE_ONLY)).model
    start = Snapshot()
    options = {'load_from': str(tmp_path / 'warm' / 'iter_2.pth')}
    runs.train(tiny_config(simulated, tmp_path / 'next', options), start)
    assert same_state(start.model.student.state_dict(), warm.student.state_dict())
    assert same_state(start.model.teacher.segmentor.state_dict(), warm.student.state_dict())


def test_plain_segmentor_config_scores_the_student(simulated, tmp_path):
    cfg = tiny_config(simulated, tmp_path)
    score = runs.train(deepcopy(cfg)).message_hub.get_scalar('val/mIoU').current()
    cfg.model = cfg.model.student
    assert runs.test(cfg, str(tmp_path / 'iter_2.pth'))['mIoU'] == pytest.approx(score)
    assert len(list(tmp_path.glob('before_*/metrics.json'))) == 1


def test_test_repeats_the_last_validation_with_the_student_alone(simulated, tmp_path):
    runs.train(tiny_config(simulated, tmp_path / 'train'))
    plain = tiny_config(simulated, tmp_path / 'test', path=SOURCE_ONLY)
    runs.test(plain, str(tmp_path / 'train' / 'iter_2.pth'))
    trained, tested = (
        json.loads((tmp_path / n / 'metrics.json').read_text()) for n in ('train', 'test')
    )
    assert trained == tested
    scored = [iou for iou in tested['IoU'].values() if iou is not None]
    assert len(tested['IoU']) == 19 and tested['mIoU'] == pytest.approx(np.mean(scored))


@pytest.mark.parametrize(
    'options, message',
    [
        (
            {'model.objectives.entropy.wieght': 1},
            r'^model\.objectives\.entropy\.wieght is no argument of .* Did you mean weight\?$',
        ),
        ({'model.objectives.entropy.type': 'EntropyMinimisation'}, 'mean EntropyMinimization'),
        ({'model.teacher.ema_decy': 0.9}, r'model\.teacher\.ema_decy .* mean ema_decay'),
        ({'model.student.backbone.block': 1}, r'student\.backbone\.block .* mean blocks'),
        ({'train_dataloader.dataset.source.clases': 1}, r'dataset\.source\.clases'),
        ({'train_dataloader.num_worker': 1}, r'train_dataloader\.num_worker .* num_workers'),
        ({'optim_wrapper.optimizer.weight_decy': 1}, 'Did you mean weight_decay'),
        ({'train_cfg.max_iter': 1}, 'Did you mean max_iters'),
        ({'default_hooks.checkpoint.intervall': 1}, 'has no argument intervall'),
        ({'default_hooks.teacher.type': 'EmptyCacheHook'}, 'TeacherHook'),
        (
            {'train_dataloader.dataset.voxelize': dict(_delete_=True, type='SingleVoxelize')},
            "type='DualVoxelize'",
        ),
        (
            {'train_dataloader.dataset.target': None, 'train_dataloader.dataset.translator': None},
            'needs target data',
        ),
        ({'model.student.data_preprocessor.features': ['x', 'y']}, 'in_channels=2'),
        ({'model.student.decode_head.num_classes': 13}, 'num_classes=19'),
        ({'model.student.data_preprocessor.voxel_size': 0.1}, 'Make them equal'),
        ({'train_dataloader.dataset.target.classes': 'common7'}, 'same `classes`'),
    ],
)
def test_what_is_missing_is_named_before_the_first_step(simulated, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        runs.train(tiny_config(simulated, tmp_path, options))


def test_stock_loop_and_sampler_are_replaced(simulated, tmp_path):
    stock = {
        'train_cfg.type': 'IterBasedTrainLoop',
        'train_dataloader.sampler': dict(type='InfiniteSampler', shuffle=True),
    }
    ours = final_state(tiny_config(simulated, tmp_path / 'ours'))
    assert same_state(ours, final_state(tiny_config(simulated, tmp_path / 'stock', stock)))


@pytest.mark.skipif(torch.__version__ < '2.4', reason='needs a scaler and fused Adam on the CPU')
@pytest.mark.parametrize('fused', [True, False])
def test_teacher_ignores_a_step_that_the_scaler_skips(simulated, tmp_path, fused):
    class Overflow(Hook):
        def before_train_epoch(self, runner):
            scaler = torch.amp.GradScaler(get_device())
            optimizer, self.updates = runner.optim_wrapper.optimizer, []
            for factor in float('inf'), 1.0:
                scaler.scale(factor * next(runner.model.parameters()).sum()).backward()
                scaler.step(optimizer)
                scaler.update()
                optimizer.zero_grad()
                self.updates.append(runner.model.teacher.updates)

    cfg = tiny_config(simulated, tmp_path, {'optim_wrapper.optimizer.fused': fused})
    runs.train(cfg, hook := Overflow())
    assert hook.updates == [0, 1]


@pytest.mark.cuda
def test_mixed_precision(simulated, tmp_path):
    cfg = tiny_config(simulated, tmp_path, {'optim_wrapper.loss_scale': 128.0})
    runs.enable_amp(cfg)
    assert runs.train(cfg).model.teacher.updates == 2


def test_stock_mmseg_config_is_scored(image_data, tmp_path):
    (tmp_path / 'stock.py').write_text(
        "_base_ = 'mmseg::fcn/fcn_r18-d8_4xb2-80k_cityscapes-512x1024.py'\n"
    )
    pipeline = [
        dict(type=name) for name in ('LoadImageFromFile', 'LoadAnnotations', 'PackSegInputs')
    ]
    data = dict(data_root=str(image_data / 'cityscapes'), pipeline=pipeline)
    options = {
        'test_dataloader': dict(num_workers=0, persistent_workers=False, dataset=data),
        'test_dataloader.dataset.seg_map_suffix': '_gtFine_labelIds.png',
        'model.pretrained': None,
        'work_dir': str(tmp_path),
    }
    cfg = load_config(tmp_path / 'stock.py', options)
    torch.save(MODELS.build(cfg.model).state_dict(), tmp_path / 'plain.pth')
    assert 0 <= runs.test(cfg, str(tmp_path / 'plain.pth'))['mIoU'] <= 100
