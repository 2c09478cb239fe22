from copy import deepcopy

import pytest
import torch
from helpers import CONFIGS, same_state, tiny_config
from hypothesis import given
from hypothesis import strategies as st
from image_configs import reduced
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook
from mmengine.optim import OptimWrapper
from mmengine.registry import DATASETS, MODELS

from mmuda_plugin.engine import runs
from mmuda_plugin.errors import InputError
from mmuda_plugin.uda.dice import soft_dice
from mmuda_plugin.uda.quantiles import ClassQuantiles

LASERMIX = CONFIGS / 'lasermix' / 'lasermix_minkunet34_synlidar2semantickitti.py'


def test_soft_dice_by_hand():
    logits = torch.tensor(
        [[0.8, 0.1, 0.1], [0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0.3, 0.3, 0.4]]
    ).log()
    labels, weights = torch.tensor([0, 1, 255, 2]), torch.tensor([1.0, 1, 1, 0])
    first = 2 * (0.8 * 0.95 + 0.5 * 0.025) / (0.64 + 0.25 + 0.975)
    second = 2 * (0.1 * 0.025 + 0.3 * 0.95) / (0.01 + 0.09 + 0.975)
    assert soft_dice(logits, labels, weights) == pytest.approx(1 - (first + second) / 2)
    assert soft_dice(logits, labels, 0 * weights) == 0


@given(st.integers(0, 99), st.floats(0.05, 0.95))
def test_class_quantiles_are_torchs(seed, share):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(4, (8000,), generator=generator)
    confidence = torch.rand(8000, generator=generator) ** (labels + 1)
    quantiles = ClassQuantiles(3)
    quantiles.update(labels.where(labels < 3, 255), confidence)
    expected = torch.stack([confidence[labels == k].quantile(1 - share) for k in range(3)])
    torch.testing.assert_close(quantiles(share), expected, atol=0.012, rtol=0)


def test_balance_admits_labels_that_the_threshold_would_not(simulated, tmp_path):
    for balance in 0, 0.4:
        options = {'model.objectives.self_training': dict(threshold=1.0, balance=balance)}
        cfg = tiny_config(simulated, tmp_path, options | {'load_from': None}, LASERMIX)
        share = runs.train(cfg).message_hub.get_scalar('train/self_training.confident').data[0][0]
        assert share >= 0.4 if balance else share == 0


def test_objectives_take_turns(simulated, tmp_path):
    options = {
        'train_cfg.max_iters': 4,
        'default_hooks.teacher.interval': 1,
        'model.objectives.cross_view.during': (0, 0.75),
        'model.objectives.entropy.during': (0.5, 1),
    }
    turns = []

    class Watch(Hook):
        def after_train_iter(self, runner, outputs, **_):
            turns.append(('cross_view.loss_ce' in outputs, 'entropy.loss_entropy' in outputs))

    logged = runs.train(tiny_config(simulated, tmp_path, options), Watch()).message_hub.log_scalars
    assert turns == [(True, False), (True, False), (True, True), (False, True)]
    assert not {'train/cross_view.loss_ce', 'train/agreement'} & logged.keys()
    assert 'train/entropy.loss_entropy' in logged


@pytest.mark.parametrize(
    'during, message',
    [((0.5, 0.2), 'a later end'), ((0, 100), 'from 0 to 1'), ((0, 0.5), 'at 50%')],
)
def test_bad_spans(simulated, tmp_path, during, message):
    objectives = dict(supervised=dict(during=during), cross_view=None, entropy=None)
    with pytest.raises(InputError, match=message):
        runs.train(tiny_config(simulated, tmp_path, {'model.objectives': objectives}))


def test_statistics_follow_the_plain_target_and_change_no_weight(simulated, tmp_path):
    cfg = tiny_config(simulated, tmp_path)
    pair, control = DATASETS.build(cfg.train_dataloader.dataset), MODELS.build(cfg.model)
    cfg.model.objectives.statistics = dict(type='TargetStatistics', momentum=0.1)
    model, data = MODELS.build(cfg.model), pseudo_collate([pair[0], pair[1]])
    model.load_state_dict(control.state_dict())
    alone = deepcopy(control)
    alone.data_preprocessor(data, True)['inputs']['target'].segment(alone.student)
    for each in model, control:
        each.train_step(data, OptimWrapper(torch.optim.SGD(each.parameters(), lr=0.1)))
    assert same_state(dict(model.named_parameters()), dict(control.named_parameters()))
    for key, value in alone.student.named_buffers():
        if 'running' in key:
            torch.testing.assert_close(model.student.get_buffer(key), value)


@pytest.mark.parametrize(
    'objectives, message',
    [
        (dict(more=dict(type='SelfTraining', mixer=dict(type='LaserMix'))), "of the pass 'mixed'"),
        (dict(more=dict(type='SelfTraining', threshold=0.5)), 'more.threshold would do nothing'),
        (
            dict(
                supervised=None,
                self_training=dict(during=(0, 0.9)),
                statistics=dict(type='TargetStatistics'),
            ),
            'No loss is on at 90%',
        ),
    ],
)
def test_objectives_that_collide(simulated, tmp_path, objectives, message):
    cfg = tiny_config(simulated, tmp_path, {'model.objectives': objectives}, LASERMIX)
    with pytest.raises(InputError, match=message):
        MODELS.build(cfg.model)


def test_a_later_host_makes_its_own_labels(simulated, tmp_path):
    later = dict(type='SelfTraining', threshold=0.0, during=(0.5, 1))
    objectives = dict(self_training=dict(threshold=1.0, during=(0, 0.5)), later=later)
    options = {'model.objectives': objectives, 'load_from': None}
    runner = runs.train(tiny_config(simulated, tmp_path, options, LASERMIX))
    assert runner.message_hub.get_scalar('train/later.confident').current() == 1


def test_geometry_goes_on_a_host_that_starts_late(image_data, tmp_path):
    options = {'model.objectives.self_training.during': (0.5, 1)}
    logged = runs.train(reduced('ganda_sim2camvid', image_data, tmp_path, options)).message_hub
    assert len(logged.get_scalar('train/geometry.loss_sgc_target').data[0]) == 2


def test_the_source_can_have_a_dice_term(image_data, tmp_path):
    options = {'model.objectives.supervised.dice': 3.0}
    cfg = reduced('source-only_day2dusk', image_data, tmp_path, options)
    model, pair = MODELS.build(cfg.model).eval(), DATASETS.build(cfg.train_dataloader.dataset)
    batches = model.data_preprocessor(pseudo_collate([pair[0], pair[1]]), True)['inputs']
    logits, labels = batches['source'].segment(model.student).dense_logits, batches['source'].labels
    expected = 3 * soft_dice(logits, labels, torch.ones(labels.shape))
    torch.testing.assert_close(model(batches, mode='loss')['supervised.loss_dice'], expected)
