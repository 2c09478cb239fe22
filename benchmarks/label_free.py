"""Compare label-free ways to choose a checkpoint, by the true mIoU that each gives up.

Run from the repository: python benchmarks/label_free.py recommended_kitti16to64 --seeds 0 1
Each small config is validated every 100 steps. The table has all runs in the work directory.
"""

import argparse
import json
import time
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.hooks import Hook
from torch import Tensor

from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config, parse_options
from mmuda_plugin.engine.label_free import collapse, new_best
from mmuda_plugin.engine.metric import confusion_matrix

SCORES = 'teacher', 'view', 'information', 'density'
# Far too much entropy minimisation, from 60% of the run on.
COLLAPSE = dict(type='EntropyMinimization', weight=10, during=(0.6, 1))


def information(probabilities: Tensor) -> float:
    """The entropy of the mean of (N, K) probabilities, less the mean of their entropies."""
    spread, doubt = torch.special.entr(probabilities.mean(0)), torch.special.entr(probabilities)
    return (spread.sum() - doubt.sum(1).mean()).item()


def density(probabilities: Tensor, temperature: float = 0.05) -> float:
    """Soft neighbourhood density (Saito et al., 2021), on 4,000 of (N, K) probabilities."""
    unit = F.normalize(probabilities[:: max(1, len(probabilities) // 4000)], dim=1)
    similarity = (unit @ unit.T).fill_diagonal_(-1) / temperature
    return torch.special.entr(similarity.softmax(1)).sum(1).mean().item()


def agreement(one: Tensor, other: Tensor) -> float:
    """The mIoU between the predictions of two (N, K) tensors. A class that neither has counts 0."""
    counts = confusion_matrix(one.argmax(1), other.argmax(1), one.shape[1])
    hits = counts.diagonal()
    return (hits / (counts.sum(0) + counts.sum(1) - hits).clamp(min=1)).mean().item()


def _rows(samples: list, seed: int) -> Tensor:
    logits = samples[0].get('pts_seg_logits') or samples[0].seg_logits
    rows = next(iter(logits.values())).flatten(1).T
    return rows[np.random.default_rng(seed).integers(len(rows), size=8000)].float().softmax(1)


def _other_view(student: Any, data: dict) -> list:
    """With voxels 1.5 times as large, or an image three quarters the size."""
    preprocessor = student.data_preprocessor
    if size := getattr(preprocessor, 'voxel_size', None):
        preprocessor.voxel_size = 1.5 * size
        samples, preprocessor.voxel_size = student.test_step(data), size
        return samples
    images = F.interpolate(torch.stack(data['inputs']).float(), scale_factor=0.75, mode='bilinear')
    return student.test_step(data | {'inputs': list(images)})


class Candidates(Hook):
    """Notes all the scores at each validation, and the CPU time that validating takes."""

    def __init__(self) -> None:
        self.history: list[dict] = []
        self.seconds = 0.0

    def before_val_epoch(self, runner: Any) -> None:
        self.parts: list[list[Tensor]] = []
        self.seconds -= time.process_time()

    def after_val_iter(self, runner: Any, batch_idx: int, data_batch: dict, outputs: list) -> None:
        model = runner.model
        found = [outputs, _other_view(model.student, deepcopy(data_batch))]
        if model.teacher is not None:
            found.append(model.teacher.segmentor.test_step(deepcopy(data_batch)))
        self.parts.append([_rows(samples, batch_idx) for samples in found])

    def after_val_epoch(self, runner: Any, metrics: dict) -> None:
        own, view, *teacher = map(torch.cat, zip(*self.parts, strict=True))
        scores = dict(view=agreement(own, view), information=information(own), density=density(own))
        scores |= {'teacher': agreement(own, *teacher)} if teacher else {}
        self.history.append(metrics | scores | {'iteration': runner.iter})
        self.seconds += time.process_time()


def train(name: str, options: dict, folder: Path) -> None:
    options = options | {'train_cfg.val_interval': 100, 'work_dir': str(folder)}
    start, hook = time.process_time(), Candidates()
    runs.train(load_config(f'mmuda_plugin::small/{name}.py', options), hook)
    minutes = (time.process_time() - start - hook.seconds) / 60
    record = dict(history=hook.history, training_minutes=minutes)
    (folder / 'candidates.json').write_text(json.dumps(record))


def kept(history: list[dict]) -> tuple[dict, int]:
    """The validation that ``LabelFreeHook`` ends with, and how many it warns of."""
    best, warnings = {'label_free': 0.0}, 0
    for step in history:
        warnings += bool(collapse(step, best))
        best = new_best(step, best) or best
    return best, warnings


def print_table(work_dir: Path) -> None:
    columns = 'Run', 'Best mIoU', 'label_free', 'last', *SCORES, 'Warnings'
    print(f'| {" | ".join(columns)} |\n{"|---" * len(columns)}|')
    for path in sorted(work_dir.glob('*/candidates.json')):
        history = json.loads(path.read_text())['history']
        best, (ours, warnings) = max(step['mIoU'] for step in history), kept(history)
        cells = [path.parent.name, *(f'{x:.1f}' for x in (best, best - ours['mIoU']))]
        for key in 'iteration', *SCORES:
            chosen = max(history, key=lambda step, key=key: step.get(key, 0))
            cells.append(f'{best - chosen["mIoU"]:.1f}' if key in chosen else '-')
        print(f'| {" | ".join(cells)} | {warnings} |')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('names', nargs='*', help='files in configs/small, without .py')
    parser.add_argument('--seeds', nargs='+', type=int, default=[0])
    parser.add_argument('--collapse', action='store_true', help='make the runs collapse')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/label_free'))
    parser.add_argument('--cfg-options', nargs='+', default=[], metavar='KEY=VALUE')
    args = parser.parse_args()
    options = parse_options(args.cfg_options)
    options |= {'model.objectives.entropy': COLLAPSE} if args.collapse else {}
    for name in args.names:
        for seed in args.seeds:
            folder = args.work_dir / f'{name}-{seed}{"-collapse" * args.collapse}'
            train(name, options | {'randomness.seed': seed}, folder)
    print_table(args.work_dir)


if __name__ == '__main__':
    main()
