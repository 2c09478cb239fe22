"""Pictures of what a training step learns from."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import singledispatch
from typing import Any

import numpy as np
import torch
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor, nn

from .. import pictures
from ..errors import check_number
from .hooks import unwrapped_model

_PER_RUN, _LEAST_INTERVAL = 10, 25

DEPTH_HEADS: dict[type, Callable[[Tensor], Tensor]] = {}
"""For each kind of module that predicts depth, what turns its output into (B, H, W) metres."""


@singledispatch
def batch_canvas(batch: Any) -> pictures.Canvas | None:
    """The canvas of a batch's first sample. Each modality registers its own."""
    return None


@HOOKS.register_module()
class PictureHook(Hook):
    """Gives the visualiser a sheet of a step's inputs, labels, pseudo labels, mixes and depth.

    It draws only what the step has computed anyway, so training is the same without it.

    Args:
        interval: Iterations between two sheets. By default a tenth of the run, and at least 25.
            0 is for none, as a bare Runner cannot take ``None`` in place of this hook.
    """

    def __init__(self, *, interval: int | None = None) -> None:
        if interval is not None:
            check_number('PictureHook: interval', interval, 0, whole=True)
        self.interval = interval
        self._sheet: _Sheet | None = None
        self._watching = ExitStack()

    @master_only
    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        usual = max(runner.max_iters // _PER_RUN, _LEAST_INTERVAL)
        interval = usual if self.interval is None else self.interval
        model = unwrapped_model(runner)
        if not (self.every_n_train_iters(runner, interval) and hasattr(model, 'watcher')):
            return
        if 'palette' not in (metainfo := runner.train_dataloader.dataset.metainfo):
            return runner.logger.warning("PictureHook needs a palette in the source's metainfo.")
        self._sheet = sheet = _Sheet(metainfo)
        model.watcher = sheet.see_step
        self._watching.callback(setattr, model, 'watcher', None)
        for part in model.modules():
            if type(part) in DEPTH_HEADS:
                self._watching.enter_context(part.register_forward_hook(sheet.see_depth))

    def after_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        self._watching.close()
        sheet, self._sheet = self._sheet, None
        if sheet is None or not sheet.rows:
            return
        if not runner.visualizer._vis_backends:
            runner.logger.warning(
                'PictureHook has nowhere to save. Set visualizer.vis_backends to '
                "[dict(type='LocalVisBackend')], or default_hooks.pictures.interval to 0."
            )
        figure = pictures.sheet(list(sheet.rows.values()), pictures.class_keys(sheet.metainfo))
        runner.visualizer.add_image('training', pictures.render(figure), runner.iter + 1)


class _Sheet:
    """A row for each batch that the step uses. Only finished pictures are kept."""

    def __init__(self, metainfo: dict) -> None:
        self.metainfo = metainfo
        self.rows: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        self._drawn: set[tuple[str, str]] = set()
        self._depth: np.ndarray | None = None

    def see_depth(self, head: nn.Module, _inputs: Any, output: Tensor) -> None:
        self._depth = DEPTH_HEADS[type(head)](output.detach()[:1].float())[0].cpu().numpy()

    @torch.no_grad()
    def see_step(self, step: Any) -> None:
        for name, batch in step.batches.items():
            known = step.at_hand(name)
            new = {key: known[key] for key in known if (name, key) not in self._drawn}
            if new and (canvas := batch_canvas(batch)):
                self._drawn |= {(name, key) for key in new}
                panels = self._panels(canvas, batch, new)
                # A batch that is made from the target has its samples, but not their depth.
                if name in ('source', 'target'):
                    panels |= _depth_panels(canvas.depth, self._depth if 'student' in new else None)
                self.rows[name] |= {f'{name}: {title}': panels[title] for title in panels}
        self._depth = None

    def _panels(self, canvas: pictures.Canvas, batch: Any, known: dict) -> dict[str, np.ndarray]:
        def classes(labels: np.ndarray) -> np.ndarray:
            return canvas.draw(pictures.label_colours(labels, self.metainfo['palette']))

        panels = {'input': canvas.input()}
        labels, weights = known.get('pseudo_labels', (batch.labels, batch.weights))
        if labels is not None:
            title = 'pseudo labels' if 'pseudo_labels' in known else 'labels'
            panels[title] = classes(canvas.first(labels))
        elif 'teacher' in known:
            panels['teacher'] = classes(canvas.predicted(known['teacher'].logits))
        if weights is not None:
            shares = canvas.first(weights.float())
            panels[f'weights (mean {shares.mean():.2f})'] = canvas.draw(
                pictures.share_colours(shares)
            )
        if 'student' in known:
            panels['student'] = classes(canvas.predicted(known['student'].logits))
        return panels


def _depth_panels(given: np.ndarray | None, predicted: np.ndarray | None) -> dict[str, np.ndarray]:
    """On one scale, that of the given map. It has no unit, as CorDA's maps may be disparities."""
    if given is None or not (known := given[np.isfinite(given) & (given > 0)]).size:
        return {}
    low, high = np.quantile(known, [0.01, 0.99]) * (0.99, 1.01)
    maps = {f'depth (red {low:.3g}, blue {high:.3g})': given, 'predicted depth': predicted}
    return {
        title: pictures.depth_colours(depth, (low, high))
        for title, depth in maps.items()
        if depth is not None
    }
