"""The LiDAR rows of the speed table.

A size is a number of simulated points per scan, or ``real`` for SemanticKITTI's scans.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample
from mmengine.dataset import pseudo_collate
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.registry import MODELS, OPTIMIZERS, init_default_scope
from speed_harness import Case, Row, Work
from stock_lidar import StockCVKD, collate, quantize, stock_backbone
from torch import Tensor, nn

from mmuda_plugin.engine.config import load_config
from mmuda_plugin.lidar import DualVoxelize
from mmuda_plugin.lidar.scan_files import read_points
from mmuda_plugin.lidar.scans import pack, with_points
from mmuda_plugin.lidar.voxelize import usable_rows, voxelize
from mmuda_plugin.simulate import Lidar, make_street, scan
from mmuda_plugin.sparse.builtin import BuiltinPyramid

ROOT = Path(__file__).parents[1]
PAPER = ROOT / 'configs/cvkd/cvkd_minkunet34_synlidar2semantickitti.py'
NARROW = ROOT / 'configs/small/cvkd_kitti16to64.py'
KITTI = ROOT / 'data/semantickitti/sequences'
_FIRST = KITTI / '08/velodyne/000000.bin'
REAL = 'real' if _FIRST.is_file() else '120000'


def load_scans(size: str, count: int = 1) -> list[np.ndarray]:
    """(P, 4) scans. A simulated sensor's beams and columns grow together with the size."""
    if size == 'real':
        paths = [_FIRST, *sorted(KITTI.glob('0[0-7]/velodyne/000000.bin'))]
        scans = [read_points(path) for path in islice(cycle(paths), count)]
        return [points[usable_rows(points)] for points in scans]
    beams = max(1, round((int(size) / 30) ** 0.5))
    lidar, street = Lidar.uniform(beams, columns=int(size) // beams), make_street(0)
    poses, rng = street.poses[:: len(street.poses) // count], np.random.default_rng(0)
    return [scan(street, lidar, pose, rng).points for pose in poses[:count]]


def build(path: Path) -> tuple[Any, Any]:
    """A config and its ``DomainAdaptor``."""
    cfg = load_config(path)
    init_default_scope(cfg.default_scope)
    return cfg, MODELS.build(cfg.model)


def forward_flops(backbone: nn.Module, features: Tensor, coords: Tensor) -> float:
    """Twice the multiply-adds of a ``MinkUNet34``'s convolutions and shortcuts."""
    pyramid, total = BuiltinPyramid(coords.cpu()), 0
    stages = [backbone.stem]
    for stage in range(1, 9):
        stages += [getattr(backbone, f'entry{stage}'), getattr(backbone, f'block{stage}')]
    level = 0
    for layer in (layer for stage in stages for layer in stage.modules()):
        if hasattr(layer, 'levels_down'):
            pairs = pyramid.kernel_map(level, level + layer.levels_down, layer.kernel_size)
            total += len(pairs.inputs) * layer.in_channels * layer.out_channels
            level += layer.levels_down
        elif isinstance(layer, nn.Linear):
            total += len(pyramid.batch_index(level)) * layer.weight.numel()
    return 2 * total


def _one_scan(points: np.ndarray, student: Any) -> tuple[Tensor, Tensor]:
    settings = student.data_preprocessor
    return collate([points], quantize(points, settings.voxel_size, [1]), settings.features)


def backbone(path: Path, stock: bool, case: Case) -> Work:
    """Forward and backward, with the maps built anew each time."""
    student = build(path)[1].student
    inputs = [part.to(case.device) for part in _one_scan(*load_scans(case.size), student)]
    network = (stock_backbone(student.backbone) if stock else student.backbone).to(case.device)

    def run() -> list[Tensor]:
        network.zero_grad()
        with torch.autocast(case.device.type, enabled=case.amp):
            out = network(*inputs)
        out.float().square().mean().backward()
        return [out.detach(), next(network.parameters()).grad]

    return Work(run, None if stock else lambda: 3 * forward_flops(network, *inputs))


def _scan(points: np.ndarray, classes: int, **more: Any) -> dict:
    return with_points(dict(lidar_path='', num_classes=classes, **more), points)


def prediction(stock: bool, case: Case) -> Work:
    """From a scan's file to a label per point, on the host."""
    student, (points,) = build(PAPER)[1].student, load_scans(case.size)
    file = tempfile.NamedTemporaryFile(suffix='.bin')  # noqa: SIM115
    points.tofile(file.name)
    if stock:
        student.backbone = stock_backbone(student.backbone)
    student.to(case.device).eval()

    def ours(points: np.ndarray) -> list[Det3DDataSample]:
        with torch.autocast(case.device.type, enabled=case.amp):
            return student.test_step(pseudo_collate([pack(_scan(points, 19))]))

    def plain(points: np.ndarray) -> list[Det3DDataSample]:
        # What mmdet3d's preprocessor does, which cannot itself run without CUDA.
        settings = student.data_preprocessor
        (view,) = quantize(points, settings.voxel_size, [1])
        voxels, coors = (t.to(case.device) for t in collate([points], [view], settings.features))
        sample = Det3DDataSample(batch_idx=coors[:, 0])
        sample.point2voxel_map = torch.from_numpy(view.of_point).to(case.device)
        return student.predict(dict(voxels=dict(voxels=voxels, coors=coors)), [sample])

    @torch.no_grad()
    def run() -> list[Tensor]:
        (sample,) = (plain if stock else ours)(read_points(file.name))
        return [sample.pred_pts_seg.pts_semantic_mask.cpu(), sample.pts_seg_logits.pts_seg_logits]

    return Work(run, lambda: forward_flops(student.backbone, *_one_scan(points, student)))


def _domains(cfg: Any, size: str) -> dict[str, list[tuple[np.ndarray, np.ndarray]]]:
    """A batch of scans with random labels for each domain."""
    count, classes = cfg.train_dataloader.batch_size, cfg.model.student.decode_head.num_classes
    rng = np.random.default_rng(0)
    scans = [(p, rng.integers(classes, size=len(p))) for p in load_scans(size, 2 * count)]
    return dict(source=scans[:count], target=scans[count:])


def _step_work(case: Case, model: nn.Module, step: Callable, optimizer: Any) -> Callable:
    if case.checking:
        # Batch statistics differ on purpose: ours are over both views.
        for module in model.modules():
            module.training &= not isinstance(module, nn.BatchNorm1d)
    # After one step, Adam's average is a tenth of the gradient.
    return lambda: [step(), optimizer.state[next(model.student.parameters())]['exp_avg']]


def our_step(path: Path, case: Case) -> Work:
    """From voxelised scans to updated student and teacher."""
    cfg, model = build(path)
    model.to(case.device)
    preprocessor, classes = model.student.data_preprocessor, model.student.decode_head.num_classes
    views = DualVoxelize(voxel_size=preprocessor.voxel_size)
    data = {
        name: pseudo_collate(
            [pack(views(_scan(points, classes, pts_semantic_mask=y))) for points, y in scans]
        )
        for name, scans in _domains(cfg, case.size).items()
    }
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = OPTIMIZERS.build(dict(cfg.optim_wrapper.optimizer, params=weights))
    wrapper = (AmpOptimWrapper if case.amp else OptimWrapper)(optimizer=optimizer)

    def step() -> Tensor:
        loss = model.train_step(data, wrapper)['loss']
        model.teacher.update(model.student, model.extensions)
        return loss

    def flops() -> float:
        batches = model.data_preprocessor(data, True)['inputs']
        model.objectives['cross_view'].prepare(batches)
        inputs = [batch.inputs['voxels'].values() for batch in batches.values()]
        return 4 * sum(forward_flops(model.student.backbone, *pair) for pair in inputs)

    return Work(_step_work(case, model, step, optimizer), flops)


def stock_step(path: Path, case: Case) -> Work:
    """The same in float32, from batches that the loader has already joined."""
    cfg, ours = build(path)
    model, settings = StockCVKD(ours).to(case.device), ours.student.data_preprocessor
    batches = {}
    for name, scans in _domains(cfg, case.size).items():
        points, labels = zip(*scans, strict=True)
        fine, coarse = zip(*(quantize(p, settings.voxel_size, [1, 3]) for p in points), strict=True)
        starts = np.cumsum([0] + [len(view.cells) for view in coarse])
        parents = [coarse[i].of_point[view.first] + starts[i] for i, view in enumerate(fine)]
        labels = [labels[i][view.first] for i, view in enumerate(fine)]
        batches[name] = [
            *collate(points, fine, settings.features),
            *collate(points, coarse, settings.features),
            *(torch.from_numpy(np.concatenate(part)) for part in (parents, labels)),
        ]
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = OPTIMIZERS.build(dict(cfg.optim_wrapper.optimizer, params=weights))

    def step() -> Tensor:
        moved = {name: [t.to(case.device) for t in batch] for name, batch in batches.items()}
        return model.step(moved, optimizer)

    return Work(_step_work(case, model, step, optimizer))


def two_views(stock: bool, case: Case) -> Work:
    """Each view's cells, first points and point map, and the map from one view to the other."""
    (points,) = load_scans(case.size)

    def ours() -> list[np.ndarray]:
        voxels = voxelize(points, None, 0.05, 3)
        views: list[Any] = [voxels.standard, voxels.compressed]
        return [*(a for v in views for a in (v.cells, v.points, v.of_point)), voxels.parents]

    def plain() -> list[np.ndarray]:
        views = quantize(points, 0.05, [1, 3])
        parents = views[1].of_point[views[0].first]
        return [*(a for v in views for a in (v.cells, points[v.first], v.of_point)), parents]

    return Work(plain if stock else ours)


def _both(side: Callable, *arguments: Any) -> tuple[Callable, Callable]:
    return partial(side, *arguments, False), partial(side, *arguments, True)


# A gradient through ReLUs and batch statistics carries the rounding of all layers above it.
_GRADIENTS = 2e-2
_SOME = '10000', REAL
_ALL = *_SOME, '1000000'
ROWS = [
    Row(
        *('minkunet34', 'MinkUNet34, forward and backward', *_both(backbone, PAPER)),
        *(_SOME, '2000', _GRADIENTS),
    ),
    Row('predict', 'Prediction, from file to labels', *_both(prediction), _SOME, '2000'),
    Row(
        *('cvkd', 'CVKD step', partial(our_step, PAPER), partial(stock_step, PAPER)),
        *((REAL,), '1000', _GRADIENTS),
    ),
    Row(
        *('narrow', 'Narrow network, forward and backward', *_both(backbone, NARROW)),
        *(_ALL, '10000', _GRADIENTS),
    ),
    Row(
        *('narrow-cvkd', 'Narrow CVKD step', partial(our_step, NARROW)),
        *(partial(stock_step, NARROW), ('10000',), '2000', _GRADIENTS),
    ),
    Row('views', 'Two views of a scan', *_both(two_views), _ALL, REAL, 0),
]
