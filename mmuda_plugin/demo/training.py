"""A real training run, shown as one progress bar."""

import io
import warnings
from contextlib import redirect_stdout
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm

from ..engine import runs


class _ProgressHook(Hook):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def after_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        self.bar.update()


def train_with_progress(cfg: Config, title: str) -> Runner:
    """Train ``cfg``. The usual log goes to the work directory alone."""
    with (
        tqdm(desc=title, total=cfg.train_cfg.max_iters, unit='step', mininterval=1) as bar,
        redirect_stdout(io.StringIO()),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter('ignore')
        return runs.train(cfg, _ProgressHook(bar))
