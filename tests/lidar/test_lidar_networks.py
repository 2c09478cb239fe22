from copy import deepcopy

import numpy as np
import pytest
import torch
from helpers import random_voxels, tiny_config
from mmdet3d.models.backbones import MinkUNetBackbone
from mmengine.dataset import pseudo_collate
from mmengine.optim import OptimWrapper
from mmengine.registry import DATASETS, MODELS

from mmuda_plugin.lidar import DualVoxelize, MinkUNet34
from mmuda_plugin.lidar.scans import pack, with_points
from mmuda_plugin.lidar.stock_backbone import rebind_stock_backbones


def stock_backbone():
    return MinkUNetBackbone(
        in_channels=3,
        base_channels=8,
        encoder_channels=[8, 12, 12, 16],
        decoder_channels=[16, 12, 8, 8],
        sparseconv_backend='spconv',
    )


def rebound_backbone():
    backbone = stock_backbone()
    rebind_stock_backbones(backbone)
    return backbone


@pytest.mark.parametrize('blocks, count', [({}, 37_856_052), (dict(blocks=[2] * 8), 21_704_244)])
def test_size_is_that_of_the_published_networks(blocks, count):
    classifier = 96 * 20 + 20
    weights = MinkUNet34(in_channels=3, **blocks).parameters()
    assert sum(weight.numel() for weight in weights) + classifier == count


@pytest.mark.parametrize('build', [lambda: MinkUNet34(channels=[16] * 8), rebound_backbone])
def test_output_does_not_depend_on_batch_mates(build):
    network, coords = build().eval(), random_voxels(0, scans=1)
    mate = random_voxels(1, scans=2, low=(-40, 3, -20), extent=(50, 31, 25))[200:]
    features = torch.randn(400, 3)
    together = network(features, torch.cat([coords, mate]))
    torch.testing.assert_close(together[:200], network(features[:200], coords))


def test_rebound_stock_backbone_matches_itself_on_spconv(spconv_cpu):
    stock, ours = stock_backbone(), rebound_backbone()
    ours.load_state_dict(stock.state_dict())
    stock.load_state_dict(ours.state_dict())
    # The stock grid is right only for extents that are multiples of 16.
    coords = random_voxels(0, count=3000, low=(0, 0, 0), extent=(32, 32, 16))
    features, upstream = torch.randn(len(coords), 3), torch.randn(len(coords), 8)
    results = []
    for network in stock.eval(), ours.eval():
        for module in network.modules():
            module.training = not isinstance(module, torch.nn.BatchNorm1d)
        out = network(features, coords)
        results.append([out, *torch.autograd.grad(out, list(network.parameters()), upstream)])
    for expected, found in zip(*results, strict=True):
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-4 * expected.abs().max().item())


def test_drops_into_a_plain_mmdet3d_segmentor(simulated, tmp_path):
    cfg = tiny_config(simulated, tmp_path)
    model, dataset = MODELS.build(cfg.model.student), DATASETS.build(cfg.val_dataloader.dataset)
    data = pseudo_collate([dataset[0], dataset[1]])
    wrapper = OptimWrapper(torch.optim.Adam(model.parameters(), lr=0.01))
    losses = [model.train_step(deepcopy(data), wrapper)['loss'] for _ in range(3)]
    assert losses[2] < losses[0]
    for sample, points in zip(model.eval().test_step(data), data['inputs']['points'], strict=True):
        assert sample.pred_pts_seg.pts_semantic_mask.shape == (len(points),)


@pytest.mark.parametrize(
    'points', [[], [[1, 2, 3, 0]], [[np.nan] * 4, [0] * 4, [1e4, 0, 0, 0], [1, 1, 1, 0]]]
)
def test_degenerate_scans_train_and_keep_one_prediction_per_point(simulated, tmp_path, points):
    model = MODELS.build(tiny_config(simulated, tmp_path).model)
    scan = dict(lidar_path='', num_classes=19, pts_semantic_mask=np.full(len(points), 255))
    scan = with_points(scan, np.array(points, np.float32).reshape(-1, 4))
    side = pack(DualVoxelize()(scan))
    wrapper = OptimWrapper(torch.optim.Adam(model.parameters()))
    model.train_step(pseudo_collate([dict(source=side, target=side)]), wrapper)
    assert all(tensor.isfinite().all() for tensor in model.state_dict().values())
    (sample,) = model.eval().test_step(pseudo_collate([pack(scan)]))
    assert sample.pred_pts_seg.pts_semantic_mask.shape == (len(points),)


def test_recomputed_blocks_change_nothing_and_keep_less(monkeypatch):
    coords, results = random_voxels(0), []
    original = MinkUNet34(stem_channels=8, stem_kernel=3, channels=[8] * 8, blocks=[2] * 8)
    for size in 10**9, 0:
        monkeypatch.setattr('mmuda_plugin.lidar.minkunet.RECOMPUTED_SIZE', size)
        network, kept = deepcopy(original), []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor, kept=kept: kept.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            out = network(coords[:, 1:].float(), coords)
        out.square().mean().backward()
        results.append((sum(kept), network.state_dict(), [w.grad for w in network.parameters()]))
    plain, lean = results
    torch.testing.assert_close(lean[1:], plain[1:], rtol=0, atol=0)
    assert lean[0] < plain[0] / 2
