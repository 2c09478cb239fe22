"""Train and test, on the standard ``Runner``."""

from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.registry import DATASETS
from mmengine.runner import Runner

from ..compat.checkpoint_files import latest_checkpoint
from ..errors import InputError, WeightsError
from .defaults import complete
from .spelling import constructor_arguments, naming_misspellings
from .trained import SUPERVISED, chosen_checkpoint
from .work_dir import claimed


def train(cfg: Config, *hooks: Hook) -> Runner:
    """Train, and write the last validation's scores to ``metrics.json`` in the work directory."""
    with claimed(cfg.work_dir), _runner(cfg) as runner:
        for hook in hooks:
            runner.register_hook(hook)
        runner.train()
    return runner


def test(cfg: Config, checkpoint: str) -> dict[str, float]:
    """Score a checkpoint, and write the scores to ``metrics.json`` in the work directory."""
    cfg.load_from, cfg.resume = chosen_checkpoint(checkpoint), False
    dataset = cfg.test_dataloader.dataset
    # The hosts' data sets are in their own registries, and always read labels.
    kind = DATASETS.module_dict.get(dataset.type)
    if kind is not None and 'labelled' in constructor_arguments(kind):
        dataset.labelled = True
    if cfg.model.type != 'DomainAdaptor':
        # The wrapper takes the student from any checkpoint, and refuses weights that do not fit.
        cfg.model = dict(type='DomainAdaptor', student=cfg.model, objectives=SUPERVISED)
    with _runner(cfg) as runner:
        return runner.test()


@contextmanager
def _runner(cfg: Config) -> Iterator[Runner]:
    complete(cfg)
    try:
        with naming_misspellings(cfg):
            yield Runner.from_cfg(cfg)
    except WeightsError as error:
        if not cfg.get('load_from'):
            raise
        raise InputError(f'{cfg.load_from}: {error}') from error


def enable_amp(cfg: Config) -> None:
    """Train in mixed precision."""
    if get_device() == 'cpu':
        raise InputError('--amp needs a GPU, and torch finds none. Leave the flag out.')
    cfg.optim_wrapper.type = 'AmpOptimWrapper'
    cfg.optim_wrapper.setdefault('loss_scale', 'dynamic')


def enable_resume(cfg: Config, checkpoint: str | None) -> None:
    """Continue from ``checkpoint``, or the latest. With neither, start from ``load_from``."""
    if checkpoint := checkpoint or latest_checkpoint(cfg.work_dir):
        cfg.resume, cfg.load_from = True, checkpoint
