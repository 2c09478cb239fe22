"""The score that needs no labels, and the checkpoint that is kept by it."""

import json
import math
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from helpers import SOURCE_ONLY, same_state, tiny_config
from hypothesis import given
from hypothesis import strategies as st
from mmengine.hooks import Hook
from processes import saved

from mmuda_plugin.engine import runs, work_dir
from mmuda_plugin.engine.label_free import collapse, label_free_score, new_best, prediction_sums
from mmuda_plugin.engine.trained import chosen_checkpoint
from mmuda_plugin.errors import InputError


def score(logits):
    return label_free_score(prediction_sums(logits).double().numpy())


def test_score_by_hand():
    logits = torch.tensor([[0.8, 0.2], [0.6, 0.4], [0.1, 0.9]]).log().T
    # Two are a, and expect 1.4 hits among 1.5 that are present. One is b: 0.9 among 1.5.
    expected_iou = (1.4 / (2 + 1.5 - 1.4) + 0.9 / (1 + 1.5 - 0.9)) / 2
    evenness = -(2 / 3 * math.log(2 / 3) + 1 / 3 * math.log(1 / 3)) / math.log(2)
    assert score(logits) == pytest.approx(expected_iou * evenness)
    assert score(100 * torch.eye(4)) == pytest.approx(1)
    assert score(100 * torch.eye(4)[:, [1, 1, 1]]) == 0


@given(st.integers(0, 999))
def test_being_sure_of_half_the_classes_scores_below_doubting_all(seed):
    logits = 5 * torch.randn(6, 2000, generator=torch.Generator().manual_seed(seed))
    collapsed = 100 * logits.index_fill(0, torch.arange(3), -100)
    assert 0 < score(collapsed) < score(logits) < score(2 * logits) <= 1


def test_a_large_image_is_sampled_evenly():
    # Stripes that a stride of 4 or 8 would see one class of.
    logits = 9 * torch.eye(4)[:, torch.arange(512) % 4][:, None].expand(4, 320, 512)
    assert prediction_sums(logits)[0].tolist() == pytest.approx([320 * 128] * 4, rel=0.01)


def scores(value, *shares):
    keys = ['label_free', 'share.road', 'share.car', 'share.pole', 'share.sign']
    return dict(zip(keys, [value, *shares], strict=True))


@pytest.mark.parametrize(
    'now, sign',
    [
        (scores(0.45, 97.5, 0.5, 1, 1), 'stopped predicting car'),
        (scores(0.45, 89.9, 10, 0.05, 0.05), 'stopped predicting pole, sign'),
        (scores(0.0, 100, 0, 0, 0), 'nothing but road'),
        (scores(math.nan, 25, 25, 25, 25), 'NaN'),
        # One rare class, a worse score alone, and a much better one.
        (scores(0.2, 89, 10, 1, 0), None),
        (scores(0.2, 83, 15, 1, 1), None),
        (scores(0.6, 97.5, 0.5, 1, 1), None),
    ],
)
def test_signs_of_collapse(now, sign):
    found = collapse(now, scores(0.4, 88, 10, 1, 1))
    assert sign in found if sign else found is None


def test_near_ties_go_to_the_later_but_do_not_add_up():
    best = new_best(scores(0.497, 80, 10, 5, 5), scores(0.5, 70, 20, 5, 5))
    assert best == scores(0.5, 80, 10, 5, 5)
    assert new_best(scores(0.494, 80, 10, 5, 5), best) is None


def test_a_collapse_is_not_kept_though_it_scores_higher(simulated, tmp_path):
    class Scripted(Hook):
        priority = 'HIGHEST'

        def after_val_epoch(self, runner, metrics):
            metrics.clear()
            metrics |= [scores(0.4, 80, 10, 5, 5), scores(0.45, 90, 0, 5, 5)][runner.iter - 1]

    cfg = tiny_config(simulated, tmp_path, {'train_cfg.val_interval': 1}, SOURCE_ONLY)
    runs.train(cfg, Scripted())
    assert [path.name for path in tmp_path.glob('best_*')] == ['best_label_free_iter_1.pth']


class Collapse(Hook):
    """Has one class win everywhere after the second step."""

    def after_train_iter(self, runner, **_):
        classifier = runner.model.student.decode_head.conv_seg
        classifier.bias.data.zero_()[0] = 1000 * (runner.iter >= 2)
        classifier.weight.data.normal_(generator=torch.Generator().manual_seed(0))


def test_the_choice_avoids_a_collapse_and_survives_resuming(simulated, tmp_path):
    options = {'train_cfg.val_interval': 2, 'train_cfg.max_iters': 4, 'log_level': 'WARNING'}
    options |= {'default_hooks.checkpoint.interval': 2, 'val_dataloader.dataset.labelled': False}
    cfg = tiny_config(simulated, tmp_path, options, SOURCE_ONLY)
    runs.train(deepcopy(cfg), Collapse())
    cfg.merge_from_dict({'train_cfg.max_iters': 6, 'resume': True, 'experiment_name': 'resumed'})
    runner = runs.train(cfg, Collapse())

    (best,) = tmp_path.glob('best_*')
    assert best.name == 'best_label_free_iter_2.pth' and chosen_checkpoint(tmp_path) == str(best)
    weights = torch.load(best, weights_only=False)['state_dict']
    assert same_state(weights, saved(tmp_path, 2)['state_dict'])
    assert (
        'collapsed: it predicts nothing but car'
        in next(Path(runner.log_dir).glob('*.log')).read_text()
    )
    last = json.loads((tmp_path / 'metrics.json').read_text())
    assert 'mIoU' not in last and last['label_free'] == 0 and last['share']['car'] == 100


def test_labels_do_not_enter_the_score(simulated, tmp_path):
    found = []
    for labelled in True, False:
        options = {'val_dataloader.dataset.labelled': labelled}
        runner = runs.train(tiny_config(simulated, tmp_path / str(labelled), options, SOURCE_ONLY))
        found.append(runner.message_hub.get_scalar('val/label_free').current())
    assert found[0] == found[1]


def test_a_class_with_loss_in_its_name_is_logged_as_it_is(simulated, tmp_path):
    runner = runs.train(tiny_config(simulated, tmp_path, path=SOURCE_ONLY))
    for value in 0.0, 90.0:
        runner.message_hub.update_scalar('val/IoU.blossom', value)
    assert runner.log_processor.get_log_after_epoch(runner, 2, 'val')[0]['IoU.blossom'] == 90


def test_a_live_work_directory_is_refused(simulated, tmp_path, monkeypatch):
    monkeypatch.setattr(work_dir, 'LOCK_SECONDS', 0)

    class Second(Hook):
        def after_train(self, runner):
            with pytest.raises(InputError, match='Another run is training'):
                runs.train(tiny_config(simulated, tmp_path, path=SOURCE_ONLY))

    runs.train(tiny_config(simulated, tmp_path, path=SOURCE_ONLY), Second())
    assert (tmp_path / 'iter_2.pth').is_file() and not list(tmp_path.glob('before_*'))
