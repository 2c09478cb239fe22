"""A model and a data set that need neither host, so that a stage's process starts quickly."""

import os
import signal
import time
from pathlib import Path

import torch
from mmengine.evaluator import BaseMetric
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from mmengine.registry import DATASETS, HOOKS, METRICS, MODELS

from mmuda_plugin.engine import DomainPair

BASE = """
custom_imports = dict(imports=['recipe_toy'])
model = dict(type='Toy')
train_dataloader = dict(
    sampler=dict(type='PairSampler'), dataset=dict(type='ToyPair', source=dict(type='ToyData'))
)
val_dataloader = dict(sampler=dict(type='DefaultSampler'), dataset=dict(type='ToyData'))
val_cfg, val_evaluator = dict(), dict(type='ToyScore')
train_cfg = dict(by_epoch=False, max_iters=4)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.1, momentum=0.9))
default_hooks = dict(checkpoint=dict(type='CheckpointHook', by_epoch=False, interval=100))
custom_hooks = [dict(type='ToyWitness')]
log_processor = dict(by_epoch=False)
log_level = 'WARNING'
randomness = dict(seed=0)
"""
AFTER_FIRST = "earlier_stages = dict(weights=dict(config='first.py', into='load_from'))\n"


def write_recipes(folder, **texts):
    """first.py, second.py, which starts from its weights, and further children of the base."""
    (folder / 'toy.py').write_text(BASE)
    for name, text in (dict(first='', second=AFTER_FIRST) | texts).items():
        base = '' if text.startswith('_base_') else "_base_ = 'toy.py'\n"
        (folder / f'{name}.py').write_text(base + text)


def steps(work_dir, name):
    """The iterations that each run of a config took, over all attempts and ranks."""
    return [path.read_text().split() for path in sorted(work_dir.glob(f'{name}/*/steps.txt'))]


DATASETS.register_module('ToyPair', module=DomainPair)


@DATASETS.register_module()
class ToyData(torch.utils.data.Dataset):
    def __init__(self, labelled=True):
        self.metainfo = dict(classes=['1e3', 'a|b'])

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return dict(x=torch.rand(2) + index)


@MODELS.register_module()
class Toy(BaseModel):
    def __init__(self, explode=False):
        super().__init__()
        self.weight, self.explode = torch.nn.Parameter(torch.rand(2)), explode

    def forward(self, source=None, x=None, mode='loss'):
        if self.explode:
            raise FloatingPointError('It exploded.')
        if mode == 'loss':
            return dict(loss=(self.weight * source['x'][0] * torch.rand(2)).sin().sum())
        return [dict(score=self.weight.sum().item())]


@METRICS.register_module()
class ToyScore(BaseMetric):
    default_prefix = ''

    def process(self, data_batch, data_samples):
        self.results += data_samples

    def compute_metrics(self, results):
        return {'mIoU': results[0]['score'], 'IoU.1e3': 50.0, 'IoU.a|b': float('nan')}


@HOOKS.register_module()
class ToyWitness(Hook):
    """Notes each iteration. Given a file named `signal`, it signals `mmuda run` in the second."""

    def after_train_iter(self, runner, **_):
        folder = Path(runner.work_dir)
        with (folder / 'steps.txt').open('a') as file:
            print(runner.iter, file=file)
        if runner.iter == 1 and (order := folder.parents[1] / 'signal').exists():
            os.kill(os.getppid(), getattr(signal, order.read_text()))
            order.rename(order.with_name('pid')).write_text(str(os.getpid()))
            for _ in range(6000):
                if runner.train_loop._terminated:
                    break
                time.sleep(0.01)
