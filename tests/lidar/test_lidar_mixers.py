"""Mixes, masks and thinned views. A voxel's intensity is its number, to trace it by."""

import numpy as np
import pytest
import torch
from helpers import CONFIGS, tiny_config
from hypothesis import given
from hypothesis import strategies as st
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS
from torch.nn.functional import kl_div

from mmuda_plugin.errors import InputError
from mmuda_plugin.lidar import CoSMix, LaserMix, PolarMix, RandomDualVoxelize, VoxelMask
from mmuda_plugin.lidar.batch import VoxelBatch
from mmuda_plugin.lidar.beams import beams_by_order
from mmuda_plugin.lidar.mixers import laser_bands
from mmuda_plugin.lidar.scans import points_of, with_points
from mmuda_plugin.lidar.voxelize import voxelize
from mmuda_plugin.uda import PseudoLabels, Step

SAC_LM = CONFIGS / 'sac_lm' / 'sac-lm_minkunet34_synlidar2semantickitti.py'
TARGET = 10_000


def batch(first, counts, labelled, turn=(-np.pi, np.pi)):
    """Scans of numbered points, each of the class ``number % 4``."""
    rng, scans = np.random.default_rng(first), []
    for start, count in zip(first + np.cumsum([0, *counts]), counts, strict=False):
        azimuth, distance = rng.uniform(*turn, count), rng.uniform(5, 30, count)
        height = distance * np.tan(np.radians(rng.uniform(-25, 3, count)))
        columns = distance * np.cos(azimuth), distance * np.sin(azimuth), height
        points = np.stack([*columns, start + np.arange(count)], 1).astype(np.float32)
        scans.append(voxelize(points, points[:, 3].astype(int) % 4 if labelled else None, 0.05))
    return VoxelBatch(scans, ['intensity'], torch.device('cpu'))


def numbers(voxels):
    return voxels.inputs['voxels']['voxels'][:, 0].long()


def mixed(mixer, seed=0, counts=(400,), turns=((-np.pi, np.pi),) * 2):
    np.random.seed(seed)
    source, target = batch(1, counts, True, turns[0]), batch(TARGET, counts, False, turns[1])
    pseudo = PseudoLabels(numbers(target) % 4, (numbers(target) % 3 > 0).float())
    return mixer(target, pseudo) if isinstance(mixer, VoxelMask) else mixer(source, target, pseudo)


def test_band_edges():
    degrees = np.array([50, 3, -3.99, -4.01, -10.99, -11.01, -18.01, -25, -80])
    points = np.stack([np.zeros(9), np.ones(9), np.tan(np.radians(degrees))], 1)
    assert laser_bands(points, 4, -25, 3).tolist() == [0, 0, 0, 1, 1, 2, 3, 3, 3]
    # The horizon is an exact edge here, and belongs to the band below it.
    assert laser_bands(np.array([[1.0, 0, 0]]), 2, -10, 10) == 1


@pytest.mark.parametrize(
    'mixer',
    [
        LaserMix(align=True),
        PolarMix(instance_classes=[1]),
        CoSMix(),
        CoSMix(into='source'),
        VoxelMask(),
    ],
    ids=lambda mixer: type(mixer).__name__,
)
@given(seed=st.integers(0, 999), counts=st.lists(st.integers(0, 60), min_size=1, max_size=3))
def test_labels_follow_their_points(mixer, seed, counts):
    mix = mixed(mixer, seed, counts)
    number = numbers(mix)
    trusted = (number > 0) & ((number < TARGET) | (number % 3 > 0))
    assert torch.equal(mix.weights, trusted.float())
    assert torch.equal(mix.labels, torch.where(trusted, number % 4, 255))


def test_lasermix_takes_even_bands_from_the_target():
    points = mixed(LaserMix(bands=4)).scans[0].standard.points
    degrees = np.degrees(np.arcsin(points[:, 2] / np.linalg.norm(points[:, :3], axis=1)))
    even = (degrees > -4) | ((degrees > -18) & (degrees < -11))
    assert np.array_equal(points[:, 3] >= TARGET, even) and 360 < len(points) < 440


def test_aligned_wedges_meet():
    points = mixed(LaserMix(align=True), turns=((0, 0.4), (2, 2.4))).scans[0].standard.points
    assert np.abs(np.arctan2(points[:, 1], points[:, 0]) - 2.2).max() < 0.25


def test_polarmix_swaps_half_a_turn_and_pastes_objects_three_times():
    pasted = numbers(mixed(PolarMix(instance_classes=[1], swap_prob=0)))
    assert sorted(pasted[pasted < TARGET].tolist()) == sorted([*range(1, 401, 4)] * 3)
    points = mixed(PolarMix(instance_classes=[], swap_prob=1)).scans[0].standard.points
    around = points[np.argsort(np.arctan2(points[:, 1], points[:, 0])), 3] < TARGET
    assert (around != np.roll(around, 1)).sum() == 2 and 0.4 < around.mean() < 0.6


def test_cosmix_pastes_half_of_half_the_classes_or_of_all_confident_ones():
    number = numbers(mixed(CoSMix(class_weights=[1e-6, 1, 1e-6, 1])))
    assert (number[number < TARGET] % 4).bincount().tolist() == [0, 50, 0, 50]
    assert (number >= TARGET).sum() == 400
    number = numbers(mixed(CoSMix(into='source')))
    pasted = number[number >= TARGET]
    assert (pasted % 3 > 0).all() and (pasted % 4).bincount().tolist() == [33] * 4


def test_mask_removes_its_share():
    assert len(numbers(mixed(VoxelMask(ratio=0.7), counts=(2000, 2000)))) in range(1050, 1350)


@pytest.mark.parametrize('ratio', [0.5, 2, 3.5])
def test_second_view_of_any_ratio_holds_each_voxel(ratio):
    points = np.random.default_rng(0).uniform(-1, 1, (500, 4)).astype(np.float32)
    voxels = RandomDualVoxelize(voxel_size=0.25, ratios=ratio)(with_points({}, points))['voxels']
    expected = np.floor(voxels.standard.points[:, :3].astype(float) / (0.25 * ratio))
    assert np.array_equal(voxels.compressed.cells[voxels.parents], expected)


def test_reverse_translation_has_the_published_drop_fractions(simulated, tmp_path):
    pair = DATASETS.build(tiny_config(simulated, tmp_path, path=SAC_LM).train_dataloader.dataset)
    assert pair.translator.reverse_fractions.round(3).tolist() == [0.203, 0.258, 0.127] + [0] * 7
    voxels = pair.sample('target', 0)['inputs']['voxels']
    rings = (np.hypot(*voxels.standard.points[:, :2].T) // 10).astype(int)
    before, after = (
        np.bincount(part, minlength=4)[:4] for part in (rings, rings[voxels.survivors])
    )
    dropped = (before * pair.translator.reverse_fractions[:4]).astype(int)
    assert voxels.labels is None and np.array_equal(before - after, dropped) and dropped.any()


def test_reverse_translation_keeps_the_sources_beams(simulated, tmp_path):
    options = {
        'train_dataloader.dataset.source.beam_step': 4,
        'train_dataloader.dataset.translator': dict(source_table=None, target_table=None),
    }
    pair = DATASETS.build(
        tiny_config(simulated, tmp_path, options, SAC_LM).train_dataloader.dataset
    )
    scan = pair.translator.load_target(0)
    assert np.array_equal(scan['pts_semantic_mask'], beams_by_order(points_of(scan)) % 4 == 0)


def test_sparsity_consistency_compares_the_same_voxels(simulated, tmp_path):
    cfg = tiny_config(simulated, tmp_path, path=SAC_LM)
    model, pair = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    batches = model.data_preprocessor(pseudo_collate([pair[0], pair[1]]), True)['inputs']
    step = Step(batches, model)
    loss = model.objectives['sparsity'](step, 'strong')['loss_kl']

    whole, thinned = (
        step.batches[name].inputs['voxels']['voxels'] for name in ('target', 'strong')
    )
    rows = torch.cdist(thinned, whole, p=1).argmin(1)
    taught = step.teacher('target').logits[rows].softmax(1)
    expected = kl_div(step.student('strong').logits.log_softmax(1), taught, reduction='sum')
    assert len(thinned) < len(whole)
    torch.testing.assert_close(loss, 0.1 * expected / taught.numel())

    batches['target'] = batch(1, [5], False)
    with pytest.raises(InputError, match='reverse=True'):
        model.objectives['sparsity'].prepare(batches)
