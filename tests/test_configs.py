"""Every shipped config, and every override in the docs, takes a training step."""

import re
import shlex

import pytest
from helpers import CONFIGS, CVKD, NARROW, QUICK, ROOT, tiny_config
from image_configs import reduced
from mmengine.runner import Runner

from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config, parse_options

# test_lidar_folders.py takes a step with these.
OWN_SCANS = 'minkunet34_folders|scan-folders|nuscenes'
SHIPPED = [
    path for path in sorted(CONFIGS.glob('[!_]*/*.py')) if not re.search(OWN_SCANS, path.name)
]
LIDAR = [path for path in SHIPPED if re.search('kitti|synlidar|sim16', path.name)]
IMAGE = [path for path in SHIPPED if path not in LIDAR]


def documented_overrides(page):
    """The options in each row of a page's ablation table."""
    text = (ROOT / 'docs' / page).read_text().partition('## Ablations')[2]
    variables = re.findall(r'^(\w+)=(\S+)$', text, re.M)
    for row in re.findall(r'^\|.*`((?:\$|model\.|train_dataloader\.)[^`]*=[^`]*)`', text, re.M):
        for name, value in variables:
            row = row.replace(f'${name}', value)
        yield parse_options(shlex.split(row))


def one_step(cfg):
    """The logged terms of a step, without a checkpoint or a validation."""
    runner = Runner.from_cfg(cfg)
    data = next(iter(runner.train_dataloader))
    return runner.model.train_step(data, runner.build_optim_wrapper(cfg.optim_wrapper))


def test_names_are_unique():
    # mim finds a config by its base name.
    names = [path.name for path in CONFIGS.rglob('*.py')]
    assert len(names) == len(set(names))


@pytest.mark.parametrize('path', LIDAR, ids=lambda path: path.stem)
def test_lidar_config(path, simulated, tmp_path):
    cfg = load_config(path, QUICK | {'work_dir': str(tmp_path)})
    if 'mmdet3d' not in path.name:
        cfg.merge_from_dict(NARROW)
    pair = cfg.train_dataloader.dataset
    for dataset in filter(None, [pair.source, pair.get('target')]):
        dataset.update(data_root=str(simulated / dataset.type.lower()), sequences=['00'])
    for objective in cfg.model.objectives.values():
        objective.pop('during', None)
    terms = one_step(cfg)
    assert terms['loss'] > 0
    assert {key.partition('.')[0] for key in terms} == {'loss', *cfg.model.objectives}


@pytest.mark.parametrize('path', IMAGE, ids=lambda path: path.stem)
def test_image_config(path, image_data, tmp_path):
    cfg = reduced(path, image_data, tmp_path, {'train_cfg.max_iters': 1})
    cfg.default_hooks.checkpoint = None
    for objective in cfg.model.objectives.values():
        objective.pop('during', None)
    logged = runs.train(cfg).message_hub.log_scalars
    for name in cfg.model.objectives:
        assert any(key.startswith(f'train/{name}.') for key in logged), name
    assert ('geometry' in cfg.model.objectives) == bool(
        re.match('ganda(?!-stage1|-depth)', path.name)
    )


def distinct(steps):
    return len({tuple((key, term.item()) for key, term in terms.items()) for terms in steps})


def test_cvkd_ablations_each_change_the_loss(simulated, tmp_path):
    rows = [{}, *documented_overrides('cvkd.md')]
    assert distinct(one_step(tiny_config(simulated, tmp_path, row)) for row in rows) == 14


def test_ganda_ablations_each_change_the_loss(image_data, tmp_path):
    rows = [{}, *documented_overrides('ganda.md')]
    configs = ['ganda-stage1' if 'model.objectives.depth' in row else 'ganda-proda' for row in rows]
    steps = (
        one_step(reduced(f'{name}_r101_synthia2cityscapes', image_data, tmp_path, row))
        for name, row in zip(configs, rows, strict=True)
    )
    assert distinct(steps) == len(rows) > 6


def test_paper_config_trains_on_real_scans(kitti, simulated, tmp_path):
    options = {
        'work_dir': str(tmp_path),
        'train_cfg.max_iters': 1,
        'train_dataloader.batch_size': 1,
        'val_dataloader.dataset.indices': 1,
        'default_hooks.checkpoint': None,
    }
    cfg = load_config(CVKD, QUICK | options, source_root=simulated / 'synlidar', target_root=kitti)
    runner = runs.train(cfg)
    assert runner.model.teacher.updates == 1
    assert 0 < runner.message_hub.get_scalar('train/cross_view.loss_kl_target').current() < 1
    assert 0 <= runner.message_hub.get_scalar('val/mIoU').current() <= 100
