"""The image rows of the speed table: whole training steps, from the loader's output on.

A size is the side of the crops, with MiT-B5. ``256-shallow`` has one block in each stage.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.logging import MMLogger
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.registry import MODELS, OPTIMIZERS, init_default_scope
from speed_harness import Case, Row, Work
from speed_image_stock import StockDACS
from torch import Tensor

from mmuda_plugin.engine.config import load_config
from mmuda_plugin.image.class_mix import DistrustRows
from mmuda_plugin.image.data.views import pack
from mmuda_plugin.image.ganda import SampleCloud

CONFIGS = Path(__file__).parents[1] / 'configs'
DAFORMER = CONFIGS / 'daformer/daformer_mit-b5_synthia2cityscapes.py'
HRDA = CONFIGS / 'hrda/hrda_mit-b5_synthia2cityscapes.py'
GANDA = CONFIGS / 'ganda/ganda-daformer_mit-b5_synthia2cityscapes.py'
# Crops per domain: the papers' two, or one on a CPU, where both sides share the memory.
BATCH = 2 if torch.cuda.is_available() else 1


def build(path: Path, case: Case) -> tuple[Any, Any]:
    """A config and its ``DomainAdaptor``, with random weights."""
    cfg = load_config(path)
    init_default_scope(cfg.default_scope)
    MMLogger.get_current_instance().setLevel('ERROR')
    warnings.filterwarnings('ignore', module='mmseg')
    cfg.model.student.backbone.init_cfg = None
    if case.size.endswith('-shallow'):
        cfg.model.student.backbone.num_layers = [1, 1, 1, 1]
    # A fresh classifier is never sure of a pixel, and the pseudo labels should count.
    cfg.model.objectives.self_training.threshold = 0.06
    model = MODELS.build(cfg.model)
    model.init_weights()
    model.teacher.copy(model.student, model.extensions)
    # At a distance of zero, the direction of the feature distance's gradient would be noise.
    for weight in model.objectives['feature_distance'].parameters():
        weight.mul_(0.9)
    return cfg, model.train()


def crops(case: Case, clouds: bool) -> dict[str, dict]:
    """Both domains' batches: noise, with labels in 4x4 squares, on a slope of depth."""
    side, rng = int(case.size.removesuffix('-shallow')), np.random.default_rng(0)

    def view(source: bool) -> dict:
        view = dict(img=rng.integers(256, size=(side, side, 3), dtype=np.uint8), num_classes=19)
        view = DistrustRows(top=0, bottom=0 if source else side // 4)(view)
        if source:
            view['gt_seg_map'] = np.kron(
                rng.integers(19, size=(4, 4)), np.ones([side // 4] * 2, int)
            )
        if clouds:
            view['depth'] = np.linspace(80, 3, side, dtype=np.float32)[:, None].repeat(side, 1)
            view |= dict(intrinsics=(side, side, side / 2, side / 2), class_pixels=np.ones(19))
            view = SampleCloud()(view)
        return pack(view)

    return {
        name: pseudo_collate([view(name == 'source') for _ in range(BATCH)])
        for name in ('source', 'target')
    }


def _optimizer(cfg: Any, model: Any) -> torch.optim.Optimizer:
    """The config's, after a step with no gradient, so that its state is in every peak."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = OPTIMIZERS.build(dict(cfg.optim_wrapper.optimizer, params=weights))
    for weight in weights:
        weight.grad = torch.zeros_like(weight)
    optimizer.step()
    optimizer.zero_grad()
    return optimizer


def _work(case: Case, step: Callable[[], Tensor], model: Any, optimizer: Any) -> Work:
    torch.manual_seed(0)
    if not case.checking:
        return Work(lambda: [step()])

    def results() -> list[Tensor]:
        # After one step, Adam's average is a tenth of the gradient.
        losses, encoder = step(), set(model.student.backbone.parameters())
        averages: tuple[list, list] = [], []
        for weight in model.student.parameters():
            averages[weight in encoder].append(optimizer.state[weight]['exp_avg'].flatten())
        return [*losses, *map(torch.cat, averages)]

    return Work(results)


def our_step(path: Path, case: Case) -> Work:
    """From packed crops to updated student and teacher."""
    cfg, model = build(path, case)
    data, optimizer = crops(case, path == GANDA), _optimizer(cfg, model.to(case.device))
    wrapper = (AmpOptimWrapper if case.amp else OptimWrapper)(optimizer=optimizer)
    keys = 'supervised.loss_ce', 'feature_distance.loss', 'self_training.loss_ce'

    def step() -> Tensor:
        logged = model.train_step(data, wrapper)
        model.teacher.update(model.student, model.extensions)
        return torch.stack([logged[key] for key in keys])

    return _work(case, step, model, optimizer)


def stock_step(path: Path, case: Case) -> Work:
    """The same, always in float32."""
    cfg, model = build(path, case)
    model = StockDACS(model).to(case.device)
    model.preprocessor.to(case.device)
    data, optimizer = crops(case, False), _optimizer(cfg, model)
    return _work(case, partial(model.step, data, optimizer), model, optimizer)


ROWS = [
    *(
        Row(
            name.lower(),
            f'One {name} step, batch {BATCH}',
            partial(our_step, path),
            partial(stock_step, path),
            sizes=[side],
            small='256-shallow',
            # A ReLU or a pseudo label that rounding flips moves the gradient by more than 1e-3.
            tolerance=1e-2,
        )
        for name, path, side in (('DAFormer', DAFORMER, '512'), ('HRDA', HRDA, '1024'))
    ),
    Row(
        'geometry',
        f'`GeometryAware` on our DAFormer step, against that step, batch {BATCH}',
        partial(our_step, GANDA),
        partial(our_step, DAFORMER),
        sizes=['512'],
        small='256-shallow',
        tolerance=None,
    ),
]
