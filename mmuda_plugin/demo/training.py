"""Real training runs, each shown as one progress bar."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.registry import DATASETS, MODELS, init_default_scope
from mmengine.runner import Runner
from tqdm import tqdm

from ..cli import main
from ..compat.checkpoints import load_checkpoint
from ..engine import runs
from ..engine.config import load_config
from ..errors import check_number
from ..recipes.checks import quietly
from ..recipes.job import Job
from ..recipes.plan import plan
from ..recipes.processes import InProcess
from ..recipes.scheduler import Scheduler
from ..simulate.presets import write_preset


class _ProgressHook(Hook):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def before_train(self, runner: Runner) -> None:
        self.bar.update(runner.iter)

    def after_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        self.bar.update()


@dataclass
class Result:
    """A trained model's score, its first validation sample, and its prediction for that."""

    score: float
    sample: dict
    predicted: Any
    metainfo: dict
    cfg: Config


class Demo:
    """Simulates the two presets of a task in ``configs/small``, and trains its methods."""

    def __init__(
        self, task: str, presets: tuple[str, str], work_dir: Path, iterations: int | None
    ) -> None:
        self.task, self.work_dir, self.options = task, work_dir, {}
        if iterations is not None:
            check_number('--iterations', iterations, 1, whole=True)
            self.options['train_cfg.max_iters'] = iterations
        self.roots = [write_preset(name, work_dir / 'data' / name) for name in presets]
        self.results: dict[str, Result] = {}

    def train(self, titles: Mapping[str, str]) -> None:
        """Run the methods as recipes, and keep each one's result under its title."""
        methods = {f'{method}_{self.task}': method for method in titles}
        recipes = [f'mmuda_plugin::small/{name}.py' for name in methods]
        stages = plan(recipes, self.options, source_root=self.roots[0], target_root=self.roots[1])
        started = set()

        def start(job: Job, _slot: int) -> InProcess:
            started.add(job.stage)
            return InProcess(lambda: _work(job, titles[methods[job.stage.path.stem]]))

        scheduler = Scheduler(stages, self.work_dir, start, say=lambda _: None, in_process=True)
        scheduler.run()
        for stage in [stage for stage in stages if not stage.labelling]:
            method, job = methods[stage.path.stem], scheduler.finished[stage]
            if stage not in started:
                print(f'{titles[method]}: already trained, in {job.folder}', file=sys.stderr)
            self.results[titles[method]] = _result(job)
            _link(self.work_dir / method, job.folder)

    def predictions(self, field: str, key: str) -> dict[str, np.ndarray]:
        """Each model's predicted labels, under a caption with its score."""
        return {
            f'{title}: {result.score:.1f} mIoU': result.predicted.get(field).get(key).numpy()
            for title, result in self.results.items()
        }

    def report(self, scored_on: str, *pictures: Path) -> None:
        """Print the scores, and where the rest is."""
        first = next(iter(self.results.values()))
        print(f'\nmIoU on {scored_on} that no model has seen:')
        for title, result in self.results.items():
            gain = '' if result is first else f'  ({result.score - first.score:+.1f})'
            print(f'  {title:<16}{result.score:5.1f}{gain}')
        print('Pictures:', *pictures)
        print(f'Logs and checkpoints: {self.work_dir}')


def _work(job: Job, title: str) -> None:
    """Do a stage in this process. The usual log goes to its folder alone."""
    if job.stage.labelling:
        with quietly():
            return main(job.command())
    cfg = load_config(job.write_config())
    runs.enable_resume(cfg, None)
    with (
        tqdm(desc=title, total=cfg.train_cfg.max_iters, unit='step', mininterval=1) as bar,
        quietly(),
    ):
        runs.train(cfg, _ProgressHook(bar))


def _result(job: Job) -> Result:
    with quietly(), torch.no_grad():
        init_default_scope(job.cfg.default_scope)
        model, dataset = MODELS.build(job.cfg.model), DATASETS.build(job.cfg.val_dataloader.dataset)
        model.load_state_dict(load_checkpoint(str(job.result))['state_dict'])
        (predicted,) = model.to(get_device()).eval().test_step(pseudo_collate([dataset[0]]))
    return Result(job.scores['mIoU'], dataset[0], predicted.cpu(), dataset.metainfo, job.cfg)


def _link(name: Path, folder: Path) -> None:
    """Give the latest run a short name, unless that is taken or links are not possible."""
    with suppress(OSError):
        if name.is_symlink():
            name.unlink()
        name.symlink_to(folder.relative_to(name.parent.absolute()))
