import os
import shutil

import numpy as np
import pytest

from mmuda_plugin.errors import InputError
from mmuda_plugin.lidar import RandomSectors, RandomYaw, SemanticKITTI, SemanticPOSS, SynLiDAR
from mmuda_plugin.lidar.beams import beams_by_elevation, beams_by_order
from mmuda_plugin.lidar.scans import points_of


def write_scan(sequence, ids, stem='000007'):
    for folder in 'velodyne', 'labels':
        (sequence / folder).mkdir(parents=True, exist_ok=True)
    np.ones((len(ids), 4), '<f4').tofile(sequence / 'velodyne' / f'{stem}.bin')
    np.array(ids, '<u4').tofile(sequence / 'labels' / f'{stem}.label')


@pytest.mark.parametrize(
    'kind, parent, classes, ids, names',
    [
        (SynLiDAR, '', 'semantickitti', [2, 15, 19], ['truck', 'person', None]),
        (SynLiDAR, 'SubDataset/sequences', 'semanticposs', [4, 22, 9], ['car', 'plant', 'ground']),
        (
            SemanticKITTI,
            'sequences',
            'semantickitti',
            [252 + (9 << 16), 60, 1],
            ['car', 'road', None],
        ),
        (SemanticKITTI, 'dataset/sequences', 'common6', [44, 81, 30], ['road', 'manmade', None]),
        (SemanticPOSS, 'sequences', 'semanticposs', [5, 12, 0], ['person', 'traffic-sign', None]),
    ],
)
def test_layouts_and_class_maps(tmp_path, kind, parent, classes, ids, names):
    write_scan(tmp_path / parent / '00', ids)
    (tmp_path / parent / '00' / 'velodyne' / '._000007.bin').write_text('x')
    dataset = kind(data_root=tmp_path, classes=classes)
    labels = dataset[0]['data_samples'].gt_pts_seg.pts_semantic_mask.tolist()
    assert len(dataset) == 1
    assert [
        None if label == 255 else dataset.metainfo['classes'][label] for label in labels
    ] == names


SCAN, LABELS = '00/velodyne/000007.bin', '00/labels/000007.label'


@pytest.mark.parametrize(
    'damage, options, message',
    [
        (lambda root: shutil.rmtree(root), {}, 'is not a folder.*--source-root'),
        (lambda root: shutil.rmtree(root / '00'), {}, 'holds no NN/velodyne'),
        (lambda root: os.remove(root / SCAN), {}, 'has no .bin file'),
        (lambda root: os.truncate(root / SCAN, 50), {}, r'000007\.bin is not a whole number'),
        (lambda root: os.truncate(root / SCAN, 80), {}, '5 points, but .* 4 labels'),
        (lambda root: os.truncate(root / SCAN, 16 * 10_000_001), {}, 'the limit is 10,000,000'),
        (lambda root: os.remove(root / LABELS), dict(labelled=True), r'000007\.label is missing'),
        (lambda root: write_scan(root / '00', [10, 8]), {}, r'label ids \[8\]'),
        (lambda root: None, dict(sequences=[0, 1]), r"lacks the sequences \['01'\]"),
        (lambda root: None, dict(split='val'), r"lacks the sequences \['08'\]"),
        (lambda root: os.truncate(root / LABELS, 14), {}, '4 points, but .* 3.5 labels'),
        (lambda root: (root / '00/velodyne/9.bin').symlink_to('gone'), {}, r'Cannot read .*9\.bin'),
        (lambda root: None, dict(indices=0), 'leaves no scan'),
        (lambda root: None, dict(indices=[1]), 'indices, for the 1 scans'),
        (lambda root: None, dict(frames=[1]), 'none of frames'),
        (lambda root: None, dict(classes='semanticposs'), 'no map to classes'),
    ],
)
def test_bad_data_is_found_at_the_start(tmp_path, damage, options, message):
    write_scan(tmp_path / '00', [10] * 4)
    damage(tmp_path)
    with pytest.raises(InputError, match=message):
        SemanticKITTI(**dict(data_root=tmp_path, classes='semantickitti') | options)


def elevations(points):
    return np.degrees(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])))


@pytest.mark.parametrize('kind', [SynLiDAR, SemanticKITTI])
def test_every_fourth_beam(simulated, kind):
    points = points_of(
        kind(data_root=simulated / kind.name, classes='common6', beam_step=4).load(0)
    )
    assert np.unique(elevations(points).round(2)) == pytest.approx(
        np.linspace(-25, 3, 64)[3::4], abs=0.01
    )


def test_beams_from_noisy_uneven_elevations():
    rng = np.random.default_rng(0)
    angles = np.r_[np.linspace(-24.3, -8.8, 32), np.linspace(-8.3, 2, 32)]
    beams = rng.choice(64, 50_000, p=np.linspace(3, 1, 64) / 128)
    radians = np.radians(angles[beams] + rng.normal(0, 0.02, len(beams)))
    points = np.stack([np.cos(radians), 0 * radians, np.sin(radians)], axis=1)
    assert (beams_by_elevation(points, 64) == beams).all()


def test_real_scans_have_64_beams(kitti):
    dataset = SemanticKITTI(data_root=kitti, classes='common6', frames=[0])
    for index in range(len(dataset)):
        points = points_of(dataset.load(index))
        beams, angles = beams_by_order(points), elevations(points)
        assert (
            beams.max() == 63
            and np.median(angles[beams == 0]) < -22 < 1 < angles[beams == 63].mean()
        )


def test_shuffled_scan_cannot_lose_beams(tmp_path):
    write_scan(tmp_path / '00', [10] * 5000)
    np.random.default_rng(0).normal(size=(5000, 4)).astype('<f4').tofile(tmp_path / SCAN)
    with pytest.raises(InputError, match='original order'):
        SemanticKITTI(data_root=tmp_path, classes='common6', beam_step=2)


def test_labels_follow_their_points(simulated):
    scan = SynLiDAR(data_root=simulated / 'synlidar', classes='common6').load(0)
    scan['pts_semantic_mask'] = np.arange(len(points_of(scan)))
    out = RandomYaw(prob=1)(RandomSectors(degrees=45, count=2)(scan))
    before, after = points_of(scan)[out['pts_semantic_mask']], points_of(out)
    assert len(after) == pytest.approx(len(points_of(scan)) / 4, rel=0.15)
    assert np.linalg.norm(after, axis=1) == pytest.approx(np.linalg.norm(before, axis=1), rel=1e-5)
    assert (after[:, 2:] == before[:, 2:]).all() and (after[:, 0] != before[:, 0]).any()


def test_mmdet3d_transforms_work(simulated):
    options = dict(data_root=simulated / 'synlidar', classes='common6')
    pipeline = [
        dict(type='GlobalRotScaleTrans', rot_range=[0, 0], scale_ratio_range=[2, 2]),
        dict(type='RandomFlip3D', sync_2d=False, flip_ratio_bev_horizontal=1.0),
    ]
    before, after = (SynLiDAR(**options, pipeline=p)[0]['inputs']['points'] for p in ([], pipeline))
    assert after.numpy() == pytest.approx(before.numpy() * [2, -2, 2, 1])
