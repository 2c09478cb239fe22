from math import exp, log, sqrt

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmuda_plugin.image.data import RandomCropView, RandomFlipView, ResizeView
from mmuda_plugin.image.ganda import GANDADepthHead, GeometricAdaptation, PointBranch, SampleCloud
from mmuda_plugin.image.ganda.cloud import back_project, farthest_points, hierarchy, stack_clouds
from mmuda_plugin.image.ganda.depth import gradient_loss, silog_loss
from mmuda_plugin.image.ganda.geometry import SGCLoss, cube_root_weights, symmetric_kl
from mmuda_plugin.image.ganda.point_branch import interpolate
from mmuda_plugin.simulate import Camera, cast, make_town, render
from mmuda_plugin.uda.discriminators import class_wise_loss


def test_silog_by_hand():
    # The errors are 1 and 3; the third pixel has no depth.
    log_depth, truth = torch.tensor([1, 3 + log(2), 9]), torch.tensor([1.0, 2, 0])
    assert silog_loss(log_depth, truth).item() == pytest.approx(10 * sqrt(5 - 0.85 * 4))


@pytest.mark.parametrize('truth', [0.0, 1.0])
def test_silog_has_a_gradient_with_no_depth_and_with_no_error(truth):
    log_depth = torch.zeros(3, requires_grad=True)
    silog_loss(log_depth, torch.full((3,), truth)).backward()
    assert not log_depth.grad.any()


def test_gradient_loss_by_hand():
    log_depth = torch.tensor([[[0.0, 2], [0, 1]]])
    colours = torch.tensor([[0.0, 1], [0, 1]]).expand(1, 3, 2, 2)
    assert gradient_loss(log_depth, colours).item() == pytest.approx(1.5 * exp(-1) + 0.5)


def test_class_wise_loss_by_hand():
    scores = torch.tensor([0.1, 0.2, 0.3, 0.4]).log().view(1, 4, 1, 1)
    code = torch.tensor([0.9, 0.05]).view(1, 2, 1, 1)
    for domain, (a, b) in enumerate([(0.1, 0.2), (0.3, 0.4)]):
        expected = -0.9 * log(a) - 0.05 * log(b)
        assert class_wise_loss(scores, code, domain).item() == pytest.approx(expected)


def test_cube_root_weights_by_hand():
    # Raw weights go as 1 : 2, and eight pixels in nine have the first.
    assert cube_root_weights(torch.tensor([8.0, 1, 0])).tolist() == pytest.approx([0.9, 1.8, 0])


def test_consistency_by_hand():
    p = torch.tensor([[[0.5, 0.9], [0.5, 0.1]]]).log()
    q = torch.tensor([[[0.2, 0.1], [0.8, 0.9]]]).log()
    mask, expected = torch.tensor([[True, False]]), 0.3 * log(4)
    assert symmetric_kl(p, q, mask).item() == pytest.approx(expected)
    assert symmetric_kl(p, q, mask & False) == 0
    loss = SGCLoss(source_weight=2, target_weight=3, warmup=3)
    assert loss(p, q, mask, 'source').item() == pytest.approx(2 / 4 * expected)
    loss.iterations += 9
    assert loss(p, q, mask, 'target').item() == pytest.approx(3 * expected)


def test_depth_scales_with_the_focal_length():
    head, pyramid = (
        GANDADepthHead(in_channels=[2, 3]).eval(),
        [torch.randn(1, 2, 8, 6), torch.randn(1, 3, 4, 3)],
    )
    near, far = (
        head(pyramid, torch.tensor([[f, f, 11.5, 15.5]]), (32, 24)) for f in (100.0, 250.0)
    )
    torch.testing.assert_close(far.exp(), 2.5 * near.exp())


@pytest.fixture(scope='module')
def street():
    scene, camera = make_town(3, 30.0), Camera.centred(96, 64, 70.0)
    pose = scene.spaced_poses(1)[0]
    return scene, camera, pose, render(scene, camera, pose, np.random.default_rng(0))


@given(seed=st.integers(0, 999), chain=st.lists(st.sampled_from('rcf'), max_size=5))
def test_augmented_simulator_image_lies_on_the_scene(street, seed, chain):
    scene, camera, pose, picture = street
    np.random.seed(seed)
    view = dict(
        img=picture.image,
        depth=np.where(picture.depth < 60, picture.depth, 0).astype(np.float32),
        intrinsics=(camera.fx, camera.fy, camera.cx, camera.cy),
    )
    steps = dict(
        r=ResizeView(size=(120, 70), keep_ratio=False, ratio_range=(0.9, 1.6)),
        c=RandomCropView(size=(80, 72)),
        f=RandomFlipView(prob=1),
    )
    for letter in chain:
        view = steps[letter](view)
    pixels = np.flatnonzero(view['depth'] > 0)
    xyz = back_project(view['depth'], view['intrinsics'], pixels) * [(-1) ** chain.count('f'), 1, 1]
    ranges = np.linalg.norm(xyz, axis=1)
    rotation, origin = camera.to_world(pose)[:3, :3], camera.to_world(pose)[:3, 3]
    hit = cast(scene, origin, (xyz / ranges[:, None]) @ rotation.T).distance
    # Resized depth is up to half a pixel off its ray, which shows at edges and on distant ground.
    errors = np.abs(hit / ranges - 1)
    assert np.median(errors) < (0.02 if 'r' in chain else 1e-4)
    assert np.mean(errors < 0.1) > 0.8


@given(seed=st.integers(0, 999), count=st.integers(3, 12))
def test_hierarchy_matches_brute_force(seed, count):
    xyz = np.random.default_rng(seed).normal(size=(60, 3)).astype(np.float32)
    distances = np.linalg.norm(xyz[:, None] - xyz, axis=2)
    chosen = [0]
    while len(chosen) < count:
        chosen.append(distances[chosen].min(0).argmax())
    assert farthest_points(xyz, count).tolist() == chosen
    (level,) = hierarchy(xyz, [count], 5)
    assert level.neighbours.tolist() == distances[chosen].argsort(1)[:, :5].tolist()

    values = torch.randn(2, count, 4)
    shares = 1 / (distances[:, chosen] + 1e-8)
    shares[shares < np.sort(shares)[:, [-3]]] = 0
    expected = torch.tensor(shares / shares.sum(1, keepdims=True)).float() @ values
    batched = type(level)(*(torch.stack([part, part]) for part in level))
    torch.testing.assert_close(interpolate(values, batched), expected, atol=1e-4, rtol=1e-4)


def sampled(depth):
    sampler = SampleCloud(points=50, centres=(16, 8, 4, 3), neighbours=4)
    return sampler(dict(depth=depth, intrinsics=(9, 9, 4, 4), img_path=''))['extras']['cloud']


def test_cloud_takes_valid_pixels_only_and_forgets_the_scale():
    depth = np.random.default_rng(0).uniform(1, 9, (9, 9)).astype(np.float32)
    depth[:5] = 0
    clouds = []
    for scale in 1, 3:
        np.random.seed(0)
        clouds.append(sampled(scale * depth))
    assert set(clouds[0].pixels.tolist()) == set(range(45, 81))
    torch.testing.assert_close(clouds[0].xyz, clouds[1].xyz)
    assert clouds[0].xyz.square().sum(1).mean().item() == pytest.approx(1)
    assert clouds[0].real.all() and not sampled(0 * depth).real.any()


def test_branch_adds_a_million_parameters():
    branch = PointBranch(num_classes=19)
    counts = [
        sum(p.numel() for p in part.parameters())
        for part in (branch, GeometricAdaptation(channels=128))
    ]
    assert counts == [965_107, 16_608]


def test_adaptation_starts_as_the_identity_and_then_reads_the_source():
    level = stack_clouds([sampled(np.ones((9, 9), np.float32))], 'cpu').levels[0]
    module, (source, target) = GeometricAdaptation(channels=6), torch.randn(2, 1, 50, 6)
    assert torch.equal(module(source, target, level, level), target)
    torch.nn.init.normal_(module.out.weight)
    assert not torch.allclose(*(module(s, target, level, level) for s in (source, -source)))
