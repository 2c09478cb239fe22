"""What every run gets from the plugin's commands, whichever bases its config has."""

import os

import torch
from mmengine.config import Config
from mmengine.device import get_device


def complete(cfg: Config) -> None:
    """Put the plugin's loop, sampler, hook and wrapper where the config has the stock ones."""
    cfg.setdefault('default_hooks', {})
    cfg.default_hooks.setdefault('work_dir', dict(type='WorkDirHook'))
    cfg.default_hooks.setdefault('class_count', dict(type='ClassCountHook'))
    cfg.default_hooks.setdefault('label_free', dict(type='LabelFreeHook'))
    for name in 'label_free', 'pictures':
        # mmengine takes None for its own hooks alone.
        if cfg.default_hooks.get(name) is None:
            cfg.default_hooks.pop(name, None)
    # By default the log would average the scores of classes such as "blossom" over validations.
    averaged = r'^(?!(IoU|share)\.).*(loss|time|grad_norm)'
    cfg.log_processor = {'mean_pattern': averaged, **(cfg.get('log_processor') or {})}
    # Under torchrun, processes without a launcher would each train alone in one work directory.
    if cfg.get('launcher', 'none') == 'none' and 'TORCHELASTIC_RUN_ID' in os.environ:
        cfg.launcher = 'pytorch'
    if cfg.model.get('type') == 'DomainAdaptor':
        cfg.setdefault('model_wrapper_cfg', dict(type='AdaptorDataParallel'))
    elif get_device() == 'cpu':
        cfg.setdefault('model_wrapper_cfg', dict(device_ids=None, broadcast_buffers=False))
    if cfg.get('train_dataloader') and cfg.get('train_cfg'):
        _resumable(cfg.train_dataloader, cfg.train_cfg)
        _fast(cfg)


def _resumable(loader: dict, loop: dict) -> None:
    by_iteration = loop.get('type') == 'IterBasedTrainLoop' or loop.get('by_epoch') is False
    if by_iteration and 'source' in loader.get('dataset', {}) and not loader.get('batch_sampler'):
        loop.pop('by_epoch', None)
        loop['type'] = 'ResumableTrainLoop'
        if loader.get('sampler', {}).get('type') in ('DefaultSampler', 'InfiniteSampler'):
            loader['sampler'] = dict(type='PairSampler')
        elif loader.get('sampler', {}).get('type') != 'PairSampler':
            loop['type'] = 'IterBasedTrainLoop'


def _fast(cfg: Config) -> None:
    cfg.train_dataloader.setdefault('pin_memory', get_device() == 'cuda')
    optimizer = (cfg.get('optim_wrapper') or {}).get('optimizer', {})
    # Earlier releases have no fused kernel for the CPU, and on CUDA refuse some gradients' strides.
    can_fuse = get_device() in ('cpu', 'cuda') and torch.__version__ >= '2.6'
    if can_fuse and optimizer.get('type') in ('Adam', 'AdamW') and not optimizer.get('foreach'):
        optimizer.setdefault('fused', True)
