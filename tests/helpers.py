from pathlib import Path
from uuid import uuid4

import torch

from mmuda_plugin.engine.config import load_config

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / 'configs'
KITTI = ROOT / 'data' / 'semantickitti'
CVKD = CONFIGS / 'cvkd' / 'cvkd_minkunet34_synlidar2semantickitti.py'
SOURCE_ONLY = CONFIGS / 'source_only' / 'source-only_minkunet34_synlidar2semantickitti.py'

NARROW = {
    'model.student.backbone.stem_channels': 8,
    'model.student.backbone.stem_kernel': 3,
    'model.student.backbone.channels': [8] * 8,
    'model.student.backbone.blocks': [1] * 8,
    'model.student.decode_head.channels': 8,
}
QUICK = {
    'train_cfg.max_iters': 2,
    'train_dataloader.num_workers': 0,
    'val_dataloader.num_workers': 0,
    'test_dataloader.num_workers': 0,
    'log_level': 'ERROR',
}


def tiny_config(data, work_dir, options=(), path=CVKD):
    """A paper config with a tiny network, for two steps on the simulated scans."""
    options = (
        NARROW | QUICK | {'work_dir': str(work_dir), 'experiment_name': uuid4().hex} | dict(options)
    )
    roots = dict(source_root=data / 'synlidar', target_root=data / 'semantickitti')
    return load_config(path, options, **roots)


def random_voxels(seed, scans=2, count=200, low=(-7, -4, -3), extent=(13, 9, 7)):
    """Distinct (N, 4) coordinates, grouped by scan and shuffled within each."""
    generator = torch.Generator().manual_seed(seed)
    grid = torch.cartesian_prod(*[torch.arange(a, a + n) for a, n in zip(low, extent, strict=True)])
    parts = [grid[torch.randperm(len(grid), generator=generator)[:count]] for _ in range(scans)]
    return torch.cat(
        [torch.nn.functional.pad(part, (1, 0), value=scan) for scan, part in enumerate(parts)]
    ).int()


def same_state(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


class Call:
    """Unpickling this calls a function."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call
