"""A score that needs no labels, and the hook that keeps the best checkpoint by it."""

import math
from pathlib import Path

import numpy as np
import torch
from mmengine.dist import master_only
from mmengine.hooks import CheckpointHook, Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmengine.runner.checkpoint import CheckpointLoader
from scipy.stats import entropy
from torch import Tensor

from ..compat.checkpoint_files import saved_step

_BEST = 'best_label_free_iter_{}.pth'
_SAMPLED = 20_000
# A class is lost if its share, in percent, falls to a fifth. Rare ones come and go in any run.
_RARE, _LARGE, _LEFT = 0.1, 5.0, 0.2
_TIE, _CLEAR_GAIN = 0.99, 1.3


def prediction_sums(logits: Tensor) -> Tensor:
    """(3, K) sums over (K, ...) logits, estimated from an even sample of the elements.

    The rows are each class's predictions, its probability in those, and its probability in all.
    """
    # An odd stride does not keep to the same few columns of an image.
    stride = logits[0].numel() // _SAMPLED | 1
    probabilities = logits.flatten(1)[:, ::stride].float().softmax(0)
    classes = torch.arange(len(logits), device=logits.device)[:, None]
    chosen = probabilities.argmax(0) == classes
    return stride * torch.stack([chosen, chosen * probabilities, probabilities]).sum(2)


def label_free_score(sums: np.ndarray) -> float:
    """The mIoU that the model expects of itself, times the evenness of its classes. 0 to 1.

    The first takes the probabilities for the truth. It rises as a model learns, but also as it
    grows sure of a few classes, which the second, the shares' entropy over log K, works against.
    """
    predicted, hits, present = sums
    expected_iou = hits / (predicted + present - hits).clip(min=1e-9)
    return float(expected_iou.mean() * entropy(predicted) / math.log(max(len(predicted), 2)))


def collapse(now: dict[str, float], best: dict[str, float]) -> str | None:
    """What shows that a run has collapsed, from two validations' ``label_free`` and shares."""
    shares = {key.removeprefix('share.'): now[key] for key in now if key.startswith('share.')}
    if math.isnan(now['label_free']):
        return 'its predictions are NaN'
    if len(shares) > 1 and max(shares.values()) == 100:
        return f'it predicts nothing but {max(shares, key=shares.__getitem__)}'
    before = {name: best.get(f'share.{name}', 0) for name in shares}
    lost = [
        name for name in shares if before[name] >= _RARE and shares[name] < _LEFT * before[name]
    ]
    is_much = len(lost) >= max(2, len(shares) / 6) or any(before[name] >= _LARGE for name in lost)
    # The score need not fall, as the model grows surer of the classes that are left.
    if is_much and now['label_free'] < _CLEAR_GAIN * best['label_free']:
        return f'it has all but stopped predicting {", ".join(lost)}'
    return None


def new_best(now: dict[str, float], best: dict[str, float]) -> dict[str, float] | None:
    """What to remember if ``now`` replaces ``best``. Of two that nearly tie, the later wins."""
    peak = best['label_free']
    # Until one has scored above 0, any is better than none.
    if now['label_free'] >= _TIE * peak and not (peak and collapse(now, best)):
        return now | {'label_free': max(now['label_free'], peak)}
    return None


def best_checkpoints(work_dir: str | Path) -> list[Path]:
    """The last is the best. There are two only if a run was killed while it replaced one."""
    return sorted(Path(work_dir).glob(_BEST.format('*')), key=saved_step)


@HOOKS.register_module()
class LabelFreeHook(Hook):
    """Keeps the checkpoint with the highest ``label_free``, and warns of and skips a collapse."""

    _best: dict[str, float] | None = None
    _is_training = False

    def before_train(self, runner: Runner) -> None:
        self._is_training = True

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        if not (self._is_training and metrics and 'label_free' in metrics):
            return
        now = {key: metrics[key] for key in metrics if key.startswith(('label_free', 'share.'))}
        kept = best_checkpoints(runner.work_dir)
        if self._best is None and kept:
            # A resumed run. Its last checkpoint is from before that iteration's validation.
            self._best = CheckpointLoader.load_checkpoint(str(kept[-1]), 'cpu')['meta']['scores']
        best = self._best or {'label_free': 0.0}
        if sign := collapse(now, best):
            runner.logger.warning(
                f'Training may have collapsed: {sign}. If it does not recover, lower the learning '
                'rate or the weights of the objectives on the target.'
            )
        if better := new_best(now, best):
            self._best = better
            if any(isinstance(hook, CheckpointHook) for hook in runner.hooks):
                self._keep(runner, kept)
        elif kept:
            runner.logger.info(f'{kept[-1].name} is still the best by label_free.')

    def _keep(self, runner: Runner, earlier: list[Path]) -> None:
        name = _BEST.format(runner.iter)
        meta = dict(epoch=runner.epoch, iter=runner.iter, scores=self._best)
        options = dict(save_optimizer=False, save_param_scheduler=False, by_epoch=False)
        runner.save_checkpoint(runner.work_dir, name, meta=meta, **options)
        for path in earlier:
            if path.name != name:
                path.unlink()
        runner.logger.info(f'{name} is now the best by label_free.')
