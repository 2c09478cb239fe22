"""Faulty scans are refused before the first step, and odd points do no harm."""

import shutil
from contextlib import suppress

import numpy as np
import pytest
import torch
from helpers import tiny_config
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DATASETS, MODELS
from mmengine.runner import Runner

from mmuda_plugin.engine.class_count import ClassCountHook
from mmuda_plugin.errors import InputError
from mmuda_plugin.lidar import SemanticKITTI, SynLiDAR, scan_files
from mmuda_plugin.lidar.classes import IGNORE, RAW_IDS, lookup_table
from mmuda_plugin.lidar.scan_layout import layout_fault
from mmuda_plugin.lidar.voxelize import usable_rows, voxelize

JUNK = np.array([[np.nan, 1, 1, 0], [1, np.inf, -np.inf, 0], [0, 0, 0, 0], [1e4, 5, 1, 0]], '<f4')
ANY_FLOAT = st.floats(width=32) | st.floats(-2, 2, width=32) | st.just(0.0)


@pytest.fixture
def data(simulated, tmp_path):
    """A copy that a test may damage."""
    return shutil.copytree(simulated, tmp_path / 'data')


@pytest.fixture(scope='module')
def scratch(tmp_path_factory):
    """The place of a scan in a SynLiDAR folder."""
    root = tmp_path_factory.mktemp('scratch')
    for folder in 'velodyne', 'labels':
        (root / '00' / folder).mkdir(parents=True)
    return root / '00/velodyne/0.bin'


def scans_in(root):
    return sorted(root.glob('**/*.bin'))


def write(scan, points, ids):
    np.asarray(points, '<f4').tofile(scan)
    np.asarray(ids, '<u4').tofile(scan_files.label_path(scan))


def with_ring(points):
    return np.c_[points, np.arange(len(points)) * 64 // len(points)].astype('<f4')


@pytest.mark.parametrize('labelled', [True, False])
@pytest.mark.parametrize(
    'convert, cause',
    [
        (lambda points: with_ring(points[:1000]), '5 values per point'),  # divides by 16
        (lambda points: with_ring(points[:1001]), '5 values per point'),
        (lambda points: np.pad(points[:1000], ((0, 0), (0, 1))), '5 values per point'),
        (lambda points: points[:1000, :3], '3 values per point'),
        (lambda points: points.astype('<f8'), 'float64'),
        (lambda points: points * 1000, 'points that are nearly all over 1000 m'),
    ],
)
def test_other_layouts(data, labelled, convert, cause):
    scan = scans_in(data / 'synlidar')[-1]
    convert(scan_files.read_points(scan)).tofile(scan)
    with pytest.raises(InputError, match=f'^{scan} seems to hold {cause}.*Save it as float32'):
        SynLiDAR(data_root=data / 'synlidar', classes='common6', labelled=labelled)


def test_real_scans_are_told_from_five_columns(kitti):
    for scan in scans_in(kitti / 'sequences/08')[:2]:
        points = scan_files.read_points(scan)
        for variant in points, points * np.float32([1, 1, 1, 255]):
            assert layout_fault(variant.ravel()) is None
            assert layout_fault(with_ring(variant).ravel()).startswith('5 values')


@given(
    seed=st.integers(0, 999),
    count=st.integers(0, 2000),
    scale=st.sampled_from([0, 1, 255, 65535]),
    shuffled=st.booleans(),
    period=st.integers(2, 12),
    junk=st.integers(0, 3),
)
def test_no_false_alarm(simulated, seed, count, scale, shuffled, period, junk):
    rng, scans = np.random.default_rng(seed), scans_in(simulated)
    points = np.fromfile(scans[seed % len(scans)], '<f4').reshape(-1, 4)
    points = (rng.permutation(points) if shuffled else points)[:count]
    points[:, 3] = scale * rng.random(len(points))
    points[::period] = JUNK[junk]
    assert layout_fault(points.ravel()) is None


def test_bad_validation_labels_stop_the_start(data, tmp_path):
    scan = scans_in(data / 'semantickitti/sequences/08')[-1]
    write(scan, np.ones((3, 4)), [10, 7, 300])
    runner = Runner.from_cfg(tiny_config(data, tmp_path))
    with pytest.raises(InputError, match=rf'08/labels/{scan.stem}.label has .* ids \[7, 300\]'):
        runner.train()
    assert runner.iter == 0


def test_files_are_checked_as_they_are_read_too(data):
    options = dict(data_root=data / 'semantickitti', classes='common6', split='val')
    checked = SemanticKITTI(**options)
    write(checked.get_data_info(0)['lidar_path'], np.ones((3, 4)), [10, 10])
    for dataset in checked, SemanticKITTI(**options, check_files=False):
        with pytest.raises(InputError, match=r'3 points, but .* 2 labels'):
            dataset[0]
    assert len(SemanticKITTI(**options, indices=[1])) == 1


@pytest.mark.parametrize(
    'options, stage, message',
    [
        ({'model.student.decode_head.num_classes': 20}, 'train', 'has 20.*num_classes=19'),
        ({'val_dataloader.dataset.classes': 'common6'}, 'train', 'val_dataloader.dataset has'),
        ({'test_dataloader.dataset.classes': 'common6'}, 'test', 'has 6 classes.*has 19'),
    ],
)
def test_wrong_class_count(simulated, tmp_path, options, stage, message):
    runner = Runner.from_cfg(tiny_config(simulated, tmp_path, options))
    runner.register_hook(ClassCountHook())
    with pytest.raises(InputError, match=message):
        getattr(runner, stage)()


def with_junk(points, ids):
    points[:4, 3] = np.nan, np.inf, -3e38, 3e38
    return np.r_[JUNK, points], np.r_[[ids[0]] * len(JUNK), ids]


@pytest.mark.parametrize(
    'change',
    [
        with_junk,
        lambda points, ids: (points[:0], ids[:0]),
        lambda points, ids: (points[:1], ids[:1]),
        lambda points, ids: (JUNK, ids[: len(JUNK)]),
        lambda points, ids: (points, 0 * ids),
    ],
    ids=['junk', 'empty', 'one point', 'only junk', 'all ignored'],
)
def test_odd_scans_train_and_predict(data, tmp_path, change):
    for scan in scans_in(data / 'synlidar') + scans_in(data / 'semantickitti'):
        ids = np.fromfile(scan_files.label_path(scan), '<u4')
        write(scan, *change(scan_files.read_points(scan), ids))
    pipeline = [
        dict(type='GlobalRotScaleTrans', translation_std=[0.1] * 3),
        dict(type='RandomLinearMap', prob=1),
        dict(type='RandomYaw', prob=1),
        dict(type='RandomSectors', degrees=170, count=2),
    ]
    options = {
        'model.student.data_preprocessor.features': ['x', 'z', 'intensity'],
        'train_dataloader.dataset.source.pipeline': pipeline,
        'train_dataloader.dataset.target.pipeline': pipeline,
        'train_dataloader.dataset.target.beam_step': 2,
        'train_dataloader.dataset.translator.source_table': None,
        'train_dataloader.dataset.translator.target_table': None,
    }
    cfg = tiny_config(data, tmp_path, options)
    model, pair = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    optimizer = build_optim_wrapper(model, cfg.optim_wrapper)
    for batch in [pair[0], pair[1]], [pair[2]]:
        assert model.train_step(pseudo_collate(batch), optimizer)['loss'].isfinite()
    assert all(value.isfinite().all() for value in model.state_dict().values())

    scored = DATASETS.build(cfg.val_dataloader.dataset)
    with torch.no_grad():
        results = model.eval().val_step(pseudo_collate([scored[0], scored[1]]))
    assert len(results) == 2
    for result in results:
        assert len(result.pred_pts_seg.pts_semantic_mask) == scan_files.count_points(
            result.lidar_path
        )
        assert result.pts_seg_logits.pts_seg_logits.isfinite().all()


def test_augmentation_does_not_revive_placeholders(scratch):
    write(scratch, np.r_[JUNK, [[5, 5, 1, 0]]], [1] * 5)
    move = dict(type='GlobalRotScaleTrans', scale_ratio_range=[0.01] * 2, translation_std=[1] * 3)
    dataset = SynLiDAR(data_root=scratch.parents[2], classes='common6', pipeline=[move])
    assert usable_rows(dataset[0]['inputs']['points'].numpy()).tolist() == [4]


@given(points=arrays('<f4', st.tuples(st.integers(0, 40), st.just(4)), elements=ANY_FLOAT))
def test_points_come_back_as_written(scratch, points):
    points.tofile(scratch)
    found = scan_files.read_points(scratch)
    assert found[:, :3].tobytes() == points[:, :3].tobytes()
    assert found[:, 3].tolist() == [i if abs(i) <= 65535 else 0 for i in points[:, 3]]


@given(st.lists(st.tuples(st.sampled_from(RAW_IDS['semantickitti']), st.integers(0, 65535))))
def test_instances_do_not_change_classes(scratch, labels):
    table = lookup_table('semantickitti', 'semantickitti')
    write(scratch, [], [raw + (instance << 16) for raw, instance in labels])
    found = scan_files.read_labels(scratch, len(labels), table)
    assert found.tolist() == [table[raw] for raw, _ in labels]


@given(seed=st.integers(0, 999), count=st.integers(0, 300), spare=st.sampled_from([0, 0, 1, 4]))
def test_any_bytes_are_read_or_refused(scratch, seed, count, spare):
    scratch.write_bytes(np.random.default_rng(seed).bytes(16 * count + spare))
    with suppress(InputError):
        assert scan_files.read_points(scratch).shape == (count, 4)
        assert not spare and count < 100


@given(
    points=arrays('<f4', st.tuples(st.integers(0, 60), st.just(4)), elements=ANY_FLOAT),
    size=st.sampled_from([0.001, 0.05, 1.0]),
    ratio=st.integers(2, 5),
)
def test_voxeliser_takes_any_floats(points, size, ratio):
    xyz = points[:, :3].astype(float)
    real = np.flatnonzero((np.abs(xyz) < 1000).all(1) & xyz.any(1))
    voxels = voxelize(points, np.arange(len(points)), size, ratio)
    cells = np.floor(xyz[real] / size)
    for view, expected in (voxels.standard, cells), (voxels.compressed, cells // ratio):
        assert len(view.cells[view.of_point]) == len(points)
        assert np.array_equal(view.cells[view.of_point[real]], expected)
        assert len(view.cells) == max(len(np.unique(expected, axis=0)), 1)
        assert np.isfinite(view.points[:, :3]).all()
    firsts = real[np.unique(cells, axis=0, return_index=True)[1]].tolist()
    assert sorted(voxels.labels.tolist()) == (sorted(firsts) or [IGNORE])
