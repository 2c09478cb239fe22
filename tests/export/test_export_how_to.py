"""Run the blocks of docs/how-to.md, with only sizes and paths added to their commands."""

import json
import re
import shlex
import sys
from uuid import uuid4

import pytest
import torch
from helpers import NARROW, QUICK, ROOT
from mmengine.registry import MODELS

from mmuda_plugin.cli import main
from mmuda_plugin.compat.checkpoints import load_checkpoint

PAGE = (ROOT / 'docs' / 'how-to.md').read_text()
FILES = dict(re.findall(r'```python\n# (\S+)\n(.*?)```', PAGE, re.S))
COMMANDS = {line.split()[-1]: line for line in re.findall(r'```sh\n(.*?)\n```', PAGE, re.S)}


@pytest.fixture
def follow(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)

    def run(config, source, target, options):
        before, _, command = COMMANDS[config].partition('mmuda ')
        if before == 'PYTHONPATH=. ':
            monkeypatch.syspath_prepend(tmp_path)
        options = QUICK | options | {'experiment_name': f'n{uuid4().hex}'}
        options |= {'default_hooks.logger.interval': 1, 'val_dataloader.dataset.indices': 1}
        roots = ['--source-root', str(source), '--target-root', str(target), '--work-dir', 'run']
        pairs = [f'{key}={value}' for key, value in options.items()]
        main([*shlex.split(command), *roots, '--cfg-options', *pairs])
        log = next(tmp_path.glob('run/*/vis_data/scalars.json')).read_text().splitlines()
        last = max(tmp_path.glob('run/iter_*.pth'))
        return json.loads(log[0]), load_checkpoint(str(last))['state_dict']

    yield run
    sys.modules.pop('consistency', None)
    MODELS.module_dict.pop('ConfidentConsistency', None)


def test_every_block_is_run_here():
    assert len(FILES) == PAGE.count('```python')
    assert {*COMMANDS} == {'with_consistency.py', 'daformer_swin.py', 'cvkd_mmdet3d.py'}
    assert {*FILES} == {*COMMANDS, 'consistency.py'}
    assert (FILES['consistency.py'] + FILES['with_consistency.py']).count('\n') < 30


def test_an_objective_from_outside(follow, simulated, tmp_path):
    options = NARROW | {'model.objectives.consistency.threshold': 0}
    logged, _ = follow(
        'with_consistency.py', simulated / 'synlidar', simulated / 'semantickitti', options
    )
    assert logged['consistency.share'] == 1 and logged['consistency.loss'] > 0

    narrow = [f'{key}={value}' for key, value in NARROW.items()]
    main(['export', 'with_consistency.py', 'run', '--out', 'out', '--cfg-options', *narrow])
    assert 'onsistency' not in (tmp_path / 'out' / 'config.py').read_text()


def test_another_image_backbone(follow, image_data, tmp_path):
    from mmseg.models import SwinTransformer

    size = dict(embed_dims=24, depths=[1, 1, 1, 1])
    weights = SwinTransformer(**size).state_dict()
    torch.save(weights, 'swin.pth')
    options = {f'model.student.backbone.{key}': value for key, value in size.items()} | {
        'model.student.backbone.init_cfg.checkpoint': 'swin.pth',
        'model.student.decode_head.in_channels': [24, 48, 96, 192],
        'model.student.decode_head.channels': 8,
        'model.student.decode_head.embed_channels': 8,
        'train_cfg.max_iters': 1,
        'train_dataloader.dataset.rare_classes.min_pixels': 100,
        'val_dataloader.dataset.pipeline.0.size': (128, 96),
    }
    for domain in 'source', 'target':
        options[f'train_dataloader.dataset.{domain}.pipeline.0.size'] = 192, 144
        options[f'train_dataloader.dataset.{domain}.pipeline.1.size'] = 64, 144
    logged, state = follow(
        'daformer_swin.py', image_data / 'gta5', image_data / 'cityscapes', options
    )
    assert logged['self_training.confident'] >= 0
    key = 'stages.2.blocks.0.attn.w_msa.qkv.weight'
    torch.testing.assert_close(state[f'student.backbone.{key}'], weights[key], atol=1e-4, rtol=0)
    # The head's widths on the page are those of the page's backbone.
    assert 'embed_dims=96' in FILES['daformer_swin.py']
    assert f'in_channels={[96 * 2**stage for stage in range(4)]}' in FILES['daformer_swin.py']


def test_another_lidar_backbone(follow, simulated):
    options = {'train_cfg.max_iters': 1}
    logged, state = follow(
        'cvkd_mmdet3d.py', simulated / 'synlidar', simulated / 'semantickitti', options
    )
    assert any(key.startswith('cross_view.loss') for key in logged)
    assert any(key.startswith('student.backbone.decoder.3.1.') for key in state)
