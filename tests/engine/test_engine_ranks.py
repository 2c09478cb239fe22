"""Several processes, on gloo."""

import json
from copy import deepcopy

import pytest
import torch
from helpers import ROOT, same_state, tiny_config
from image_configs import reduced
from processes import FreezeStatistics, free_port, mmuda, saved, shell, write_config

from mmuda_plugin.engine import runs

pytestmark = pytest.mark.skipif(torch.cuda.device_count() == 1, reason='needs no GPU, or two')
MIM = '--launcher', 'pytorch', '--gpus', 2
EACH_RANK = dict(type='SaveEachRank')


def each_rank(work_dir):
    return [torch.load(work_dir / f'rank{rank}.pt', 'cpu') for rank in range(2)]


def scores(work_dir):
    return json.loads((work_dir / 'metrics.json').read_text())


@pytest.fixture
def config(simulated, image_data, tmp_path):
    def build(name, options=()):
        if name == 'cvkd':
            return tiny_config(simulated, tmp_path / 'run', options)
        return reduced(name, image_data, tmp_path / 'run', options)

    return build


@pytest.mark.parametrize('name', ['cvkd', 'ganda_sim2camvid'])
def test_two_ranks_from_mim_equal_one_process_that_accumulates(name, config, tmp_path):
    cfg = config(name, {'train_cfg.max_iters': 3})
    # Schedules and warm-ups count iterations, of which one process takes twice as many.
    cfg.param_scheduler = None
    if name != 'cvkd':
        cfg.model.objectives.geometry.consistency.warmup = 0
        cfg.model.objectives.self_training.threshold = 0.1
    cfg.optim_wrapper.optimizer = dict(type='SGD', lr=1e-3, momentum=0.9, weight_decay=0)
    alone = deepcopy(cfg)
    alone.merge_from_dict({'train_cfg.max_iters': 6, 'optim_wrapper.accumulative_counts': 2})
    alone.work_dir = str(tmp_path / 'alone')
    model = runs.train(alone, FreezeStatistics()).model

    path = write_config(cfg, tmp_path / 'two.py', dict(type='FreezeStatistics'))
    shell('mim', 'train', 'mmuda_plugin', path, *MIM, '--port', free_port(), cwd=tmp_path)
    weights, moved = saved(tmp_path / 'run', 3)['state_dict'], 0
    for key, weight in model.named_parameters():
        torch.testing.assert_close(weights[key], weight.cpu(), rtol=1e-4, atol=2e-6, msg=key)
        if key.startswith('student.'):
            lagging = weights[key.replace('student.', 'teacher.segmentor.')]
            moved = max(moved, (weights[key] - lagging).abs().max())
    assert moved > 2e-4


@pytest.mark.parametrize(
    'name, options',
    [
        ('cvkd', {'sync_bn': 'torch', 'optim_wrapper.accumulative_counts': 2}),
        # No label reaches this threshold, and the teacher keeps statistics of its own.
        ('dacs_day2dusk', {'model.objectives.self_training.threshold': 1.0}),
        ('ganda-stage1_sim2camvid', {}),
        ('proda_r101_gta2cityscapes', {'model.objectives.denoising.min_pixels': 1}),
    ],
)
def test_ranks_draw_apart_and_stay_identical(name, options, config, tmp_path):
    path = write_config(config(name, options), tmp_path / 'two.py', EACH_RANK)
    status, output = mmuda('train', path, ranks=2, launcher='slurm' if options else 'pytorch')
    assert status == 0, output
    first, second = each_rank(tmp_path / 'run')
    assert first['loss'] != second['loss'] and first['draw'] != second['draw']
    assert same_state(first['state'], second['state'])


def test_launchers_score_each_sample_once(config, tmp_path):
    three = dict(sequences=[0, 8], indices=3)
    cfg = config('cvkd', {'val_dataloader.dataset': three, 'test_dataloader.dataset': three})
    path, checkpoint = write_config(cfg, tmp_path / 'two.py'), tmp_path / 'run' / 'iter_2.pth'
    shell(ROOT / 'tools' / 'dist_train.sh', path, 2, cwd=tmp_path, PORT=str(free_port()))
    flags = '--checkpoint', checkpoint, '--work-dir', 'mim', '--port', free_port()
    shell('mim', 'test', 'mmuda_plugin', path, *MIM, *flags, cwd=tmp_path)
    shell('mim', 'run', 'mmuda_plugin', 'test', path, checkpoint, '--work-dir=alone', cwd=tmp_path)
    assert scores(tmp_path / 'run') == scores(tmp_path / 'mim') == scores(tmp_path / 'alone')


def test_sigterm_to_one_rank_stops_both_and_fewer_ranks_can_go_on(config, tmp_path):
    cfg = config('cvkd', {'train_cfg.max_iters': 4})
    whole = write_config(deepcopy(cfg), tmp_path / 'whole.py')
    assert mmuda('train', whole, '--work-dir', tmp_path / 'whole', ranks=2)[0] == 0
    path = write_config(
        cfg, tmp_path / 'a.py', dict(type='Trouble', kind='terminate', at=2, rank=1)
    )
    assert mmuda('train', path, ranks=2)[0] == 143
    assert mmuda('train', path, '--resume', ranks=2)[0] == 0
    assert same_state(*(saved(tmp_path / name, 4)['state_dict'] for name in ('whole', 'run')))

    status, output = mmuda('train', path, '--resume', tmp_path / 'run' / 'iter_2.pth')
    assert status == 0 and 'had 2 rank(s) with batches of 2, and now has 1 with 2' in output
    position = saved(tmp_path / 'run', 4)['message_hub']['runtime_info']['data_position']
    assert position['samples'] == 2 * 4 + 2 * 2


def test_ranks_that_find_different_checkpoints_stop(config, tmp_path):
    cfg = config('cvkd')
    runs.train(deepcopy(cfg))
    path = write_config(
        cfg, tmp_path / 'two.py', dict(type='Trouble', kind='lose_disk', at=0, rank=1)
    )
    status, output = mmuda('train', path, '--resume', ranks=2)
    assert status == 1 and 'would start at the iterations [2, 0]' in output


@pytest.mark.cuda
@pytest.mark.parametrize('name', ['cvkd', 'ganda-stage1_sim2camvid'])
@pytest.mark.parametrize('ranks', [1, 2])
def test_gpu_ranks_with_mixed_precision_and_synchronised_norms(name, ranks, config, tmp_path):
    # NCCL needs a GPU for each rank. On gloo they can share one.
    backend = 'nccl' if ranks <= torch.cuda.device_count() else 'gloo'
    options = {'optim_wrapper.loss_scale': 128.0, 'env_cfg.dist_cfg.backend': backend}
    path = write_config(config(name, options), tmp_path / 'a.py', EACH_RANK)
    flags = '--amp', '--sync-bn', 'torch', '--launcher', 'pytorch'
    status, output = mmuda('train', path, *flags, ranks=ranks)
    assert status == 0, output
    states = [torch.load(file, 'cpu')['state'] for file in (tmp_path / 'run').glob('rank*.pt')]
    assert len(states) == ranks and same_state(states[0], states[-1])
