"""Every shipped config, and every override in the docs, takes a training step."""

import re
import shlex

import pytest
from helpers import CONFIGS, CVKD, QUICK, ROOT, tiny_config
from mmengine.runner import Runner

from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config, parse_options

SHIPPED = sorted(CONFIGS.glob('[!_]*/*.py'))
ABLATIONS = (ROOT / 'docs' / 'cvkd.md').read_text().partition('## Ablations')[2]
OVERRIDES = re.findall(r'^\|.*`((?:\$|model\.|train_dataloader\.)[^`]*=[^`]*)`', ABLATIONS, re.M)


def one_step(cfg):
    """The logged terms of a step, without a checkpoint or a validation."""
    runner = Runner.from_cfg(cfg)
    data = next(iter(runner.train_dataloader))
    return runner.model.train_step(data, runner.build_optim_wrapper(cfg.optim_wrapper))


def test_names_are_unique():
    # mim finds a config by its base name.
    names = [path.name for path in CONFIGS.rglob('*.py')]
    assert len(names) == len(set(names))


@pytest.mark.parametrize('path', SHIPPED, ids=lambda path: path.stem)
def test_config(path, simulated, tmp_path):
    cfg = load_config(path, QUICK | {'work_dir': str(tmp_path)})
    pair = cfg.train_dataloader.dataset
    for dataset in filter(None, [pair.source, pair.get('target')]):
        dataset.update(data_root=str(simulated / dataset.type.lower()), sequences=['00'])
    terms = one_step(cfg)
    assert terms['supervised.loss_ce'] > 0
    assert ('cross_view.loss_kl_target' in terms) == path.name.startswith('cvkd')


def test_documented_ablations_each_change_the_loss(simulated, tmp_path):
    assert len(OVERRIDES) == 13
    losses = {}
    for text in '', *OVERRIDES:
        words = shlex.split(text.replace('$CV', 'model.objectives.cross_view'))
        terms = one_step(tiny_config(simulated, tmp_path, parse_options(words)))
        losses[text] = tuple((key, term.item()) for key, term in terms.items())
    assert len(set(losses.values())) == len(losses)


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
