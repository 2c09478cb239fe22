"""Real training runs, each shown as one progress bar."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm

from ..engine import runs
from ..engine.config import load_config
from ..errors import check_number
from ..simulate.presets import write_preset


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the hosts' logs and deprecation warnings off the terminal."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter('ignore')
        yield


class _ProgressHook(Hook):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def after_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        self.bar.update()


@dataclass
class Result:
    """A trained model's score, its first validation sample, and its prediction for that."""

    score: float
    sample: dict
    predicted: Any
    metainfo: dict
    checkpoint: str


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

    def config(self, method: str, options: Mapping[str, Any] | None = None) -> Config:
        """A method's config, on the simulated data."""
        return load_config(
            f'mmuda_plugin::small/{method}_{self.task}.py',
            {**self.options, 'work_dir': str(self.work_dir / method), **(options or {})},
            source_root=self.roots[0],
            target_root=self.roots[1],
        )

    def train(self, title: str, cfg: Config) -> Result:
        """Train and score ``cfg``. The usual log goes to its work directory alone."""
        with (
            tqdm(desc=title, total=cfg.train_cfg.max_iters, unit='step', mininterval=1) as bar,
            quietly(),
        ):
            runner = runs.train(cfg, _ProgressHook(bar))
        dataset = runner.val_dataloader.dataset
        with torch.no_grad():
            (predicted,) = runner.model.eval().test_step(pseudo_collate([dataset[0]]))
        score = runner.message_hub.get_scalar('val/mIoU').current()
        checkpoint = str(Path(cfg.work_dir, f'iter_{runner.iter}.pth'))
        result = Result(score, dataset[0], predicted.cpu(), dataset.metainfo, checkpoint)
        self.results[title] = result
        return result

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
