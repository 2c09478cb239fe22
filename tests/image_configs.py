"""Shrink any image config so that it trains on the tiny data sets of ``image_helpers``."""

import json
from uuid import uuid4

import numpy as np
import torch
from helpers import CONFIGS, QUICK
from mmengine.registry import DATASETS, MODELS, init_default_scope

from mmuda_plugin.engine.config import load_config
from mmuda_plugin.image.data import stored

FOLDERS = dict(
    GTA5='gta5', SYNTHIA='synthia', Cityscapes='cityscapes', MVSSynth='mvs_synth', CamVid='camvid'
) | dict(ImageFolder='camvid/day_train', ACDC='acdc', DarkZurich='dark_zurich')
SMALLER = dict(
    ResizeView=dict(size=(128, 96)),
    RandomCropView=dict(size=(64, 64)),
    DistrustRows=dict(top=2, bottom=8),
    PatchMask=dict(patch=16),
    SampleCloud=dict(points=200, centres=(32, 16, 8, 4), neighbours=4),
    MiT=dict(num_layers=[1, 1, 1, 1], init_cfg=None),
    ResNet=dict(init_cfg=None),
    ResNetV1c=dict(init_cfg=None),
)


def nodes(tree):
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(child)


def write_maps(dataset, folder):
    """Random pseudo labels and depth for the images of a data set config."""
    unread = dict(labelled=False, depth=None, pseudo_labels=None)
    dataset, rng = DATASETS.build(dataset | unread), np.random.default_rng(0)
    classes = dataset.metainfo['classes']
    for index in range(len(dataset)):
        name = dataset.get_data_info(index)['name'] + '.png'
        stored.write_labels(folder / 'labels' / name, rng.integers(len(classes), size=(6, 8)))
        stored.write_confidence(folder / 'confidence' / name, rng.uniform(0.9, 1, (6, 8)))
        stored.write_depth(folder / 'depth' / name, rng.uniform(2, 50, (24, 32)))
    manifest = dict(format_version=1, classes=classes, complete=True)
    (folder / 'manifest.json').write_text(json.dumps(manifest))
    return str(folder)


def reduced(path, data, work_dir, options=()):
    """The config with a thin network and small crops, and stand-ins for earlier stages' files."""
    init_default_scope('mmseg')
    cfg = load_config(next(CONFIGS.glob(f'*/{path}.py')) if isinstance(path, str) else path)
    quick = {key: value for key, value in QUICK.items() if cfg.get(key.partition('.')[0])}
    quick |= {
        'work_dir': str(work_dir),
        'experiment_name': uuid4().hex,
        'log_level': 'ERROR',
        'train_dataloader.batch_size': 2,
    }
    cfg = load_config(cfg.filename, quick | dict(options))
    for node in nodes([*dict(cfg).values()]):
        node.update(SMALLER.get(node.get('type'), {}))
        if node.get('type') in FOLDERS:
            node['data_root'] = str(data / FOLDERS[node['type']])
        if node.get('rare_classes'):
            node['rare_classes']['min_pixels'] = 100
    student = cfg.model.student
    if student.backbone.get('depth') == 101:
        student.backbone.update(depth=50, stem_channels=4, base_channels=4)
        student.decode_head.in_channels = 128

    work_dir.mkdir(exist_ok=True)
    earlier = str(work_dir / 'earlier.pth')
    uses = [(node, 'checkpoint') for node in nodes(cfg.model.objectives)] + [(cfg, 'load_from')]
    for node, key in uses:
        if node.get(key):
            torch.save(MODELS.build(student).state_dict(), earlier)
            node[key] = earlier
    for domain in 'source', 'target':
        dataset = cfg.train_dataloader.dataset.get(domain) or {}
        for key in 'depth', 'pseudo_labels':
            if isinstance(dataset.get(key), str):
                dataset[key] = write_maps(dict(dataset), work_dir / f'{domain}_maps')
    return cfg
