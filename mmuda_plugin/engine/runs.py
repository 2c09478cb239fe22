"""Train and test, on the standard ``Runner``."""

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.runner import Runner, find_latest_checkpoint

from ..errors import InputError
from .hooks import WorkDirHook


def train(cfg: Config, *hooks: Hook) -> Runner:
    """Train, and write the last validation's scores to ``metrics.json`` in the work directory."""
    runner = _runner(cfg, *hooks)
    runner.train()
    return runner


def test(cfg: Config, checkpoint: str) -> dict[str, float]:
    """Score a checkpoint, and write the scores to ``metrics.json`` in the work directory."""
    cfg.merge_from_dict(
        {'load_from': checkpoint, 'resume': False, 'test_dataloader.dataset.labelled': True}
    )
    if cfg.model.type != 'DomainAdaptor':
        # The wrapper takes the student from any checkpoint, and refuses weights that do not fit.
        objectives = dict(supervised=dict(type='Supervised'))
        cfg.model = dict(type='DomainAdaptor', student=cfg.model, objectives=objectives)
    return _runner(cfg).test()


def _runner(cfg: Config, *hooks: Hook) -> Runner:
    runner = Runner.from_cfg(cfg)
    for hook in WorkDirHook(), *hooks:
        runner.register_hook(hook)
    return runner


def enable_amp(cfg: Config) -> None:
    """Train in mixed precision."""
    if get_device() == 'cpu':
        raise InputError('--amp needs a GPU, and torch finds none. Leave the flag out.')
    cfg.optim_wrapper.type = 'AmpOptimWrapper'
    # The scaler cannot skip a fused step from outside, and the teacher would count it.
    cfg.optim_wrapper.optimizer.pop('fused', None)
    cfg.optim_wrapper.setdefault('loss_scale', 'dynamic')


def enable_resume(cfg: Config, checkpoint: str | None) -> None:
    """Continue from ``checkpoint``, or the latest. With neither, start from ``load_from``."""
    if checkpoint := checkpoint or find_latest_checkpoint(cfg.work_dir):
        cfg.resume, cfg.load_from = True, checkpoint
